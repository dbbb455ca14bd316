/** Compares one skill with its entry in the lock. */

import { join } from "node:path";
import { FileError } from "../../skills/files/files.ts";
import {
  type InventoryContext,
  targetOf,
} from "../../skills/files/inventory.ts";
import { parseSkill } from "../../skills/load/parse.ts";
import { parseDeclaration } from "../../skills/permissions/declaration.ts";
import type { ParsedSkill, Skill } from "../../skills/skill.ts";
import { asObject } from "../../util/json.ts";
import type { Pausable } from "../../util/pace.ts";
import { resolveLinks } from "../../util/paths.ts";
import { checksumsOf, type Listing, readListing } from "./listing.ts";
import type { LockedSkill } from "./lock.ts";

/**
 * Gives the listing that matches the entry, or else completes the sentence "The
 * skill ...". Callers see that text, so it never names one of the author's files.
 *
 * @param loadedAt When the skill's files began to be read.
 */
export function* compareWithLock(
  context: InventoryContext,
  skill: Skill,
  entry: LockedSkill | undefined,
  loadedAt: number,
): Pausable<Listing | string> {
  if (!entry) return "is new, and is not in the lock";
  // The checksum is read through the served path, but code runs from the real one.
  const { folder, realFolder } = skill.location;
  if (folder !== realFolder && resolveLinks(folder) !== realFolder) {
    return "has moved since it was loaded, so it needs a reload or a restart";
  }
  let listing: Listing;
  try {
    listing = yield* readListing(context, skill, entry);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return "cannot be compared with the lock, as one of its files cannot be read";
  }
  const { checksum, shared } = yield* checksumsOf(listing);
  const { permissions } = parseDeclaration(asObject(entry.declared));
  if (
    checksum !== entry.checksum || shared !== entry.shared ||
    sortedJson(permissions) !== sortedJson(skill.declared)
  ) return "has changed since the lock was written";
  return checkLoadedText(skill, listing, loadedAt) ?? listing;
}

function sortedJson(permissions: object = {}): string {
  return JSON.stringify(permissions, Object.keys(permissions).sort());
}

/** The skills that have passed `checkLoadedText`. */
const checked = new WeakSet<Skill>();

/**
 * The files match the lock now, but they may have held other text during the
 * load, and that text is what callers see. So a file that was written since then
 * is parsed again.
 */
function checkLoadedText(
  skill: Skill,
  { own }: Listing,
  loadedAt: number,
): string | undefined {
  if (checked.has(skill)) return undefined;
  const { location, pipeline } = skill;
  const steps = pipeline && join(location.folder, pipeline);
  for (const path of [location.document, location.manifest, steps]) {
    const real = path && targetOf(path)?.real;
    if (!real) continue;
    const content = own.find(({ item, sha256 }) =>
      sha256 && item.real === real
    );
    if (!content) return "is loaded from a file that the lock leaves out";
    const msBeforeLoad = loadedAt - Number(content.changedAt);
    // `changedAt` can be a second early. Steps cannot be parsed here, and that
    // margin would block every workflow that was saved just before a reload.
    const isAsLoaded = path === steps
      ? msBeforeLoad > 0
      : msBeforeLoad > 1000 || parsesTheSame(skill);
    if (!isAsLoaded) {
      return "has changed since it was loaded, so it needs a reload or a restart";
    }
  }
  checked.add(skill);
}

function parsesTheSame(loaded: Skill): boolean {
  // A table or a workflow's steps may have given it its types.
  const hasOwnTypes = !loaded.table?.contract && !loaded.pipeline;
  function textOf(skill: ParsedSkill): string {
    const { title, description, tags, metadata, entry, contract } = skill;
    const types = hasOwnTypes && [contract, ...contract?.types ?? []];
    return JSON.stringify([title, description, tags, metadata, entry, types]);
  }
  const { skill } = parseSkill(loaded.location);
  return skill !== undefined && textOf(skill) === textOf(loaded);
}
