/** Which of a skill's files the lock covers, and their checksums. */

import {
  checksumOf,
  type Content,
  readContents,
} from "../../skills/files/contents.ts";
import {
  inventory,
  type InventoryContext,
} from "../../skills/files/inventory.ts";
import { sharedCodeOf } from "../../skills/files/plugin.ts";
import { sharedMarkdown } from "../../skills/files/resolve_file.ts";
import type { Skill } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import type { Pausable } from "../../util/pace.ts";
import { relativeName } from "../../util/paths.ts";
import type { LockedSkill } from "./lock.ts";

/** What the lock covers of one skill. */
export interface Listing {
  /** Its whole inventory. The items that are left out have not been read. */
  readonly own: readonly Content[];
  /** The Markdown outside its folder that its body names. */
  readonly markdown: readonly Content[];
  /** Its plugin's code. */
  readonly shared: readonly Content[];
}

/** The `checksum` and `shared` of a skill's entry in the lock. */
export interface Checksums {
  readonly checksum: string;
  readonly shared?: string;
}

/** Skills that are listed in one context read their plugin's code only once. */
const pluginCodeIn = memoize((_: InventoryContext) =>
  new Map<string, Content[]>()
);
const pluginChecksums = new WeakMap<readonly Content[], string>();

/**
 * @param entry Its `listing` says which rules to use. Default: the latest.
 * @throws {FileError} if a file or folder cannot be read.
 */
export function* readListing(
  context: InventoryContext,
  skill: Skill,
  entry?: LockedSkill,
): Pausable<Listing> {
  const listing = entry && Number(entry.listing ?? 1);
  const firstListing = listing === 1;
  const { location } = skill;
  const ownItems = inventory(location, context, { listing });
  const own = yield* readContents(ownItems, location);
  // These are named from the real folder, so that serving it through a link changes nothing.
  const markdownItems = sharedMarkdown(context, skill, firstListing).map((
    item,
  ) => ({ ...item, name: relativeName(location.realFolder, item.real) }));
  const markdown = yield* readContents(markdownItems, location);

  const code = firstListing ? undefined : sharedCodeOf(location, context);
  if (!code) return { own, markdown, shared: [] };
  let shared = pluginCodeIn(context).get(code.plugin.real);
  if (!shared) {
    const all = yield* readContents(code.items, context.library ?? location);
    shared = all.filter(({ item }) => item.kind !== "folder");
    pluginCodeIn(context).set(code.plugin.real, shared);
  }
  return { own, markdown, shared };
}

export function* checksumsOf(
  { own, markdown, shared }: Listing,
): Pausable<Checksums> {
  const checksum = yield* checksumOf([...own, ...markdown]);
  if (shared.length === 0) return { checksum };
  if (!pluginChecksums.has(shared)) {
    pluginChecksums.set(shared, yield* checksumOf(shared));
  }
  return { checksum, shared: pluginChecksums.get(shared) };
}
