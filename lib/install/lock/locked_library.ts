/** Knows which skills the lock blocks, and keeps what their authors wrote from callers. */

import {
  inventoryContextOf,
  type Settings,
} from "../../policy/config/settings.ts";
import { type Audience, commandFor } from "../../policy/grants.ts";
import type { Denial } from "../../policy/permissions/enforcer.ts";
import { restrictLibrary } from "../../skills/library.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { followFile } from "../../util/follow_file.ts";
import { isString } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { type Pausable, runPaced } from "../../util/pace.ts";
import { messageOf, quote } from "../../util/text.ts";
import { compareWithLock } from "./compare.ts";
import type { Listing } from "./listing.ts";
import { EMPTY_LOCK, type Lock, type LockedSkill, readLock } from "./lock.ts";

/** The result of one comparison. It is empty while there is no lock. */
export interface LockVerdict {
  readonly denial?: Denial;
  /** The files that were found to match. */
  readonly listing?: Listing;
}

/** One loaded library, with the result of each skill's last comparison. */
export interface LockedLibrary {
  /** Whether there is a lock. One may be written while the server runs. */
  hasLock(): boolean;
  /** Whether the lock has changed since every skill was last compared. */
  isOutdated(): boolean;
  /** The library, with a stub for each blocked skill and each workflow that uses one. */
  visibleLibrary(): Library;
  /** Why the skill, or one of its steps, is blocked. */
  denials(skill: Skill): Denial[];
  /**
   * Compares skills now, with their steps and the skills inside them, and gives
   * the first one's verdict. The names of all these are added to `compared`.
   */
  compare(
    skills: readonly Skill[],
    compared?: Set<string>,
  ): Pausable<LockVerdict>;
  /** Compares every skill. Those who ask while that is under way share the next round. */
  compareAll(): Promise<void>;
}

/** Compares a new library with the lock. `loadedAt` is when it began to load. */
export type ApplyLock = (
  library: Library,
  loadedAt: number,
) => Promise<LockedLibrary>;

/**
 * Follows the lock's file, so that `lock --update` needs no restart.
 *
 * @param onChange Hears of the skills that are blocked, or let back in, after their load.
 * @throws {UsageError} if the lock cannot be used now.
 */
export function openLock(
  settings: Settings,
  onChange: (skills: ReadonlySet<Skill>) => void,
): ApplyLock {
  const [file, context] = [settings.lock!, inventoryContextOf(settings)];
  const audience = { settings, remote: settings.address !== undefined };
  let hasExisted = false;
  const lockByCommit = new Map<string | undefined, Lock>();
  const currentLock = followFile(file, () => {
    const lock = readLock(file);
    if (hasExisted && !lock) throw new Error(`${file} was deleted.`);
    hasExisted ||= lock !== undefined;
    lock?.sources.forEach(({ commit }) => lockByCommit.set(commit, lock));
    return lock;
  }, (error, last): Lock => {
    log(`error: ${messageOf(error)} The lock as last read stays in force.`);
    return last ?? EMPTY_LOCK;
  });

  /** After an update the old checkout is served until a reload, so it is compared with the old lock. */
  function findEntry(
    { name, location }: Skill,
    lock: Lock,
  ): LockedSkill | undefined {
    const isStillPinned = lock.skills.has(name) &&
      lock.sources.some(({ url }) => url === location.source);
    const own = isStillPinned ? lockByCommit.get(location.commit) : undefined;
    return (own ?? lock).skills.get(name);
  }

  return async (library, loadedAt) => {
    const blocked = new Map<string, Denial>();
    let visible: Library | undefined;
    /** The lock with which every skill was last compared. */
    let appliedLock: Lock | undefined;
    let isServed = false;
    let round = Promise.resolve();
    let nextRound: Promise<void> | undefined;

    /** A caller may hold a stub, or a copy with other types. */
    const originalOf = (skill: Skill): Skill =>
      library.findSkill(skill.name) ?? skill;
    const stepsOf = (skill: Skill): Skill[] =>
      (skill.isStub ? originalOf(skill) : skill).workflow?.reaches
        .flatMap((name) => library.findSkill(name) ?? []) ?? [];

    function* compare(
      skills: readonly Skill[],
      compared?: Set<string>,
    ): Pausable<LockVerdict> {
      const lock = currentLock();
      if (!lock) return {};
      // What is read of a plugin is cached for this object, so it is a new one.
      const fresh = { ...context, library };
      const changed = new Set<Skill>();
      let first: LockVerdict | undefined;
      // A set's loop also visits what is added on the way.
      const queue = new Set(skills.map(originalOf));
      for (const skill of queue) {
        const entry = findEntry(skill, lock);
        const result = skill.location.isEditable
          ? undefined
          : yield* compareWithLock(fresh, skill, entry, loadedAt);
        const { denial, listing }: LockVerdict = isString(result)
          ? { denial: denialFor(skill, result, audience) }
          : { listing: result };
        first ??= { denial, listing };
        if (Boolean(denial) !== blocked.has(skill.name)) {
          changed.add(skill);
          visible = undefined;
        }
        if (denial) blocked.set(skill.name, denial);
        else blocked.delete(skill.name);
        compared?.add(skill.name);
        const inner = listing?.own.flatMap(({ item }) => item.owners) ?? [];
        for (const other of [...stepsOf(skill), ...inner]) queue.add(other);
        yield;
      }
      if (queue.size === library.skills.length) appliedLock = lock;
      if (isServed && changed.size > 0) onChange(changed);
      return first ?? {};
    }

    function compareAll(): Promise<void> {
      async function start(): Promise<void> {
        nextRound = undefined;
        await runPaced(compare(library.skills));
      }
      if (!nextRound) nextRound = round = round.then(start, start);
      return nextRound;
    }

    function denials(skill: Skill): Denial[] {
      const own = blocked.get(skill.name);
      if (own) return [own];
      const ofSteps = stepsOf(skill).flatMap(({ name }) =>
        blocked.get(name) ?? []
      );
      // A stub declares no permissions, so it must never be admitted.
      return ofSteps.length === 0 && skill.isStub ? [JUST_ACCEPTED] : ofSteps;
    }

    const isVisible = (skill: Skill): boolean => denials(skill).length === 0;

    await compareAll();
    isServed = true;
    return {
      hasLock: () => currentLock() !== undefined,
      isOutdated: () => currentLock() !== appliedLock,
      visibleLibrary: () =>
        visible ??= blocked.size === 0
          ? library
          : restrictLibrary(library, isVisible, stubFor),
      denials,
      compare,
      compareAll,
    };
  };
}

const JUST_ACCEPTED: Denial = {
  permission: "lock",
  reason: "The lock blocked this skill until a moment ago. Try again.",
};

function denialFor({ name }: Skill, cause: string, audience: Audience): Denial {
  const command = (flag: string): string => commandFor(audience, "lock", flag);
  return {
    permission: "lock",
    reason: `Skill ${quote(name)} ${cause}. The user can review it with \`${
      command("--check")
    }\`, and accept it with \`${command(`--update=${name}`)}\`.`,
  };
}

/** What callers see of a blocked skill: its names, and nothing that its author wrote. */
function stubFor(
  { name, shortName, aliases, location, forModel, forUser }: Skill,
): Skill {
  return {
    name,
    shortName,
    aliases,
    location,
    forModel,
    forUser,
    title: name,
    description:
      "Blocked: this skill differs from the operator's lock, and cannot be used until the operator accepts it.",
    tags: [],
    isStub: true,
  };
}
