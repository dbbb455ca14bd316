import type { Skill } from "../../skills/skill.ts";
import { followFile } from "../../util/follow_file.ts";
import { log } from "../../util/log.ts";
import { messageOf } from "../../util/text.ts";
import { EMPTY_LOCK, type Lock, type LockedSkill, readLock } from "./lock.ts";

export interface FollowedLock {
  /** The lock as it is now. There may be none yet. */
  current(): Lock | undefined;
  entryFor(skill: Skill, lock: Lock): LockedSkill | undefined;
}

/**
 * Follows the lock, so that `lock --update` needs no restart. A lock that is
 * damaged or deleted while the server runs stays in force as it was.
 *
 * @throws {UsageError} if the lock cannot be used now.
 */
export function followLock(file: string): FollowedLock {
  let wasThere = false;
  const lockOfCommit = new Map<string, Lock>();
  const current = followFile(file, () => {
    const lock = readLock(file);
    if (wasThere && !lock) throw new Error(`${file} was deleted.`);
    wasThere ||= lock !== undefined;
    lock?.sources.forEach(({ commit }) => lockOfCommit.set(commit, lock));
    return lock;
  }, (error, last): Lock => {
    log(`error: ${messageOf(error)} The lock as last read stays in force.`);
    return last ?? EMPTY_LOCK;
  });

  /** After an update, the old checkout is held to its own lock until the swap. */
  function entryFor(
    { name, location }: Skill,
    lock: Lock,
  ): LockedSkill | undefined {
    const isKept = lock.skills.has(name) &&
      lock.sources.some(({ url }) => url === location.source);
    const own = isKept ? lockOfCommit.get(location.commit ?? "") : undefined;
    return (own ?? lock).skills.get(name);
  }

  return { current, entryFor };
}
