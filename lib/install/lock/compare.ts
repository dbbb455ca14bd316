/** Compares one skill with its entry in the lock. */

import { join } from "node:path";
import { UnreadableError } from "../../skills/files/contents.ts";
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
import { checksumsOf, type Listing, listingOf } from "./listing.ts";
import type { LockedSkill } from "./lock.ts";

/**
 * Gives the listing that matches the entry, or else says what differs. That
 * holds nothing that the skill's author wrote, not even a file's name.
 *
 * @param loadedAt When the skill's files began to be read.
 */
export function* compareWithLock(
  context: InventoryContext,
  skill: Skill,
  locked: LockedSkill | undefined,
  loadedAt: number,
): Pausable<Listing | string> {
  if (!locked) return "is new, and is not in the lock";
  // The checksum is read through the served path, but code runs from the real one.
  const { folder, realFolder } = skill.location;
  if (folder !== realFolder && resolveLinks(folder) !== realFolder) {
    return "has moved since it was loaded, so it needs a reload or a restart";
  }
  let listing: Listing;
  try {
    listing = yield* listingOf(context, skill, !locked.listing);
  } catch (error) {
    if (error instanceof UnreadableError || error instanceof FileError) {
      return "cannot be compared with the lock, as one of its files cannot be read";
    }
    throw error;
  }
  const { checksum, shared } = yield* checksumsOf(listing);
  const { permissions } = parseDeclaration(asObject(locked.declared));
  if (
    checksum !== locked.checksum || shared !== locked.shared ||
    canonical(permissions) !== canonical(skill.declared)
  ) return "has changed since the lock was written";
  return loadedProblem(skill, listing, loadedAt) ?? listing;
}

function canonical(permissions: object = {}): string {
  return JSON.stringify(permissions, Object.keys(permissions).sort());
}

/** The skills whose text in memory is known to be text that the lock accepted. */
const accepted = new WeakSet<Skill>();

/** The files match the lock now, but may have been put back since they were loaded. */
function loadedProblem(
  skill: Skill,
  { own }: Listing,
  loadedAt: number,
): string | undefined {
  if (accepted.has(skill)) return undefined;
  const { location, pipeline } = skill;
  const { document, manifest, folder } = location;
  const steps = pipeline && join(folder, pipeline);
  const changed: string[] = [];
  for (const path of [document, manifest, steps]) {
    const real = path && targetOf(path)?.real;
    if (!path || !real) continue;
    const held = own.find(({ item, sha256 }) => sha256 && item.real === real);
    if (!held) return "is loaded from a file that the lock leaves out";
    // Steps cannot be read again here, so they get no margin.
    const margin = path === steps ? 0 : 1000;
    if (Number(held.changedAt) + margin >= loadedAt) changed.push(path);
  }
  if (
    changed.some((path) => path === steps) ||
    (changed.length > 0 && !saysTheSame(skill, parseSkill(location).skill))
  ) return "has changed since it was loaded, so it needs a reload or a restart";
  accepted.add(skill);
}

function saysTheSame(loaded: Skill, now: ParsedSkill | undefined): boolean {
  // A table or a workflow's steps may have given it its types.
  const hasOwnTypes = !loaded.table?.contract && !loaded.pipeline;
  const textOf = (skill: ParsedSkill): string => {
    const { title, description, tags, metadata, entry, contract } = skill;
    const types = hasOwnTypes && [contract, ...contract?.types ?? []];
    return JSON.stringify([title, description, tags, metadata, entry, types]);
  };
  return now !== undefined && textOf(loaded) === textOf(now);
}
