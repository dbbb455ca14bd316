import { followLock } from "../install/lock/follow_lock.ts";
import {
  type LockedLibrary,
  lockLibrary,
} from "../install/lock/locked_library.ts";
import type { InventoryContext } from "../skills/files/inventory.ts";
import type { Library, Skill } from "../skills/skill.ts";
import type { Changes } from "./protocol/changed_lists.ts";

export interface LockGuard {
  /** Compares a library with the lock before it is served. */
  admit(loading: Promise<Library>, loadedAt: number): Promise<Library>;
  of(library: Library): LockedLibrary | undefined;
}

/**
 * @param announce Hears of the skills that are blocked, or let back in, after the start.
 * @throws {UsageError} if the lock cannot be used now.
 */
export function guardWithLock(
  file: string,
  context: InventoryContext,
  announce: (changes: Changes) => void,
): LockGuard {
  const lock = followLock(file);
  const locked = new WeakMap<Library, LockedLibrary>();
  let latest: LockedLibrary | undefined;
  let turned = new Set<Skill>();

  /** One survey may turn every skill, and clients need to hear that once. */
  function onChange(skill: Skill): void {
    if (turned.add(skill).size > 1) return;
    Deno.unrefTimer(setTimeout(() => {
      announce({ tools: turned, prompts: turned, resources: turned });
      turned = new Set();
    }, 100));
  }

  return {
    of: (library) => locked.get(library),
    async admit(loading, loadedAt) {
      const library = await loading;
      const next: LockedLibrary = lockLibrary(library, {
        ...lock,
        context,
        loadedAt,
        onChange: (skill) => next === latest && onChange(skill),
      });
      await next.survey();
      const hasTurned = ({ name }: Skill): boolean =>
        !!latest && latest.blocked.has(name) !== next.blocked.has(name);
      library.skills.filter(hasTurned).forEach(onChange);
      locked.set(library, latest = next);
      return library;
    },
  };
}
