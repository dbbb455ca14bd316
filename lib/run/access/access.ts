/** Decides which skills and files one caller may reach. */

import type {
  LockedLibrary,
  LockVerdict,
} from "../../install/lock/locked_library.ts";
import type { Caller } from "../../policy/caller.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type {
  Denial,
  Enforcer,
  Verdict,
} from "../../policy/permissions/enforcer.ts";
import type { FileAccess } from "../../skills/files/files.ts";
import type { InventoryContext } from "../../skills/files/inventory.ts";
import { restrictLibrary } from "../../skills/library.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import type { Answer } from "../../util/answer.ts";
import { memoize } from "../../util/memoize.ts";
import { type Pausable, runNow, runPaced } from "../../util/pace.ts";
import { quote } from "../../util/text.ts";
import type { SkillView, ViewOptions } from "./view.ts";

/** What one caller may reach. It remembers its verdicts, so it lasts for one request. */
export interface Access {
  readonly caller: Caller;
  /** The skills that exist for this caller. Those that the lock blocks show only their names. */
  readonly library: Library;
  /** Whose files the caller may read, among the skills of the whole library. */
  readonly files: FileAccess;
  /**
   * The lock's part of this goes by the skill's last comparison.
   *
   * @param isScript One of its scripts is to run, so it is judged as code.
   */
  verdict(skill: Skill, isScript?: boolean): Verdict;
  isAllowed(skill: Skill): boolean;
  readonly missingGrants: Enforcer["missingGrants"];
  readonly isLocked: boolean;
  /**
   * Compares the skills that a request names with the lock, before its method
   * runs. Every skill is compared for a list of files, which is read from disk,
   * and for the first list of skills after the lock has changed.
   */
  prepare(names: readonly string[], lists?: "skills" | "files"): Answer<void>;
  /** Compares a skill that is about to be used, unless `prepare` has only just done so. */
  renew(skill: Skill): Answer<void>;
  /**
   * What a run that starts now may see of a skill. It is compared with the lock again.
   *
   * @throws {DeniedError} if the lock blocks the skill.
   */
  viewOf(skill: Skill, options: ViewOptions): Promise<SkillView>;
}

/** A skill that was admitted is blocked by the time that it would run. */
export class DeniedError extends Error {
  readonly denied: readonly Denial[];

  constructor(denied: readonly Denial[]) {
    super(denied.map(({ reason }) => reason).join("; "));
    this.denied = denied;
  }
}

/** A reason to block a skill besides its permissions and the lock. */
export type Check = (skill: Skill, access: Access) => readonly Denial[];

/** Blocks a skill that asks for what cannot be checked, until the operator says what it gets. */
export const unknownPermissionsCheck: Check = (skill) => {
  if (!skill.unknownPermissions || skill.table?.permissions) return [];
  const asked = skill.unknownPermissions.map(quote).join(", ");
  return [{
    permission: "declaration",
    reason:
      `Its front matter asks for ${asked}, which cannot be checked. Declare what it needs under [effector.permissions] in an effector.toml, or in its table in the operator's file.`,
  }];
};

/** A library, and what judges the requests to it. A reload replaces all of it in one step. */
export interface Served {
  readonly settings: Settings;
  readonly library: Library;
  readonly lock?: LockedLibrary;
  readonly enforcer: Enforcer;
  readonly checks: readonly Check[];
  readonly context: InventoryContext;
}

/** A workflow would give away the names of its steps, so it exists only where they all do. */
export function existsFor(
  { skills }: Caller,
  { name, workflow }: Skill,
): boolean {
  if (!skills) return true;
  const steps = workflow?.reaches ?? [];
  return skills.has(name) && steps.every((step) => skills.has(step));
}

/** Callers with equal lists of skills share a library. The least recently used is dropped first. */
const MAX_CACHED_LIBRARIES = 2048;
const librariesOf = memoize((_: Library) => new Map<string, Library>());

