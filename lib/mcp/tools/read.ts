import { readSkill, useSkill } from "../../run/call_skill.ts";
import type { CallContext } from "../../run/context.ts";
import { instructionsFor, withSize } from "../../run/instructions.ts";
import {
  fileContent,
  parseSkillUri,
  skillUri,
} from "../../skills/files/file_content.ts";
import { listFiles } from "../../skills/files/files.ts";
import {
  findReadable,
  readNamedFile,
  resolveFile,
  spellingsOf,
} from "../../skills/files/resolve_file.ts";
import type { Skill } from "../../skills/skill.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { foldPaths } from "../../util/paging.ts";
import { READ_OR_WORKSPACE } from "./definitions.ts";
import {
  factsReply,
  fileReply,
  type FileRequest,
  listingReply,
} from "./file_reply.ts";
import { type AnyContent, errorResult, type ToolResult } from "./result.ts";
import {
  defineTool,
  type Tool,
  type ToolReply,
  unknownSkill,
  withScripts,
} from "./tool.ts";
import { parseWorkspaceUri, urlOf, workspaceFacts } from "./workspace_links.ts";

interface ReadArguments extends FileRequest {
  readonly instructions?: boolean;
  readonly arguments?: string;
}

const LISTED_FILES = 500;

export const readTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  READ_OR_WORKSPACE,
  read,
);

function read(given: ReadArguments, context: CallContext): Answer<ToolReply> {
  const uri = given.path ?? "";
  const args = {
    ...given,
    ...parseWorkspaceUri(uri),
    ...given.skill === undefined && parseSkillUri(uri),
  };
  if (args.instructions) return readInstructions(args, context);
  if (args.skill === undefined) return readWorkspace(args, context);
  const { library, files: access } = context.access;
  const skill = findReadable(library, args.skill);
  if (!skill) return unknownSkill(library, args.skill);
  const { path = "" } = args;
  const isInTmp = context.scripts && /^\/tmp(\/|$)/.test(path) &&
    !resolveFile(access, skill, path);
  const answer = readSkill(
    context,
    "read",
    skill,
    (): Answer<ToolResult<AnyContent>> =>
      isInTmp
        ? readWorkspace(args, context, skill)
        : readInSkill(skill, { ...args, skill: skill.name }, context),
  );
  return mapAnswer(answer, (outcome): ToolReply => {
    if (outcome.status === "ok") return outcome.output;
    return outcome.status === "failed"
      ? errorResult(outcome.message, {
        files: foldPaths([...listFiles(access, skill)]).slice(0, 50)
          .map(({ path }) => path),
      })
      : outcome;
  });
}

function readInstructions(
  args: ReadArguments,
  context: CallContext,
): Answer<ToolReply> {
  const { library } = context.access;
  if (args.skill === undefined || args.path !== undefined) {
    return errorResult("With instructions, give a skill and no path.");
  }
  const skill = library.findTool(args.skill);
  if (!skill) return unknownSkill(library, args.skill);
  return useSkill(
    context,
    { kind: args.offset ? "read" : "call" },
    skill,
    (context) => instructionsFor(skill, args, context, args.offset),
  );
}

function readInSkill(
  skill: Skill,
  request: FileRequest,
  { access: { files: access }, settings: { maxReply } }: CallContext,
): ToolResult<AnyContent> {
  const { path = "", offset = 0, limit = LISTED_FILES } = request;
  const prefix = spellingsOf(skill, `${path}/`)[0]
    .replace(/^\.?\/+/, "").replace(/\/+$/, "/");
  const inside = resolveFile(access, skill, path)
    ? []
    : [...listFiles(access, skill)].filter((file) => file.startsWith(prefix));
  if (path && inside.length === 0) {
    const found = readNamedFile(access, skill, path);
    return fileReply(
      fileContent(skillUri(skill.name, found.path), found.path, found.bytes),
      { path: found.path, bytes: found.bytes.length },
      { ...request, path: found.path },
      maxReply,
    );
  }
  const lines = foldPaths(inside, prefix);
  const page = lines.slice(offset, offset + limit);
  const sized = page.map((line) => withSize(skill, line));
  return listingReply(sized, lines.length, request, maxReply);
}

/** @param skill Whose `/tmp` is meant, if not the shared one. */
function readWorkspace(
  request: FileRequest,
  context: CallContext,
  skill?: Skill,
): Answer<ToolResult<AnyContent>> {
  const { scripts, settings: { maxReply } } = context;
  if (!scripts) return errorResult("Missing required field: skill");
  const { path = "", offset = 0, limit = LISTED_FILES } = request;
  return withScripts(context, async () => {
    const found = await scripts.read({ path, offset, limit, skill }, context);
    if ("lines" in found) {
      return listingReply(found.lines, found.total, request, maxReply);
    }
    const url = urlOf(found, context);
    const facts = {
      ...workspaceFacts(found, skill?.name),
      ...url && { url, origin: context.fileUrls?.origin },
    };
    if (found.chunk === undefined) {
      const limit = formatBytes(LIMITS.fileBytes);
      return factsReply(
        facts,
        `It passes the limit of ${limit} for one file. A script can read it.`,
      );
    }
    const file = fileContent(facts.uri, found.path, found.chunk);
    return fileReply(file, facts, request, maxReply);
  });
}
