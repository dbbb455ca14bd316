import mime from "mime";
import { Buffer } from "node:buffer";
import { decodePath, encodePath } from "../../util/paths.ts";
import { decodeText } from "../format/text.ts";

/** Keeps a BOM, so that the text encodes back to the very same bytes. */
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The contents of an MCP resource. */
export type FileContent =
  & { uri: string; mimeType: string }
  & ({ text: string } | { blob: string });

export function fileContent(
  uri: string,
  path: string,
  bytes: Uint8Array,
): FileContent {
  // A PDF may hold only ASCII, and still says nothing to a reader.
  const text = /\.pdf$/i.test(path) ? undefined : decodeText(bytes, decoder);
  if (text !== undefined) {
    return { uri, mimeType: mimeTypeOf(path) ?? "text/plain", text };
  }
  return {
    uri,
    mimeType: mimeTypeOf(path) ?? "application/octet-stream",
    blob: Buffer.from(bytes).toString("base64"),
  };
}

/**
 * The MIME registry does not know these source files, or takes them for
 * something else, such as video.
 */
const SOURCE_TYPES = new Map([
  ["ts", "typescript"],
  ["mts", "typescript"],
  ["tsx", "typescript"],
  ["py", "x-python"],
  ["rs", "x-rust"],
]);

export function mimeTypeOf(path: string): string | undefined {
  const source = SOURCE_TYPES.get(
    path.slice(path.lastIndexOf(".") + 1).toLowerCase(),
  );
  return source ? `text/${source}` : mime.getType(path) ?? undefined;
}

export function skillUri(skill: string, path: string): string {
  return `skill://${skill}/${encodePath(path)}`;
}

export function parseSkillUri(
  uri: string,
): { skill: string; path: string } | undefined {
  const [, skill, encoded] = /^skill:\/\/([\w-]+)\/(.*)$/s.exec(uri) ?? [];
  const path = skill && decodePath(encoded);
  return path === undefined ? undefined : { skill, path };
}