function libraryFor(whole: Library, caller: Caller): Library {
  if (!caller.skills) return whole;
  const { key } = caller.skills;
  const cache = librariesOf(whole);
  const library = cache.get(key) ??
    restrictLibrary(whole, (skill) => existsFor(caller, skill));
  // A map keeps its keys in the order in which they were added.
  cache.delete(key);
  cache.set(key, library);
  if (cache.size > MAX_CACHED_LIBRARIES) {
    const [oldest] = cache.keys();
    cache.delete(oldest);
  }
  return library;
}

/** @param cannotWait Nothing is deferred, for a caller that needs its answer at once. */
export function createAccess(
  served: Served,
  caller: Caller,
  cannotWait = false,
): Access {
  const { library: whole, enforcer, checks, context } = served;
  const lock = served.lock?.hasLock() ? served.lock : undefined;
  const isGranted = enforcer.filter();
  const knownDenials = new Map<Skill, readonly Denial[]>();
  /** The names of the skills that this request has compared with the lock. */
  const compared = new Set<string>();
  let listsFiles = false;
  let hasUsedSkill = false;
  let library: Library | undefined;

  /** What blocks a skill, besides its permissions. */
  function denialsOf(skill: Skill): readonly Denial[] {
    return knownDenials.getOrInsertComputed(skill, () => {
      const byLock = lock?.denials(skill) ?? [];
      if (byLock.length > 0) return byLock;
      return checks.flatMap((check) => check(skill, access));
    });
  }

  function isAllowed(skill: Skill): boolean {
    return isGranted(skill) && denialsOf(skill).length === 0;
  }

  /** Uses `served.lock`, because a lock may have been written since the request began. */
  function* compare(skills: readonly Skill[]): Pausable<LockVerdict> {
    if (!served.lock) return {};
    const verdict = yield* served.lock.compare(skills, compared);
    knownDenials.clear();
    return verdict;
  }

  function compareFirst(skills: readonly Skill[]): Answer<void> {
    if (cannotWait) return void runNow(compare(skills));
    return async () => void await runPaced(compare(skills));
  }

  /** One skill can lead to another's file, and that skill is then used too. */
  function isVisible(skill: Skill): boolean {
    if (!skill.forModel || !existsFor(caller, skill)) return false;
    if (lock && !listsFiles && !compared.has(skill.name)) {
      runNow(compare([skill]));
    }
    return isAllowed(skill);
  }

  const access: Access = {
    caller,
    get library() {
      return library ??= libraryFor(lock?.visibleLibrary() ?? whole, caller);
    },
    files: { ...context, library: whole, isVisible },
    verdict(skill, isScript) {
      const own = enforcer.verdict(skill, isScript);
      const denied = [...own.denied, ...denialsOf(skill)];
      return { allowed: denied.length === 0, denied };
    },
    isAllowed,
    missingGrants: enforcer.missingGrants,
    isLocked: lock !== undefined,
    prepare(names, lists) {
      if (!lock) return;
      listsFiles = lists === "files";
      if (listsFiles || (lists && lock.isOutdated())) {
        return cannotWait ? compareFirst(whole.skills) : lock.compareAll;
      }
      const named = [...new Set(names)]
        .flatMap((name) => whole.findSkill(name) ?? [])
        .filter((skill) => existsFor(caller, skill));
      if (named.length > 0) return compareFirst(named);
    },
    renew(skill) {
      // An earlier use in this request, such as a workflow's step, may have taken long.
      const isFresh = !hasUsedSkill && compared.has(skill.name);
      hasUsedSkill = true;
      if (lock && !isFresh) return compareFirst([skill]);
    },
    async viewOf(skill, options) {
      const { skillView } = await import("./view.ts");
      const { listing, denial } = await runPaced(compare([skill]));
      if (denial) throw new DeniedError([denial]);
      // What is read of a plugin is cached for this object, so it is a new one.
      const files = { ...access.files };
      return await runPaced(skillView(files, skill, options, listing));
    },
  };
  return access;
}
