/** What the lock says of each skill, during one request. */

import type { Denial } from "../../policy/permissions/enforcer.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { type Pausable, runNow } from "../../util/pace.ts";
import type { LockedLibrary, LockVerdict } from "./locked_library.ts";

export interface LockVerdicts {
  /** Compares skills now, with their steps and the skills inside them, and gives the first one's verdict. */
  compare(skills: readonly Skill[]): Pausable<LockVerdict>;
  hasCompared(skill: Skill): boolean;
  /** From now on, the last survey answers for the skills that were not compared. */
  relyOnSurvey(): void;
  /** Without either of those, this compares the skill at once. */
  denials(skill: Skill): Denial[];
}

const JUST_ACCEPTED: Denial = {
  permission: "lock",
  reason: "The lock blocked this skill until a moment ago. Try again.",
};

export function lockVerdicts(
  library: Library,
  lock: LockedLibrary,
): LockVerdicts {
  const found = new Map<string, Denial | undefined>();
  let isSurveyed = false;

  const withSteps = (skill: Skill): Skill[] => [
    skill,
    ...(skill.standsFor?.() ?? skill).workflow?.reaches
      .flatMap((name) => library.findSkill(name) ?? []) ?? [],
  ];

  function* compare(skills: readonly Skill[]): Pausable<LockVerdict> {
    let first: LockVerdict | undefined;
    // A set's loop also visits what is added on the way.
    const all = new Set(skills.flatMap(withSteps));
    for (const skill of all) {
      const { listing, denial } = yield* lock.verify(skill);
      found.set(skill.name, denial);
      first ??= { listing, denial };
      for (const { item } of listing?.own ?? []) {
        for (const inner of item.owners) all.add(inner);
      }
    }
    return first ?? {};
  }

  return {
    compare,
    hasCompared: ({ name }) => found.has(name),
    relyOnSurvey: () => void (isSurveyed = true),
    denials(skill) {
      if (!isSurveyed && !found.has(skill.name)) runNow(compare([skill]));
      const denialOf = ({ name }: Skill): Denial | undefined =>
        found.has(name) ? found.get(name) : lock.blocked.get(name);
      const own = denialOf(skill);
      if (own) return [own];
      const ofSteps = withSteps(skill).flatMap((it) => denialOf(it) ?? []);
      // A stand-in declares nothing, so it must never be admitted.
      return ofSteps.length === 0 && skill.standsFor
        ? [JUST_ACCEPTED]
        : ofSteps;
    },
  };
}
