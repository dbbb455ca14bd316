import { Buffer } from "node:buffer";
import { readSkill } from "../calls/call_skill.ts";
import type { CallContext } from "../calls/context.ts";
import { RunError } from "../runners/run_error.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import { type FileContent, fileContent } from "../skills/files/file_content.ts";
import { howToGoOn } from "../skills/files/cut_body.ts";
import { listFiles } from "../skills/files/files.ts";
import {
  findReadable,
  readNamedFile,
} from "../skills/files/read_named_file.ts";
import { READ_OR_WORKSPACE } from "./definitions.ts";
import {
  type AnyContent,
  errorResult,
  jsonResult,
  text,
  type ToolResult,
} from "./result.ts";
import { defineTool, type Tool, type ToolReply, unknownSkill } from "./tool.ts";

interface ReadArguments {
  skill?: string;
  path?: string;
  offset?: number;
  limit?: number;
}

const LISTED_FILES = 500;
/** Room for the note that says how to go on. */
const NOTE_LENGTH = 200;
/** The formats that models can look at. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export const readTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  READ_OR_WORKSPACE,
  read,
);

function read(
  { skill: name, path, offset = 0, limit }: ReadArguments,
  context: CallContext,
): Answer<ToolReply> {
  if (name === undefined) {
    return readWorkspace({ path, offset, limit }, context);
  }
  const { library, files: access } = context.access;
  const skill = findReadable(library, name);
  if (!skill) return unknownSkill(library, name);
  const answer = readSkill(
    context,
    "read",
    skill,
    (): ToolResult<AnyContent> => {
      if (path) {
        const found = readNamedFile(access, skill, path);
        const file = fileContent(skill.name, found.path, found.bytes);
        return {
          content: blocksOf(file, {
            skill: skill.name,
            path: found.path,
            offset,
            limit,
          }, context),
        };
      }
      const files = [...listFiles(access, skill)];
      let room = (context.settings.maxReply ?? Infinity) - NOTE_LENGTH;
      return jsonResult({
        files: files.slice(offset, offset + (limit ?? LISTED_FILES))
          .filter((file, index) =>
            (room -= file.length + 3) > 0 || index === 0
          ),
        total: files.length,
      });
    },
  );
  return mapAnswer(answer, (outcome): ToolReply => {
    if (outcome.status === "ok") return outcome.output;
    return outcome.status === "failed"
      ? errorResult(outcome.message, {
        files: [...listFiles(access, skill).take(50)],
      })
      : outcome;
  });
}

function readWorkspace(
  { path = "", offset = 0, limit }: ReadArguments,
  context: CallContext,
): Answer<ToolReply> {
  const { scripts } = context;
  if (!scripts) return errorResult("Missing required field: skill");
  return async () => {
    try {
      const page = { path, offset, limit: limit ?? LISTED_FILES };
      const found = await scripts.read(page, context);
      if ("files" in found) return jsonResult(found);
      const file = fileContent("", path, Buffer.from(found.base64, "base64"));
      const uri = `workspace:${encodeURI(path.toWellFormed())}`;
      return {
        content: blocksOf({ ...file, uri }, { path, offset, limit }, context),
      };
    } catch (error) {
      if (!(error instanceof RunError)) throw error;
      return errorResult(`${error.message}.`);
    }
  };
}

function blocksOf(
  file: FileContent,
  { offset = 0, limit = Infinity, ...asked }: ReadArguments,
  { settings: { maxReply } }: CallContext,
): AnyContent[] {
  if ("blob" in file) {
    return [
      IMAGE.test(file.mimeType)
        ? { type: "image", data: file.blob, mimeType: file.mimeType }
        : { type: "resource", resource: file },
    ];
  }
  const room = (maxReply ?? Infinity) - NOTE_LENGTH - (asked.path?.length ?? 0);
  let end = offset + Math.min(limit, Math.max(room, NOTE_LENGTH));
  // A page never ends inside a character.
  if (/[\udc00-\udfff]/.test(file.text.charAt(end))) end++;
  const page = text(file.text.slice(offset, end));
  if (end >= file.text.length) return [page];
  const goOn = maxReply
    ? howToGoOn({ ...asked, offset: end })
    : `Go on with offset ${end}.`;
  return [page, text(`The file has ${file.text.length} characters. ${goOn}`)];
}
