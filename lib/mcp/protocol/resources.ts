/** Skills' files as `skill://` resources, the workspace's as `workspace:`, and telemetry. */

import type { Access } from "../../run/access/access.ts";
import { readSkill } from "../../run/call_skill.ts";
import type { CallContext } from "../../run/context.ts";
import { statsOf, type Telemetry } from "../../run/observers/telemetry.ts";
import { RunError } from "../../run/runner.ts";
import {
  fileContent,
  mimeTypeOf,
  parseSkillUri,
  skillUri,
} from "../../skills/files/file_content.ts";
import { DOCUMENT, listFiles } from "../../skills/files/files.ts";
import {
  findReadable,
  readNamedFile,
} from "../../skills/files/resolve_file.ts";
import type { Skill } from "../../skills/skill.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { quote } from "../../util/text.ts";
import { parseWorkspaceUri } from "../tools/workspace_links.ts";
import { invalidParams, RPC, RpcError, textParam } from "./errors.ts";
import { cursorParam, paginate } from "./paginate.ts";
import { outputOf } from "./results.ts";

const TELEMETRY = {
  uri: "effector://telemetry",
  name: "telemetry",
  description: "Counts and latencies of calls, validations and refusals",
  mimeType: "application/json",
};

const RECENT_EVENTS = 20;

export function listResources(
  { access, telemetry }: CallContext,
  params: JsonObject,
): JsonObject {
  const cursor = cursorParam(params);
  function* entriesOf(skill: Skill): Generator<JsonObject> {
    if (!access.files.isVisible(skill)) return;
    const { name, description, location } = skill;
    if (location.document) {
      yield {
        uri: skillUri(name, DOCUMENT),
        name,
        description,
        mimeType: "text/markdown",
      };
    }
    for (const path of listFiles(access.files, skill)) {
      yield {
        uri: skillUri(name, path),
        name: `${name}/${path}`,
        mimeType: mimeTypeOf(path),
      };
    }
  }
  const { tools } = access.library;
  const { entries, more } = paginate(tools, { cursor, size: 500, entriesOf });
  return {
    resources: telemetry && !cursor ? [{ ...TELEMETRY }, ...entries] : entries,
    ...more,
  };
}

export function listResourceTemplates(): JsonObject {
  return {
    resourceTemplates: [{
      uriTemplate: "skill://{skill}/{+path}",
      name: "skill-file",
      description: "A file in a skill's folder",
    }],
  };
}

export function readResource(
  context: CallContext,
  params: JsonObject,
): Answer<JsonObject> {
  const { access, telemetry } = context;
  const uri = textParam(params, "uri");
  if (uri === TELEMETRY.uri && telemetry) {
    const text = JSON.stringify(telemetryReport(telemetry, access));
    return { contents: [{ uri, mimeType: TELEMETRY.mimeType, text }] };
  }
  const output = parseWorkspaceUri(uri);
  if (output) return readOutput(context, uri, output);
  const parsed = uri.length < 16_384 ? parseSkillUri(uri) : undefined;
  const skill = parsed && findReadable(access.library, parsed.skill);
  if (!skill) throw notFound(uri, quote(uri));
  const { path } = parsed;
  const read = (): JsonObject =>
    fileContent(uri, path, readNamedFile(access.files, skill, path).bytes);
  return mapAnswer(readSkill(context, "read", skill, read), (outcome) => {
    if (outcome.status === "failed") throw notFound(uri, outcome.message);
    return { contents: [outputOf(outcome)] };
  });
}

/** A file of the caller's workspace, or of a sandbox's `/tmp`. */
function readOutput(
  context: CallContext,
  uri: string,
  { path, skill: name }: { path: string; skill?: string },
): Answer<JsonObject> {
  const { scripts, access: { library } } = context;
  const skill = name === undefined ? undefined : library.findTool(name);
  if (!scripts || (name && !skill)) throw notFound(uri, quote(uri));
  const read = async (): Promise<JsonObject> => {
    const found = await scripts
      .read({ path, offset: 0, limit: 0, skill }, context).catch((error) => {
        throw error instanceof RunError ? notFound(uri, error.message) : error;
      });
    if ("lines" in found) throw notFound(uri, `${quote(path)} is a folder`);
    if (found.chunk === undefined) {
      throw invalidParams(
        `${quote(path)} passes the limit of ${
          formatBytes(LIMITS.fileBytes)
        } for one file. Open it in the workspace or, over HTTP, by its url.`,
      );
    }
    return { contents: [fileContent(uri, path, found.chunk)] };
  };
  return skill
    ? mapAnswer(
      readSkill<JsonObject>(context, "read", skill, () => read),
      outputOf,
    )
    : read;
}

function notFound(uri: string, detail: string): RpcError {
  return new RpcError(RPC.resourceNotFound, `Resource not found: ${detail}`, {
    uri: uri.slice(0, 16_384),
  });
}

/** A caller with a list of skills is shown only its own events, on skills that it still has. */
function telemetryReport(
  telemetry: Telemetry,
  { caller, library }: Access,
): JsonObject {
  const events = telemetry.getRecent(Infinity).filter((event) =>
    !caller.skills || (event.caller === caller.name &&
      (event.tool.startsWith("effector_") || library.findSkill(event.tool)))
  );
  const stats = statsOf(events.toReversed());
  const { byTool: _byTool, ...totals } = stats;
  const durations = events.flatMap((event) =>
    event.type === "call" ? event.durationMs ?? [] : []
  ).sort((a, b) => a - b);
  const percentile = (share: number): number | null =>
    durations[Math.ceil(share * durations.length) - 1] ?? null;
  return {
    ...stats,
    latencyMs: {
      p50: percentile(0.5),
      p95: percentile(0.95),
      p99: percentile(0.99),
      max: percentile(1),
    },
    lifetime: caller.skills ? totals : telemetry.getLifetime(),
    recent: events.slice(0, RECENT_EVENTS),
  };
}
