/**
 * The Skills extension, on this server's own library. The SDK's loader would
 * drop every skill with nested metadata or a long description, and would know
 * nothing of permissions.
 */

import {
  SKILL_LIMITS,
  SkillCatalogError,
  skillEntry,
  SkillsExtension,
} from "@modelcontextprotocol/server/ext/skills";
import { accessForRequest } from "../mcp/protocol/access_for_request.ts";
import type { Core, RequestContext } from "../mcp/protocol/core.ts";
import { dispatch, type Method } from "../mcp/protocol/dispatch.ts";
import { invalidParams } from "../mcp/protocol/errors.ts";
import {
  cursorAt,
  cursorParam,
  PAGE_CHARACTERS,
  paginate,
} from "../mcp/protocol/paginate.ts";
import { outputOf } from "../mcp/protocol/results.ts";
import { OPERATOR } from "../policy/caller.ts";
import { existsFor } from "../run/access/access.ts";
import { readSkill } from "../run/call_skill.ts";
import { fileContent, parseSkillUri } from "../skills/files/file_content.ts";
import {
  DOCUMENT,
  type FileAccess,
  FileError,
  listFiles,
  readFile,
} from "../skills/files/files.ts";
import type { Skill } from "../skills/skill.ts";
import { conformingDocument, isSpecName } from "../skills/specification.ts";
import { mapAnswer, resultOf } from "../util/answer.ts";
import { isString, type JsonObject } from "../util/json.ts";
import { formatBytes } from "../util/limits.ts";
import { log } from "../util/log.ts";
import { quote } from "../util/text.ts";

type Entry = Awaited<ReturnType<typeof skillEntry>>;
/** What the extension serves of a skill, or why it cannot. */
type Published = { entry: Entry } | { excluded: string };

const PAGE_SIZE = 100;
const warned = new WeakSet<Skill>();

export function skillsExtension(
  core: Core,
  request: RequestContext,
): SkillsExtension {
  async function list(
    { cursor }: { cursor?: string },
  ): Promise<{ skills: Entry[]; nextCursor?: string }> {
    const { library, files: access } = await resultOf(
      accessForRequest(core, "skills/list", {}, request),
    );
    const last = cursorParam({ cursor });
    const { entries: names, more } = paginate(library.tools, {
      cursor: last,
      size: PAGE_SIZE,
      entriesOf: (skill) => access.isVisible(skill) ? [skill.name] : [],
    });
    const skills: Entry[] = [];
    let length = 0;
    // One at a time, so that only one skill's files are in memory.
    for (const name of names) {
      const skill = library.findTool(name)!;
      // An entry lists its files, so its length is known only once it is made.
      if (length > PAGE_CHARACTERS) {
        return { skills, nextCursor: cursorAt(skill, 0, last) };
      }
      const published = await publish(access, skill);
      length += JSON.stringify(published).length;
      if ("entry" in published) skills.push(published.entry);
      else if (!warned.has(skill)) {
        log(
          `warning: ${skill.name} is a tool, but is left out of the Skills extension: ${published.excluded}`,
        );
      }
      warned.add(skill);
    }
    return { skills, ...more };
  }

  async function get(uri: string): Promise<Entry | undefined> {
    const skill = skillAt(core, request, uri);
    if (!skill) return undefined;
    const published = await readObserved(
      core,
      "skills/get",
      {},
      request,
      skill,
      publish,
    );
    if ("entry" in published) return published.entry;
    throw invalidParams(
      `${skill.name} is served only as a tool: ${published.excluded}`,
    );
  }

  // `resources/read` has this server's own handler, so `read` is never asked.
  return new SkillsExtension({
    source: { list, get, read: () => Promise.resolve(undefined) },
  });
}

/** The SKILL.md whose digest the extension lists, if `uri` names one. */
export async function readPublishedDocument(
  core: Core,
  params: JsonObject,
  request: RequestContext,
): Promise<JsonObject | undefined> {
  const { uri } = params;
  const skill = isString(uri) && skillAt(core, request, uri);
  if (!skill || !isSpecName(skill.name)) return undefined;
  const bytes = await readObserved(
    core,
    "resources/read",
    params,
    request,
    skill,
    documentOf,
  );
  return { contents: [fileContent(uri, DOCUMENT, bytes)] };
}

/** The skill whose SKILL.md a URI names exactly, among those that the caller has. */
function skillAt(
  core: Core,
  { caller = OPERATOR }: RequestContext,
  uri: string,
): Skill | undefined {
  const parsed = parseSkillUri(uri);
  const skill = parsed?.path === DOCUMENT
    ? core.library.findTool(parsed.skill)
    : undefined;
  return skill && skill.name === parsed?.skill && existsFor(caller, skill)
    ? skill
    : undefined;
}

/** Reads a skill as any method does: after its access check, and in sight of the observers. */
async function readObserved<Result extends object>(
  core: Core,
  method: string,
  params: JsonObject,
  request: RequestContext,
  skill: Skill,
  read: (access: FileAccess, skill: Skill) => Promise<Result>,
): Promise<Result> {
  const readChecked: Method<Result> = (context) => {
    const work = (): Promise<Result> => read(context.access.files, skill);
    const outcome = readSkill<Result>(context, "read", skill, () => work);
    return mapAnswer(outcome, outputOf);
  };
  return await resultOf(dispatch(core, method, readChecked, params, request));
}

/** Computes a skill's digests from the bytes that a read would return now. */
export async function publish(
  access: FileAccess,
  skill: Skill,
): Promise<Published> {
  if (!isSpecName(skill.name)) {
    const rule = "lower-case letters, digits and single hyphens";
    return { excluded: `the name ${quote(skill.name)} is not ${rule}` };
  }
  try {
    const files = new Map([[DOCUMENT, await documentOf(access, skill)]]);
    let size = files.get(DOCUMENT)?.length ?? 0;
    for (const path of listFiles(access, skill)) {
      const bytes = readFile(access, skill, path);
      files.set(path, bytes);
      if (files.size > SKILL_LIMITS.files) {
        return { excluded: `it has more than ${SKILL_LIMITS.files} files` };
      }
      if ((size += bytes.length) > SKILL_LIMITS.bytes) {
        return {
          excluded: `its files pass ${formatBytes(SKILL_LIMITS.bytes)} in all`,
        };
      }
    }
    return { entry: await skillEntry(skill.name, Object.fromEntries(files)) };
  } catch (error) {
    if (error instanceof SkillCatalogError || error instanceof FileError) {
      return { excluded: error.message };
    }
    throw error;
  }
}

/** The file itself where the extension accepts it, or else a conforming one. */
async function documentOf(
  access: FileAccess,
  skill: Skill,
): Promise<Uint8Array> {
  if (skill.location.document) {
    const bytes = readFile(access, skill, DOCUMENT);
    const entry = skillEntry(skill.name, { [DOCUMENT]: bytes });
    if (await entry.catch(() => undefined)) return bytes;
  }
  return new TextEncoder().encode(conformingDocument(skill));
}
