/** Hashes a skill's files. The lock, the search for copies and a reload all use this one checksum. */

import { createHash } from "node:crypto";
import { memoize } from "../../util/memoize.ts";
import { type Pausable, runPaced } from "../../util/pace.ts";
import { stampFrom } from "../../util/paths.ts";
import { compareText, quote } from "../../util/text.ts";
import { diskReason } from "../diagnostic.ts";
import { FileError } from "./files.ts";
import type { Item } from "./inventory.ts";

/** An item, with what it held when it was read. */
export interface Content {
  readonly item: Item;
  /** A link's target, as written. */
  readonly link?: string;
  /** See `stampFrom`. */
  readonly stamp?: string;
  /** When the file last changed. It can be a second early if its owner set its times. */
  readonly changedAt?: number;
  readonly sha256?: string;
}

/** File times are coarse, so a second write this soon may leave the stamp as it was. */
const STAMP_TRUSTED_AFTER_MS = 2000;

const hashCacheOf = memoize((_: object) =>
  new Map<string, { stamp: string; sha256: string }>()
);
const chunk = new Uint8Array(256 * 1024);

/**
 * Reads one item. A file is hashed again only if its stamp has changed.
 *
 * @param cacheKey The hashes are remembered for as long as this object lives.
 * @param needsHash If false, a stamp that can be trusted is enough.
 * @throws {FileError} with the item's name, if it cannot be read.
 */
export function* readContent(
  item: Item,
  cacheKey: object,
  needsHash = true,
): Pausable<Content> {
  yield;
  const { kind, role, path, problem } = item;
  if (role === "left out") return { item };
  if (problem) throw unreadable(item, problem);
  if (kind === "folder") return { item };
  try {
    if (kind === "link") return { item, link: Deno.readLinkSync(path) };
    const info = Deno.statSync(path);
    const stamp = stampFrom(info);
    const now = Date.now();
    const times = [Number(info.mtime), Number(info.ctime)];
    const changedAt = Math.max(...times.filter((time) => time <= now));
    const isStampTrusted = now - Math.max(...times) > STAMP_TRUSTED_AFTER_MS;

    const cache = hashCacheOf(cacheKey);
    const cached = cache.get(path);
    let sha256 = cached?.stamp === stamp ? cached.sha256 : undefined;
    if (!sha256 && (needsHash || !isStampTrusted)) {
      sha256 = yield* hashFile(path);
      if (isStampTrusted) cache.set(path, { stamp, sha256 });
    }
    return { item, stamp, changedAt, sha256 };
  } catch (error) {
    throw unreadable(item, diskReason(error));
  }
}

/** @throws {FileError} if one of the items cannot be read. */
export function* readContents(
  items: Iterable<Item>,
  cacheKey: object,
): Pausable<Content[]> {
  const contents: Content[] = [];
  for (const item of items) contents.push(yield* readContent(item, cacheKey));
  return contents;
}

function unreadable({ name }: Item, reason: string): FileError {
  // Deno cannot open such a name, and puts this character in its place.
  const cause = name.includes("\uFFFD") ? "its name is not UTF-8" : reason;
  return new FileError(`${quote(name)} cannot be read: ${cause}`);
}

function* hashFile(path: string): Pausable<string> {
  const hash = createHash("sha256");
  using file = Deno.openSync(path);
  for (let length; (length = file.readSync(chunk)) !== null;) {
    hash.update(chunk.subarray(0, length));
    yield;
  }
  return hash.digest("hex");
}

/** Stored locks hold this value, so it must never change. docs/audit.md gives the format. */
export function* checksumOf(contents: readonly Content[]): Pausable<string> {
  const lines = new Set<string>();
  for (const { item: { name, kind, role }, link, sha256 } of contents) {
    yield;
    if (kind === "folder" || role === "left out") continue;
    const held = link === undefined ? [sha256] : ["link", link];
    lines.add(JSON.stringify([name.normalize(), ...held]));
  }
  const listing = [...lines].sort(compareText).join("\n");
  yield;
  return `sha256:${createHash("sha256").update(listing).digest("hex")}`;
}

/** The checksum of some items. If one cannot be read, it is equal to no other. */
export async function checksumOrUnique(
  items: Iterable<Item>,
  cacheKey: object,
): Promise<string> {
  try {
    const contents = await runPaced(readContents(items, cacheKey));
    return await runPaced(checksumOf(contents));
  } catch (error) {
    if (error instanceof FileError) return crypto.randomUUID();
    throw error;
  }
}
