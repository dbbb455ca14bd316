/** Knows which skills the lock blocks, and keeps what their authors wrote from callers. */

import type { Denial } from "../../policy/permissions/enforcer.ts";
import type { InventoryContext } from "../../skills/files/inventory.ts";
import { restrictLibrary } from "../../skills/library.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { type Pausable, runPaced } from "../../util/pace.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { compareWithLock } from "./compare.ts";
import type { FollowedLock } from "./follow_lock.ts";
import type { Listing } from "./listing.ts";
import type { Lock } from "./lock.ts";

const BLOCKED =
  "Blocked: this skill differs from the operator's lock, and cannot be used until the operator accepts it.";

/** It is empty while there is no lock. */
export interface LockVerdict {
  readonly denial?: Denial;
  /** What was found to match. */
  readonly listing?: Listing;
}

/** One loaded library, under the lock. */
export interface LockedLibrary {
  /** The lock as it is now. There may be none yet. */
  current(): Lock | undefined;
  /** Why each blocked skill was blocked when it was last compared, by its name. */
  readonly blocked: ReadonlyMap<string, Denial>;
  /** The library, with a stand-in for each such skill and each workflow that uses one. */
  readonly shown: Library;
  /** Compares a skill now. */
  verify(skill: Skill): Pausable<LockVerdict>;
  /** Compares every skill now. */
  verifyAll(): Pausable<void>;
  /** The same in turns, and shared by all who ask before it starts. */
  survey(): Promise<void>;
  /**
   * Whether a list may go by the last survey, because a new one would take too
   * long. If that is old, a new one starts, for later requests.
   */
  canRelyOnSurvey(): boolean;
}

export interface LockedLibraryOptions extends FollowedLock {
  readonly context: InventoryContext;
  /** When the library began to load. */
  readonly loadedAt: number;
  /** Hears that a skill has been blocked, or let back in. */
  onChange(skill: Skill): void;
}

export function lockLibrary(
  library: Library,
  { current, entryFor, context, loadedAt, onChange }: LockedLibraryOptions,
): LockedLibrary {
  const blocked = new Map<string, Denial>();
  let shown: Library | undefined;
  let last: { lock?: Lock; files: number; renewAt: number } | undefined;
  let running = Promise.resolve();
  let queued: Promise<void> | undefined;

  /** Skills that are compared in the same surroundings share what is found there. */
  function* verify(
    given: Skill,
    lock = current(),
    here = { ...context, library },
  ): Pausable<LockVerdict> {
    if (!lock) return {};
    const { name } = given;
    // A caller may hold a stand-in, or a copy with other types.
    const skill = library.findSkill(name) ?? given;
    const entry = entryFor(skill, lock);
    const found = yield* compareWithLock(here, skill, entry, loadedAt);
    const before = blocked.size;
    if (typeof found === "string") blocked.set(name, denialOf(name, found));
    else blocked.delete(name);
    if (blocked.size !== before) {
      shown = undefined;
      onChange(skill);
    }
    return typeof found === "string"
      ? { denial: blocked.get(name) }
      : { listing: found };
  }

  function* verifyAll(): Pausable<void> {
    const [lock, here, start] = [
      current(),
      { ...context, library },
      Date.now(),
    ];
    let files = 0;
    for (const skill of lock ? library.skills : []) {
      const { listing } = yield* verify(skill, lock, here);
      files += listing?.own.length ?? 1;
      yield;
    }
    // Surveys that nobody waits for take at most a tenth of the time.
    last = { lock, files, renewAt: Date.now() + 9 * (Date.now() - start) };
  }

  function survey(): Promise<void> {
    const start = (): Promise<void> => {
      queued = undefined;
      return runPaced(verifyAll());
    };
    return queued ??= running = running.then(start, start);
  }

  const isBlocked = ({ name, workflow }: Skill): boolean =>
    blocked.has(name) ||
    (workflow?.reaches.some((step) => blocked.has(step)) ?? false);

  return {
    current,
    blocked,
    get shown() {
      if (blocked.size === 0) return library;
      if (shown) return shown;
      // The view is worked out later, when `blocked` may have changed.
      const hidden = new Set(library.skills.filter(isBlocked));
      return shown = restrictLibrary(library, (it) => !hidden.has(it), standIn);
    },
    verify: (skill) => verify(skill),
    verifyAll,
    survey,
    canRelyOnSurvey() {
      if (!last || last.lock !== current()) return false;
      if (last.files <= LIMITS.surveyedFiles) return false;
      if (Date.now() >= last.renewAt) {
        last.renewAt = Infinity;
        survey().catch((error) => log(`error: ${messageOf(error)}`));
      }
      return true;
    },
  };
}

function denialOf(name: string, cause: string): Denial {
  const accept = shellWord(`--update=${name}`);
  return {
    permission: "lock",
    reason: `Skill ${quote(name)} ${cause}. The operator can ` +
      `review it with \`effector-serve lock --check\`, and accept it with \`lock ${accept}\`.`,
  };
}

function standIn(skill: Skill): Skill {
  const { name, shortName, aliases, location, forModel, forUser } = skill;
  return {
    ...{ name, shortName, aliases, location, forModel, forUser },
    title: name,
    description: BLOCKED,
    tags: [],
    settled: [],
    standsFor: () => skill,
  };
}
