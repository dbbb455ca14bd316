import type {
  Denial,
  Enforcer,
  SkillVerdict,
} from "../permissions/enforcer.ts";
import type { FileAccess } from "../skills/files/files.ts";
import { restrictLibrary } from "../skills/restrict_library.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { memoize } from "../util/memoize.ts";
import type { Caller } from "./caller.ts";

/** What one caller may reach. It remembers its verdicts, so it lasts for one request. */
export interface Access {
  readonly caller: Caller;
  /** The skills that exist for this caller. */
  readonly library: Library;
  /** Whose files the caller may read, among the skills of the whole library. */
  readonly files: FileAccess;
  verdict(skill: Skill): SkillVerdict;
  isAllowed(skill: Skill): boolean;
}

/** A reason to block a skill besides its permissions, such as the lock. */
export type Check = (skill: Skill, access: Access) => readonly Denial[];

/** Callers with equal lists share a view. The least recently used view goes first. */
const MAX_VIEWS = 2048;
const viewsOf = memoize((_: Library) => new Map<string, Library>());

/** A workflow would give its steps away, so it exists only where they all do. */
export function existsFor(
  { skills }: Caller,
  { name, workflow }: Skill,
): boolean {
  return !skills || (skills.has(name) &&
    (workflow?.reaches.every((step) => skills.has(step)) ?? true));
}

function viewOf(whole: Library, caller: Caller): Library {
  const { skills } = caller;
  if (!skills) return whole;
  const views = viewsOf(whole);
  const view = views.get(skills.key) ??
    restrictLibrary(whole, (skill) => existsFor(caller, skill));
  views.delete(skills.key);
  views.set(skills.key, view);
  if (views.size > MAX_VIEWS) views.delete(views.keys().next().value ?? "");
  return view;
}

export function createAccess(
  whole: Library,
  caller: Caller,
  enforcer: Enforcer,
  checks: readonly Check[],
): Access {
  const isGranted = enforcer.filter();
  const known = new Map<Skill, readonly Denial[]>();
  const objections = (skill: Skill): readonly Denial[] =>
    known.getOrInsertComputed(
      skill,
      () => checks.flatMap((check) => check(skill, access)),
    );
  const isAllowed = (skill: Skill): boolean =>
    isGranted(skill) && objections(skill).length === 0;

  const access: Access = {
    caller,
    library: viewOf(whole, caller),
    files: {
      library: whole,
      isVisible: (skill) =>
        skill.forModel && existsFor(caller, skill) &&
        isAllowed(skill),
    },
    isAllowed,
    verdict(skill) {
      const own = enforcer.verdict(skill);
      const denied = [...own.denied, ...objections(skill)];
      return { ...own, allowed: denied.length === 0, denied };
    },
  };
  return access;
}
