/** Plans the packages of some skills, installs them, and gives their versions for the lock. */

import type { Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { packageName } from "../../util/requirement.ts";
import { messageOf } from "../../util/text.ts";
import type { Lock } from "../lock/lock.ts";
import type { WheelRequest } from "./install_wheels.ts";
import type { Installer } from "./installer.ts";
import {
  type Installation,
  listKey,
  type PackageFailure,
  type PackageList,
  type Resolution,
  type ResolveRequest,
} from "./package_list.ts";
import {
  allLists,
  packagesOf,
  partOf,
  type SharedPackages,
  type SkillPackages,
} from "./packages_of.ts";
import { inParallel } from "./programs.ts";

/** The name under which the lists of all skills are reported. */
export const SHARED_NAME = "(all skills)";

export type OnProgress = (done: number, total: number, what: string) => void;

export interface ListPlan {
  readonly list: PackageList;
  /** What is there now. */
  readonly installation?: Installation | null;
  /** What is to be installed, if anything is. */
  readonly resolution?: Resolution;
  /** Why nothing can be said of the list, such as an index that is down. */
  readonly error?: PackageFailure;
}

export interface SkillPlan
  extends Pick<SkillPackages, "requirements" | "problems" | "hasVenv"> {
  readonly name: string;
  readonly lists: readonly ListPlan[];
}

export interface PackagePlan {
  readonly shared: readonly ListPlan[];
  /** The skills that have packages. Equal lists are the same object. */
  readonly skills: readonly SkillPlan[];
}

export interface PlanOptions {
  /** The operator named these skills, so no limit on size holds. */
  readonly areNamed?: boolean;
  /** Chooses versions anew, whatever is installed or pinned. */
  readonly upgrade?: boolean;
  /** There is a lock, which is to hold the versions of the whole common set. */
  readonly hasLock?: boolean;
  readonly onProgress?: OnProgress;
}

/** Asks the indexes what would be installed. It downloads no package. */
export async function planPackages(
  installer: Installer,
  skills: readonly Skill[],
  shared: SharedPackages,
  { areNamed, upgrade, hasLock, onProgress }: PlanOptions = {},
): Promise<PackagePlan> {
  const withPackages = skills
    .map((skill) => ({ name: skill.name, ...packagesOf(skill, shared) }))
    .filter(({ requirements, problems, lists }) =>
      [requirements, problems, lists].flat().length > 0
    );
  const own = new Map<string, PackageList>();
  for (const { list } of withPackages.flatMap(({ lists }) => lists)) {
    own.set(listKey(list), list);
  }
  const plans = new Map<string, ListPlan>();
  async function plan(request: ResolveRequest): Promise<ListPlan> {
    const { list } = request;
    const total = shared.lists.length + own.size;
    onProgress?.(plans.size, total, list.requirements.join(", "));
    const made = await planList(
      installer,
      request,
      upgrade && !list.onDemandKey,
    );
    plans.set(listKey(list), made);
    return made;
  }

  // What no list of a skill's own has is left to the shared lists.
  const leftToShared = withPackages.flatMap(({ requirements, lists }) =>
    requirements.filter((one) =>
      !lists.some(({ list }) => list.requirements.includes(one))
    )
  ).map(packageName);
  const preferred: string[] = [];
  for (let list of shared.lists.toReversed()) {
    if (list.onDemandKey) {
      onProgress?.(
        plans.size,
        shared.lists.length + own.size,
        "the common set",
      );
      const isChosenAnew = hasLock && (upgrade || !list.pins);
      const pins = isChosenAnew
        ? await chooseVersions(installer, list)
        : list.pins;
      list = { ...partOf(list, leftToShared), pins };
    }
    const made = await plan({ list, preferred, isShared: true });
    preferred.unshift(
      ...(made.resolution ?? made.installation)?.versions ?? [],
      ...list.pins ?? [],
    );
  }
  const limit = areNamed ? undefined : LIMITS.packageBytes;
  await inParallel(
    [...own.values()],
    (list) => plan({ list, preferred, limit }),
  );
  const planFor = (list: PackageList): ListPlan => plans.get(listKey(list))!;
  return {
    shared: shared.lists.map(planFor),
    skills: withPackages.map((skill) => ({
      ...skill,
      lists: skill.lists.map(({ list }) => planFor(list)),
    })),
  };
}

/** Without an index the lock gets no versions, and the next `sync` tries again. */
function chooseVersions(
  installer: Installer,
  list: PackageList,
): Promise<readonly string[] | undefined> {
  return installer.resolve({
    list: { ...list, pins: undefined },
    preferred: [],
    isShared: true,
    onlyVersions: true,
  })
    .then(({ versions }) => versions, () => list.pins);
}

export async function planList(
  installer: Installer,
  request: ResolveRequest,
  upgrade = false,
): Promise<ListPlan> {
  const list = upgrade ? { ...request.list, pins: undefined } : request.list;
  const [installation] = upgrade ? [] : await installer.find([list]);
  const names = installation?.versions.map(packageName);
  const isSettled = list.onDemandKey
    ? list.requirements.every((one) => names?.includes(packageName(one)))
    : installation?.failures.every(({ isTooLarge }) =>
      isTooLarge && request.limit !== undefined
    );
  if (isSettled) return { list, installation };
  try {
    const previous = installation ?? undefined;
    const resolution = await installer.resolve({ ...request, list, previous });
    return { list, installation, resolution };
  } catch (error) {
    return { list, installation, error: listError(list, error) };
  }
}

function listError({ ecosystem }: PackageList, error: unknown): PackageFailure {
  return {
    what: ecosystem === "npm" ? "npm packages" : "Python packages",
    reason: messageOf(error),
    fix: "Mend that, and run prepare again.",
  };
}

/** Gives each plan with its new installation, or with an error. */
export async function installLists(
  installer: Installer,
  plans: readonly ListPlan[],
  onProgress?: OnProgress,
): Promise<ListPlan[]> {
  const resolutions = plans.flatMap(({ resolution }) => resolution ?? []);
  // A wheel goes with the first list that has it, and the shared lists come first.
  const downloads = new Map<string, WheelRequest>();
  for (const { wheels, limit, isShared, python } of resolutions) {
    for (const wheel of wheels) {
      downloads.getOrInsert(`${wheel.requirement} ${python?.version ?? ""}`, {
        wheel,
        limit,
        isShared,
        python,
      });
    }
  }
  let done = 0;
  const total = downloads.size + resolutions.length;
  await inParallel([...downloads], async ([what, request]) => {
    onProgress?.(done++, total, what);
    // `finish` tries a failed wheel again, and reports it.
    await installer.download(request).catch(() => {});
  });
  return await inParallel(plans, async (plan) => {
    const { list, resolution } = plan;
    if (!resolution) return plan;
    onProgress?.(done++, total, list.requirements.join(", "));
    try {
      return { list, installation: await installer.finish(resolution) };
    } catch (error) {
      return { ...plan, error: listError(list, error) };
    }
  });
}

export function planFailures(plan: ListPlan): readonly PackageFailure[] {
  if (plan.error) return [plan.error];
  // An on-demand list's installation may have been made for another part of it.
  const { list: { onDemandKey, requirements }, installation } = plan;
  return installation?.failures.filter(({ what }) =>
    !onDemandKey || requirements.includes(what)
  ) ?? [];
}

export interface PackageReport {
  readonly name: string;
  readonly packages: readonly string[];
  /** After `failed` and `left out`, all but the `failures` is installed. */
  readonly status: "built" | "ready" | "own .venv" | "left out" | "failed";
  readonly folder?: string;
  readonly failures: readonly PackageFailure[];
  readonly notes: readonly string[];
}

export interface PreparedPackages {
  readonly shared?: PackageReport;
  readonly skills: readonly PackageReport[];
  /** The versions of the lists in the plan, for `withPins`. */
  readonly pins: Lock["resolved"];
}

/** Carries out a plan. One list's failure stops no other. */
export async function preparePackages(
  installer: Installer,
  plan: PackagePlan,
  onProgress?: OnProgress,
): Promise<PreparedPackages> {
  const own = plan.skills.flatMap(({ lists }) => lists);
  const all = [...new Set([...plan.shared, ...own])];
  const results = await installLists(installer, all, onProgress);
  // Of the skills that share a list, the first is said to have built it.
  const unreported = new Set(all.filter(({ resolution }) => resolution));
  function report(skill: SkillPlan): PackageReport {
    const done = skill.lists.map((list) => results[all.indexOf(list)]);
    const failures = [...skill.problems, ...done.flatMap(planFailures)];
    const built = skill.lists.filter((list) => unreported.delete(list));
    function status(): PackageReport["status"] {
      if (failures.some(({ isTooLarge }) => !isTooLarge)) return "failed";
      if (failures.length > 0) return "left out";
      if (built.length > 0) return "built";
      return skill.hasVenv ? "own .venv" : "ready";
    }
    const notes = done.flatMap(({ installation }) => installation?.notes ?? []);
    return {
      name: skill.name,
      packages: skill.requirements,
      status: status(),
      folder: done[0]?.installation?.folder,
      failures,
      notes: [...new Set(notes)],
    };
  }
  return {
    shared: plan.shared.every(({ list }) => list.requirements.length === 0)
      ? undefined
      : report({
        name: SHARED_NAME,
        requirements: plan.shared.flatMap(({ list }) => list.requirements),
        lists: plan.shared,
        problems: [],
        hasVenv: false,
      }),
    skills: plan.skills.map(report),
    pins: collectPins(results),
  };
}

/** A pin stays though this machine lacks its package, which another may need. */
export function collectPins(plans: readonly ListPlan[]): Lock["resolved"] {
  return Object.fromEntries(plans.flatMap(({ list, installation }) => {
    const pins = new Set([...list.pins ?? [], ...installation?.versions ?? []]);
    return pins.size > 0 ? [[listKey(list), [...pins].sort()]] : [];
  }));
}

export function withPins(lock: Lock, pins: Lock["resolved"]): Lock {
  return { ...lock, resolved: { ...lock.resolved, ...pins } };
}

/** The pins of these skills' lists alone, with those of what is installed. It asks no index. */
export async function currentPins(
  find: Installer["find"],
  skills: readonly Skill[],
  shared: SharedPackages,
): Promise<Lock["resolved"]> {
  const lists = allLists(skills, shared);
  const found = lists.length > 0 ? await find(lists) : [];
  return collectPins(
    lists.map((list, index) => ({ list, installation: found[index] })),
  );
}
