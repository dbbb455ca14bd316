/** Reads a skill's inventory from the disk, for the lock and for what a run sees. */

import { createHash } from "node:crypto";
import { memoize } from "../../util/memoize.ts";
import type { Pausable } from "../../util/pace.ts";
import { quote } from "../../util/text.ts";
import { diskReason } from "../diagnostic.ts";
import type { Item } from "./inventory.ts";

/** An item, with what it held when it was read. */
export interface Content {
  readonly item: Item;
  /** A link's target, as written. */
  readonly link?: string;
  /** What changes whenever a file does. */
  readonly stamp?: string;
  /** When it last changed. That may be up to a second early, if its owner set its time. */
  readonly changedAt?: number;
  readonly sha256?: string;
}

/** The message names the file by its path in the skill. */
export class UnreadableError extends Error {
  constructor({ name }: Item, reason: string) {
    // Deno cannot open such a name, and puts this character in its place.
    const cause = name.includes("\uFFFD") ? "its name is not UTF-8" : reason;
    super(`${quote(name)} cannot be read: ${cause}`);
  }
}

/** A second change this soon after the first may leave the file's times as they were. */
const SETTLE_MS = 2000;

const digestsOf = memoize((_: object) =>
  new Map<string, { stamp: string; sha256: string }>()
);
const chunk = new Uint8Array(256 * 1024);

/**
 * Only a file whose times changed is hashed again, for as long as `keeper` lives.
 *
 * @param hashed Whether a file needs its hash even where its times can be trusted.
 * @throws {UnreadableError}
 */
export function* contentOf(
  item: Item,
  keeper: object,
  hashed: boolean,
): Pausable<Content> {
  yield;
  const { kind, path, problem } = item;
  if (problem) throw new UnreadableError(item, problem);
  if (kind === "folder") return { item };
  try {
    if (kind === "link") return { item, link: Deno.readLinkSync(path) };
    const { ino, size, mtime, ctime } = Deno.statSync(path);
    const times = [Number(mtime), Number(ctime)];
    const stamp = `${ino} ${size} ${times}`;
    const isSettled = Date.now() - Math.max(...times) > SETTLE_MS;
    const changedAt = Math.max(...times.filter((time) => time <= Date.now()));
    const file = { item, stamp, changedAt };
    const digests = digestsOf(keeper);
    const known = digests.get(path);
    if (known?.stamp === stamp) return { ...file, ...known };
    if (isSettled && !hashed) return file;
    const sha256 = yield* hashFile(path);
    if (isSettled) digests.set(path, { stamp, sha256 });
    return { ...file, sha256 };
  } catch (error) {
    throw new UnreadableError(item, diskReason(error));
  }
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
