/** A file or a folder as `effector_read` gives it, be it a skill's or the workspace's. */

import type { FileContent } from "../../skills/files/file_content.ts";
import { firstPage, howToGoOn, type Listed } from "../../util/paging.ts";
import {
  type AnyContent,
  jsonResult,
  text,
  type ToolResult,
} from "./result.ts";

/** The arguments of `effector_read` that name a file or a folder, and a part of it. */
export interface FileRequest {
  readonly skill?: string;
  readonly path?: string;
  readonly offset?: number;
  readonly limit?: number;
  readonly blob?: boolean;
}

/** What is said of a file in place of its content. */
export interface FileFacts {
  readonly path: string;
  readonly mimeType: string;
  readonly bytes: number;
  readonly uri: string;
}

/** The formats that models can look at. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export function linkTo({ path, mimeType, bytes, uri }: FileFacts): AnyContent {
  return { type: "resource_link", uri, name: path, mimeType, size: bytes };
}

export function factsReply(
  facts: FileFacts,
  note: string,
): ToolResult<AnyContent> {
  return { content: [text(JSON.stringify({ ...facts, note })), linkTo(facts)] };
}

export function fileReply(
  file: FileContent,
  facts: Omit<FileFacts, "uri" | "mimeType">,
  request: FileRequest,
  maxReply: number,
): ToolResult<AnyContent> {
  if ("text" in file) return textReply(file.text, request, maxReply);
  const { blob: data, mimeType, uri } = file;
  if (request.blob) return { content: [{ type: "resource", resource: file }] };
  return IMAGE.test(mimeType)
    ? { content: [{ type: "image", data, mimeType }] }
    : factsReply(
      { ...facts, mimeType, uri },
      "It is neither text nor a picture. A script can read it, and blob: true gives its bytes.",
    );
}

function textReply(
  whole: string,
  { skill, path, offset = 0, limit = Infinity }: FileRequest,
  maxReply: number,
): ToolResult {
  const size = `The file has ${whole.length} characters.`;
  const noteAt = (offset: number): string =>
    `\n\n${size} ${howToGoOn({ skill, path, offset })}`;
  let end = offset + limit;
  // A page never ends inside a character.
  if (/[\udc00-\udfff]/.test(whole.charAt(end))) end++;
  const asked = whole.slice(offset, end);
  const page = firstPage(asked, maxReply, noteAt(whole.length));
  // A cut that was not asked for is told in the first block, which every client keeps.
  if (page.length < asked.length) {
    return { content: [text(page + noteAt(offset + page.length))] };
  }
  const more = end < whole.length ? [`${size} Go on with offset ${end}.`] : [];
  return { content: [page, ...more].map(text) };
}

/** @param lines The part of the listing that was asked for, out of `total` lines. */
export function listingReply(
  lines: readonly Listed[],
  total: number,
  { skill, path, offset = 0 }: FileRequest,
  maxReply: number,
): ToolResult {
  const files = lines.filter(({ files }) => !files);
  const folders = lines.filter(({ files }) => files);
  const next = offset + lines.length;
  const reply = jsonResult({
    files: files.map(({ path }) => path),
    bytes: Object.fromEntries(files.map(({ path, bytes }) => [path, bytes])),
    ...folders.length > 0 && { folders },
    total,
    ...next < total && { next: howToGoOn({ skill, path, offset: next }) },
  });
  const [{ text: json }] = reply.content;
  const share = firstPage(json, maxReply).length / json.length;
  if (share === 1 || lines.length <= 1) return reply;
  const fewer = lines.slice(0, Math.max(1, lines.length * share));
  return listingReply(fewer, total, { skill, path, offset }, maxReply);
}
