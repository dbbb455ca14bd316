/** Works out a new lock. Nothing here writes. */

import { auditorOf } from "../../audit/audit_skill.ts";
import type { Audit, Needs } from "../../audit/evidence.ts";
import {
  inventoryContextOf,
  type Settings,
} from "../../policy/config/settings.ts";
import { UnreadableError } from "../../skills/files/contents.ts";
import { FileError } from "../../skills/files/files.ts";
import type { InventoryContext } from "../../skills/files/inventory.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { runNow } from "../../util/pace.ts";
import { compareText } from "../../util/text.ts";
import {
  type Checksums,
  checksumsOf,
  type Listing,
  listingOf,
  withLineEnds,
} from "./listing.ts";
import { LISTING, type Lock, type LockedSkill } from "./lock.ts";

/** A skill that differs from the lock. It is new without `locked`, and gone with nothing else. */
export interface LockChange {
  readonly name: string;
  readonly locked?: LockedSkill;
  readonly now?: {
    readonly entry: LockedSkill;
    readonly audit: Audit;
    /** Set where no more than this has changed. */
    readonly only?: "line ends" | "shared code";
  };
  /** Why it cannot be locked. Its old entry stays, and it is blocked. */
  readonly problem?: string;
}

export interface LockUpdate {
  readonly lock: Lock;
  readonly changes: readonly LockChange[];
}

export interface LockUpdateOptions {
  /** The skills to accept as they are, or to drop if they are gone. All, by default. */
  readonly names?: Iterable<string>;
  /** Only the changes are wanted, so the other skills are not audited again. */
  readonly onlyChanges?: boolean;
}

/** Whatever else the lock holds is kept, as are an unchanged entry's other keys. */
export function updateLock(
  before: Lock,
  library: Library,
  settings: Settings,
  { names, onlyChanges }: LockUpdateOptions = {},
): LockUpdate {
  const context = { ...inventoryContextOf(settings), library };
  const auditOf = auditorOf(library);
  const served = new Map(library.skills.map((skill) => [skill.name, skill]));
  const skills = new Map(before.skills);
  const changes: LockChange[] = [];
  for (const name of new Set(names ?? [...served.keys(), ...skills.keys()])) {
    const [skill, locked] = [served.get(name), skills.get(name)];
    if (!skill) {
      if (skills.delete(name)) changes.push({ name, locked });
      continue;
    }
    try {
      const { listing, difference } = compare(context, skill, locked);
      if (!difference && onlyChanges) continue;
      const audit = auditOf(skill);
      const fresh = entryOf(skill, listing, audit.needs);
      const entry = difference ? fresh : { ...locked, ...fresh };
      skills.set(name, entry);
      const only = difference === "files" ? undefined : difference;
      if (difference) {
        changes.push({ name, locked, now: { entry, audit, only } });
      }
    } catch (error) {
      if (!(error instanceof UnreadableError || error instanceof FileError)) {
        throw error;
      }
      changes.push({ name, locked, problem: error.message });
    }
  }
  return { lock: { ...before, skills }, changes };
}

const sumsOf = (listing: Listing): Checksums => runNow(checksumsOf(listing));
const joined = ({ checksum, shared }: Checksums): string =>
  shared ? `${checksum} ${shared}` : checksum;
/** Equal for two listings that differ only in line ends, even where these are mixed. */
const lfOf = (listing: Listing): string =>
  joined(sumsOf(withLineEnds(listing, "\n")));

function compare(
  context: InventoryContext,
  skill: Skill,
  locked: LockedSkill | undefined,
): { listing: Listing; difference?: "files" | "line ends" | "shared code" } {
  const listing = runNow(listingOf(context, skill));
  if (!locked) return { listing, difference: "files" };
  const asLocked = locked.listing
    ? listing
    : runNow(listingOf(context, skill, true));
  const matches = ({ checksum, shared }: Checksums): boolean =>
    checksum === locked.checksum && shared === locked.shared;
  const now = sumsOf(asLocked);
  if (matches(now)) return { listing };
  const isLockedWith = (end: string): boolean =>
    matches(sumsOf(withLineEnds(asLocked, end)));
  if (
    ["\n", "\r\n"].some(isLockedWith) ||
    (locked.lf !== undefined && locked.lf === lfOf(asLocked))
  ) return { listing, difference: "line ends" };
  return {
    listing,
    difference: now.checksum === locked.checksum ? "shared code" : "files",
  };
}

/** It holds no time and no path of this machine's. */
function entryOf(
  { name, version = "0.0.0", declared = {} }: Skill,
  listing: Listing,
  needs: Needs,
): LockedSkill {
  const [sums, lf] = [sumsOf(listing), lfOf(listing)];
  return {
    name,
    version,
    ...sums,
    declared: Object.fromEntries(
      Object.entries(declared).sort(([a], [b]) => compareText(a, b)).map((
        [key, value],
      ) => [key.replace(/[A-Z]/g, "-$&").toLowerCase(), value]),
    ),
    needs: Object.fromEntries(
      Object.entries(needs).filter(([, value]) =>
        value === true || value.length > 0
      ),
    ),
    listing: LISTING,
    lf: lf === joined(sums) ? undefined : lf,
  };
}
