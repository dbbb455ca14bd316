import { type FileContent, fileContent } from "../skills/files/file_content.ts";
import { FileError, listFiles, readFile } from "../skills/files/files.ts";
import {
  type AnyContent,
  errorResult,
  jsonResult,
  text,
  type ToolResult,
} from "./result.ts";
import {
  defineTool,
  type Tool,
  type ToolContext,
  unknownSkill,
} from "./tool.ts";

interface ReadArguments {
  skill: string;
  path?: string;
  offset?: number;
  limit?: number;
}

const LISTED_FILES = 500;
/** The formats that models can look at. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export const readTool: Tool<ToolContext, ToolResult<AnyContent>> = defineTool({
  name: "effector_read",
  description:
    "Read one of a skill's supporting files. With no path, list them.",
  inputSchema: {
    type: "object",
    properties: {
      skill: { type: "string", description: "The skill's name" },
      path: {
        type: "string",
        maxLength: 4096,
        description:
          "The path inside the skill's folder, such as references/api.md",
      },
      offset: {
        type: "integer",
        minimum: 0,
        description:
          "Characters of a text file, or entries of the list, to skip",
      },
      limit: {
        type: "integer",
        minimum: 1,
        description: "The most characters, or entries, to return",
      },
    },
    required: ["skill"],
  },
  annotations: { readOnlyHint: true },
}, read);

function read(
  { skill: name, path, offset = 0, limit }: ReadArguments,
  context: ToolContext,
): ToolResult<AnyContent> {
  const skill = context.library.findTool(name);
  if (!skill) return unknownSkill(context.library, name);
  context.authorize(skill);
  if (!path) {
    const files = [...listFiles(context, skill)];
    return jsonResult({
      files: files.slice(offset, offset + (limit ?? LISTED_FILES)),
      total: files.length,
    });
  }
  try {
    return {
      content: blocksOf(
        fileContent(skill.name, path, readFile(context, skill, path)),
        offset,
        limit,
      ),
    };
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return errorResult(error.message, {
      files: [...listFiles(context, skill).take(50)],
    });
  }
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
