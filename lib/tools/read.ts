import { readSkill } from "../calls/call_skill.ts";
import type { CallContext } from "../calls/context.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import { type FileContent, fileContent } from "../skills/files/file_content.ts";
import { listFiles, readFile } from "../skills/files/files.ts";
import { READ } from "./definitions.ts";
import {
  type AnyContent,
  errorResult,
  jsonResult,
  text,
  type ToolResult,
} from "./result.ts";
import { defineTool, type Tool, type ToolReply, unknownSkill } from "./tool.ts";

interface ReadArguments {
  skill: string;
  path?: string;
  offset?: number;
  limit?: number;
}

const LISTED_FILES = 500;
/** The formats that models can look at. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export const readTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  READ,
  read,
);

function read(
  { skill: name, path, offset = 0, limit }: ReadArguments,
  context: CallContext,
): Answer<ToolReply> {
  const { library, files: access } = context.access;
  const skill = library.findTool(name);
  if (!skill) return unknownSkill(library, name);
  const answer = readSkill(
    context,
    "read",
    skill,
    (): ToolResult<AnyContent> => {
      if (path) {
        const file = fileContent(
          skill.name,
          path,
          readFile(access, skill, path),
        );
        return { content: blocksOf(file, offset, limit) };
      }
      const files = [...listFiles(access, skill)];
      return jsonResult({
        files: files.slice(offset, offset + (limit ?? LISTED_FILES)),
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

function blocksOf(
  file: FileContent,
  offset: number,
  limit = Infinity,
): AnyContent[] {
  if ("blob" in file) {
    return [
      IMAGE.test(file.mimeType)
        ? { type: "image", data: file.blob, mimeType: file.mimeType }
        : { type: "resource", resource: file },
    ];
  }
  let end = offset + limit;
  // A page never ends inside a character.
  if (/[\udc00-\udfff]/.test(file.text.charAt(end))) end++;
  const page = text(file.text.slice(offset, end));
  return end < file.text.length
    ? [
      page,
      text(
        `The file has ${file.text.length} characters. Go on with offset ${end}.`,
      ),
    ]
    : [page];
}
