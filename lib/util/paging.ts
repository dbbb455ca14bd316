/** Fits long texts and lists of files into one reply. */

import { Buffer } from "node:buffer";
import type { JsonObject } from "./json.ts";
import { LIMITS } from "./limits.ts";

/**
 * Cuts a text where a reply is full: at the end of a line or a word, if one is
 * near, and never inside a character.
 *
 * @param maxReply In characters. With 0, nothing is cut.
 * @param beside The rest of the reply. However long it is, the page gets a quarter.
 */
export function firstPage(text: string, maxReply: number, beside = ""): string {
  if (maxReply === 0) return text;
  const room = Math.max(1 - shareOf(beside, maxReply), 1 / 4);
  let page = text.slice(0, Math.floor(room * maxReply));
  for (let used; (used = shareOf(page, maxReply)) > room;) {
    page = page.slice(0, Math.floor(page.length * room / used));
  }
  if (page.length === text.length) return text;
  const end = ["\n", " "].map((gap) => page.lastIndexOf(gap) + 1)
    .find((end) => end > page.length * 0.9);
  return page.slice(0, end).replace(/[\ud800-\udbff]$/, "");
}

/** How much of a reply a text fills. Some clients count bytes or lines, and not characters. */
function shareOf(text: string, maxReply: number): number {
  const scale = Math.max(1, maxReply / LIMITS.replyCharacters);
  let lines = 0;
  for (let at = 0; (at = text.indexOf("\n", at) + 1) > 0;) lines++;
  return Math.max(
    text.length / maxReply,
    Buffer.byteLength(text) / (LIMITS.replyBytes * scale),
    lines / (LIMITS.replyLines * scale),
  );
}

/** The end of a page: the very call that fetches the next. */
export function howToGoOn(args: JsonObject): string {
  return `Go on with effector_read ${JSON.stringify(args)}`;
}

/** A line of a listing: a file, or a folder whose path ends in `/`. */
export interface Listed {
  readonly path: string;
  /** The size of a file, once it has been looked up. */
  readonly bytes?: number;
  /** How many files a folder has, at any depth. */
  readonly files?: number;
}

/** The most lines that a folder may take in a listing of the folder above it. */
const MAX_LINES = 20;

/** Lists files that all begin with `prefix`, with one line for each large folder. */
export function foldPaths(paths: readonly string[], prefix = ""): Listed[] {
  const byChild = Map.groupBy(
    paths,
    (path) => path.slice(0, path.indexOf("/", prefix.length) + 1) || path,
  );
  return [...byChild].flatMap(([path, inside]) =>
    path.endsWith("/") ? foldFolder(path, foldPaths(inside, path)) : { path }
  );
}

/** A folder's lines, or one in their place if it is large or only groups a large folder with others. */
export function foldFolder(path: string, lines: Listed[]): Listed[] {
  const onlyGroups = lines.length > 1 && lines.some(({ files }) => files) &&
    lines.every((line) => line.path.includes("/", path.length));
  if (lines.length <= MAX_LINES && !onlyGroups) return lines;
  return [{
    path,
    files: lines.reduce((sum, { files = 1 }) => sum + files, 0),
  }];
}
