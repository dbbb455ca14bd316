import { lockVerdicts } from "../../install/lock/lock_verdicts.ts";
import type {
  LockedLibrary,
  LockVerdict,
} from "../../install/lock/locked_library.ts";
import type { Caller } from "../../policy/caller.ts";
import type {
  Denial,
  Enforcer,
  SkillVerdict,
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
  /** @param isScript One of its scripts is to run, so it is judged as code. */
  verdict(skill: Skill, isScript?: boolean): SkillVerdict;
  isAllowed(skill: Skill): boolean;
  readonly isLocked: boolean;
  /**
   * Compares skills with the lock in turns, and remembers the result. A verdict
   * on any other skill compares it at once, which holds up other requests.
   *
   * @param survey Asks about all the others too. For a large library, `recent`
   * takes the last answers.
   */
  prepare(
    names: readonly string[],
    survey?: "fresh" | "recent" | false,
  ): Answer<void>;
  /** Brings the verdict up to date before a skill is used: an earlier use may have taken long. */
  renew(skill: Skill): Answer<void>;
  /**
   * What a run that starts now may see of a skill. The lock is checked afresh.
   *
   * @throws {DeniedError} if the lock blocks the skill.
   */
  viewOf(skill: Skill, options: ViewOptions): Promise<SkillView>;
}

/** A reason to block a skill besides its permissions and the lock. */
export type Check = (skill: Skill, access: Access) => readonly Denial[];

/** What judges every request to one server. */
export interface Rules {
  readonly enforcer: Enforcer;
  readonly checks: readonly Check[];
  lockOf(library: Library): LockedLibrary | undefined;
  readonly context: InventoryContext;
}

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

function libraryFor(whole: Library, caller: Caller): Library {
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

/** @param cannotWait Nothing is put off, for a caller that needs its answer at once. */
export function createAccess(
  whole: Library,
  caller: Caller,
  rules: Rules,
  cannotWait = false,
): Access {
  const { enforcer, checks, context } = rules;
  const locked = rules.lockOf(whole);
  const lock = locked?.current() && locked;
  const isGranted = enforcer.filter();
  const known = new Map<Skill, readonly Denial[]>();
  const verdicts = locked && lockVerdicts(whole, locked);
  let library: Library | undefined;
  let wasUsed = false;

  function objections(skill: Skill): readonly Denial[] {
    return known.getOrInsertComputed(skill, () => {
      const denied = lock && verdicts?.denials(skill);
      return denied?.length
        ? denied
        : checks.flatMap((check) => check(skill, access));
    });
  }
  const isAllowed = (skill: Skill): boolean =>
    isGranted(skill) && objections(skill).length === 0;
  const finish = (work: Pausable<unknown>): Answer<void> =>
    cannotWait ? void runNow(work) : async () => void await runPaced(work);

  function* compareAgain(skill: Skill): Pausable<LockVerdict> {
    const verdict = verdicts ? yield* verdicts.compare([skill]) : {};
    known.clear();
    return verdict;
  }

  const access: Access = {
    caller,
    get library() {
      return library ??= libraryFor(lock?.shown ?? whole, caller);
    },
    files: {
      ...context,
      library: whole,
      isVisible: (skill) =>
        skill.forModel && existsFor(caller, skill) &&
        isAllowed(skill),
    },
    isAllowed,
    isLocked: lock !== undefined,
    prepare(names, survey) {
      if (!lock || !verdicts) return;
      if (survey) verdicts.relyOnSurvey();
      if (survey === "fresh" || (survey && !lock.canRelyOnSurvey())) {
        return cannotWait ? runNow(lock.verifyAll()) : lock.survey;
      }
      const named = [...new Set(names)]
        .flatMap((name) => whole.findSkill(name) ?? [])
        .filter((skill) => existsFor(caller, skill));
      if (named.length > 0) return finish(verdicts.compare(named));
    },
    renew(skill) {
      const isFresh = !wasUsed && verdicts?.hasCompared(skill);
      wasUsed = true;
      if (lock && !isFresh) return finish(compareAgain(skill));
    },
    async viewOf(skill, options) {
      const { skillView } = await import("./view.ts");
      return await runPaced(function* () {
        // What this request has remembered is as old as its wait in the queue.
        const { listing, denial } = yield* compareAgain(skill);
        if (denial) throw new DeniedError([denial]);
        return yield* skillView({ ...access.files }, skill, options, listing);
      }());
    },
    verdict(skill, isScript) {
      const own = enforcer.verdict(skill, isScript);
      const denied = [...own.denied, ...objections(skill)];
      return { ...own, allowed: denied.length === 0, denied };
    },
  };
  return access;
}

/** A skill that was admitted is blocked by the time that it would run. */
export class DeniedError extends Error {
  readonly denied: readonly Denial[];

  constructor(denied: readonly Denial[]) {
    super(denied.map(({ reason }) => reason).join("; "));
    this.denied = denied;
  }
}

/** Blocks a skill that asks for what cannot be checked, until the operator says what it gets. */
export const unclearDeclarationCheck: Check = ({ unclear, table }) =>
  !unclear || table?.permissions ? [] : [{
    permission: "declaration",
    reason: `Its front matter asks for ${
      unclear.map(quote).join(", ")
    }, which cannot be checked. Declare what it needs under [effector.permissions] in an effector.toml, or in its table in the operator's file.`,
  }];
