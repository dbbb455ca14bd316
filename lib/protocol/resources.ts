/** Skills' files as `skill://` resources, and telemetry as one more. */

import type { JsonObject } from "../util/json.ts";
import {
  fileContent,
  mimeTypeOf,
  parseSkillUri,
  skillUri,
} from "../skills/files/file_content.ts";
import {
  DOCUMENT,
  FileError,
  listFiles,
  readFile,
} from "../skills/files/files.ts";
import type { Skill } from "../skills/skill.ts";
import type { Telemetry } from "../calls/telemetry.ts";
import { quote } from "../util/text.ts";
import { RPC, RpcError } from "../tools/rpc_error.ts";
import { authorize } from "./call_skill.ts";
import { accessOf, type Core } from "./core.ts";
import { paginate } from "./paginate.ts";
import { cursorParam, textParam } from "./params.ts";

const TELEMETRY = {
  uri: "effector://telemetry",
  name: "telemetry",
  description: "Counts and latencies of calls, validations and refusals",
  mimeType: "application/json",
};

export function listResources(core: Core, params: JsonObject): JsonObject {
  const access = accessOf(core);
  const cursor = cursorParam(params);
  function* entriesOf(skill: Skill): Generator<JsonObject> {
    if (!access.isVisible(skill)) return;
    const { name, description, location } = skill;
    if (location.document) {
      yield {
        uri: skillUri(name, DOCUMENT),
        name,
        description,
        mimeType: "text/markdown",
      };
    }
    for (const path of listFiles(access, skill)) {
      yield {
        uri: skillUri(name, path),
        name: `${name}/${path}`,
        mimeType: mimeTypeOf(path),
      };
    }
  }
  const { entries, more } = paginate(access.library.tools, {
    cursor,
    size: 500,
    entriesOf,
    lengthOf: (entry) => JSON.stringify(entry).length,
  });
  return {
    resources: core.telemetry && !cursor
      ? [{ ...TELEMETRY }, ...entries]
      : entries,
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

export function readResource(core: Core, params: JsonObject): JsonObject {
  const uri = textParam(params, "uri");
  if (uri === TELEMETRY.uri && core.telemetry) {
    return {
      contents: [{
        uri,
        mimeType: TELEMETRY.mimeType,
        text: JSON.stringify(telemetryReport(core.telemetry)),
      }],
    };
  }
  const access = accessOf(core);
  const { skill, path } = resolveUri(core, uri);
  try {
    return {
      contents: [{
        ...fileContent(skill.name, path, readFile(access, skill, path)),
        uri,
      }],
    };
  } catch (error) {
    throw error instanceof FileError ? notFound(uri, error.message) : error;
  }
}

/** The skill and path that a URI names, once the skill has passed its check. */
export function resolveUri(
  core: Core,
  uri: string,
): { skill: Skill; path: string } {
  const parsed = uri.length < 16_384 ? parseSkillUri(uri) : undefined;
  const skill = parsed && core.library.findTool(parsed.skill);
  if (!skill) throw notFound(uri, quote(uri));
  authorize(core, skill);
  return { skill, path: parsed.path };
}

function notFound(uri: string, detail: string): RpcError {
  return new RpcError(RPC.resourceNotFound, `Resource not found: ${detail}`, {
    uri: uri.slice(0, 16_384),
  });
}

function telemetryReport(telemetry: Telemetry): JsonObject {
  const durations = telemetry.getRecent(Infinity).flatMap((event) =>
    event.type === "call" ? event.durationMs ?? [] : []
  ).sort((a, b) => a - b);
  const percentile = (share: number): number | null =>
    durations[Math.ceil(share * durations.length) - 1] ?? null;
  return {
    ...telemetry.getStats(),
    latencyMs: {
      p50: percentile(0.5),
      p95: percentile(0.95),
      p99: percentile(0.99),
      max: percentile(1),
    },
    lifetime: telemetry.getLifetime(),
    recent: telemetry.getRecent(20),
  };
}
