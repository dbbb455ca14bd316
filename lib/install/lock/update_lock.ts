/** Works out a new lock. Nothing here writes. */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { auditorOf } from "../../audit/audit_skill.ts";
import type { Audit, Needs } from "../../audit/evidence.ts";
import {
  inventoryContextOf,
  type Settings,
} from "../../policy/config/settings.ts";
import type { Content } from "../../skills/files/contents.ts";
import { FileError } from "../../skills/files/files.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { memoize } from "../../util/memoize.ts";
import { runNow } from "../../util/pace.ts";
import { compareText, kebabCase } from "../../util/text.ts";
import {
  type Checksums,
  checksumsOf,
  type Listing,
  readListing,
} from "./listing.ts";
import type { Lock, LockedSkill } from "./lock.ts";

/** A skill that differs from the lock. A new one has no `locked`, and one that is gone has only that. */
export interface LockChange {
  readonly name: string;
  readonly locked?: LockedSkill;
  readonly now?: {
    readonly entry: LockedSkill;
    readonly audit: Audit;
    /** Set if nothing else has changed. */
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
  const served = new Map(
    library.skills.filter(({ location }) => !location.isEditable).map((
      skill,
    ) => [skill.name, skill]),
  );
  const skills = new Map(before.skills);
  const changes: LockChange[] = [];
  for (const name of new Set(names ?? [...served.keys(), ...skills.keys()])) {
    const skill = served.get(name);
    const locked = skills.get(name);
    if (!skill) {
      if (skills.delete(name)) changes.push({ name, locked });
      continue;
    }
    try {
      const listing = runNow(readListing(context, skill));
      const asLocked = locked && locked.listing !== listingOf(skill)
        ? runNow(readListing(context, skill, locked))
        : listing;
      const difference = locked ? findDifference(asLocked, locked) : "files";
      if (!difference && onlyChanges) continue;
      const audit = auditOf(skill);
      const fresh = createEntry(skill, listing, audit.needs);
      const entry = difference ? fresh : { ...locked, ...fresh };
      skills.set(name, entry);
      const only = difference === "files" ? undefined : difference;
      if (difference) {
        changes.push({ name, locked, now: { entry, audit, only } });
      }
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      changes.push({ name, locked, problem: error.message });
    }
  }
  return { lock: { ...before, skills }, changes };
}

/** How a skill differs from its entry, if it does. */
function findDifference(
  listing: Listing,
  locked: LockedSkill,
): "files" | "line ends" | "shared code" | undefined {
  const matches = ({ checksum, shared }: Checksums): boolean =>
    checksum === locked.checksum && shared === locked.shared;
  const now = runNow(checksumsOf(listing));
  if (matches(now)) return undefined;
  const withLf = checksumsWithLineEnds(listing, "\n");
  if (
    matches(withLf) || locked.lf === joinChecksums(withLf) ||
    matches(checksumsWithLineEnds(listing, "\r\n"))
  ) return "line ends";
  return now.checksum === locked.checksum ? "shared code" : "files";
}

/** Which files a checksum covers. The third listing differs from the second only in a checkout. */
function listingOf({ location }: Skill): number {
  return location.source ? 3 : 2;
}

function joinChecksums({ checksum, shared }: Checksums): string {
  return shared ? `${checksum} ${shared}` : checksum;
}

/** The skills of one plugin convert its code only once. */
const convertedCodeOf = memoize((_: object) => new Map<string, Content[]>());

/** The checksums as they would be if every text file ended its lines with `end`. */
function checksumsWithLineEnds(
  { own, markdown, shared }: Listing,
  end: string,
): Checksums {
  function convert(content: Content): Content {
    const { path } = content.item;
    if (!content.sha256 || Deno.statSync(path).size > LIMITS.fileBytes) {
      return content;
    }
    // Latin-1 keeps every byte as it is.
    const text = Buffer.from(Deno.readFileSync(path)).toString("latin1");
    const converted = text.replace(/\r?\n/g, end);
    if (converted === text || text.includes("\0")) return content;
    const hash = createHash("sha256").update(converted, "latin1");
    return { ...content, sha256: hash.digest("hex") };
  }
  return runNow(checksumsOf({
    own: own.map(convert),
    markdown: markdown.map(convert),
    shared: convertedCodeOf(shared)
      .getOrInsertComputed(end, () => shared.map(convert)),
  }));
}

/** An entry holds no time and no local path, so it is the same on every machine. */
function createEntry(
  skill: Skill,
  listing: Listing,
  needs: Needs,
): LockedSkill {
  const { name, version = "0.0.0", declared = {} } = skill;
  const checksums = runNow(checksumsOf(listing));
  const lf = joinChecksums(checksumsWithLineEnds(listing, "\n"));
  const permissions = Object.entries(declared)
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, value]) => [kebabCase(key), value]);
  const actualNeeds = Object.entries(needs)
    .filter(([, value]) => value === true || value.length > 0);
  return {
    name,
    version,
    ...checksums,
    declared: Object.fromEntries(permissions),
    needs: Object.fromEntries(actualNeeds),
    listing: listingOf(skill),
    lf: lf === joinChecksums(checksums) ? undefined : lf,
  };
}
