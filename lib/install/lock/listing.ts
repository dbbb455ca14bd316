/** What the lock holds of a skill's files. docs/config.md gives the format. */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { relative, sep } from "node:path";
import { type Content, contentOf } from "../../skills/files/contents.ts";
import {
  inventory,
  type InventoryContext,
  type Item,
} from "../../skills/files/inventory.ts";
import { sharedCodeOf } from "../../skills/files/plugin.ts";
import { sharedMarkdown } from "../../skills/files/resolve_file.ts";
import type { Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { memoize } from "../../util/memoize.ts";
import type { Pausable } from "../../util/pace.ts";
import { compareText } from "../../util/text.ts";

/** What the lock covers of one skill. */
export interface Listing {
  /** Its whole inventory. What is left out has not been read. */
  readonly own: readonly Content[];
  /** The Markdown outside its folder that is served in its name. */
  readonly markdown: readonly Content[];
  /** Its plugin's code. */
  readonly shared: readonly Content[];
}

/** The skills of one plugin read its code once for each request. */
const pluginsIn = memoize((_: InventoryContext) =>
  new Map<string, Content[]>()
);

/**
 * @param firstListing Lists what an entry without `listing` was made from.
 * @throws {UnreadableError} if a file or folder cannot be read.
 * @throws {FileError} if SKILL.md cannot.
 */
export function* listingOf(
  context: InventoryContext,
  skill: Skill,
  firstListing = false,
): Pausable<Listing> {
  const { location } = skill;
  function* read(items: Iterable<Item>, keeper: object): Pausable<Content[]> {
    const contents: Content[] = [];
    for (const item of items) {
      contents.push(
        item.role === "left out"
          ? { item }
          : yield* contentOf(item, keeper, true),
      );
    }
    return contents;
  }
  const own = yield* read(
    inventory(location, context, { firstListing }),
    location,
  );
  const markdown = yield* read(
    // Named from the real folder, so that the place of a link to it does not count.
    sharedMarkdown(context, skill, firstListing).map((item) => ({
      ...item,
      name: relative(location.realFolder, item.real).replaceAll(sep, "/"),
    })),
    location,
  );
  const code = firstListing ? undefined : sharedCodeOf(location, context);
  if (!code) return { own, markdown, shared: [] };
  const shared = pluginsIn(context).get(code.plugin.real) ??
    (yield* read(code.items, context.library ?? location))
      .filter(({ item }) => item.kind !== "folder");
  pluginsIn(context).set(code.plugin.real, shared);
  return { own, markdown, shared };
}

/** The `checksum` and `shared` of a skill's entry in the lock. */
export interface Checksums {
  readonly checksum: string;
  readonly shared?: string;
}

const sharedSums = new WeakMap<object, string>();

export function* checksumsOf(
  { own, markdown, shared }: Listing,
): Pausable<Checksums> {
  const checksum = yield* checksumOf([...own, ...markdown]);
  if (shared.length === 0) return { checksum };
  const sum = sharedSums.get(shared) ?? (yield* checksumOf(shared));
  return { checksum, shared: sharedSums.getOrInsert(shared, sum) };
}

/** The listing as it would be if every text file ended its lines with `end`. */
export function withLineEnds(listing: Listing, end: string): Listing {
  const turn = (content: Content): Content => {
    const { item: { path }, sha256 } = content;
    if (!sha256 || Deno.statSync(path).size > LIMITS.fileBytes) return content;
    const text = Buffer.from(Deno.readFileSync(path)).toString("latin1");
    const turned = text.includes("\0") ? text : text.replace(/\r?\n/g, end);
    return turned === text ? content : {
      ...content,
      sha256: createHash("sha256").update(turned, "latin1").digest("hex"),
    };
  };
  const { own, markdown, shared } = listing;
  return {
    own: own.map(turn),
    markdown: markdown.map(turn),
    shared: turnedCode(shared).getOrInsertComputed(end, () => shared.map(turn)),
  };
}

const turnedCode = memoize((_: object) => new Map<string, Content[]>());

function* checksumOf(contents: readonly Content[]): Pausable<string> {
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
