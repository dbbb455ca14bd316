import type { Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { messageOf } from "../../util/text.ts";
import { inParallel } from "./in_parallel.ts";
import type { Installer, Resolution, ResolveRequest } from "./installer.ts";
import {
  type Installation,
  listKey,
  type PackageFailure,
  type PackageList,
} from "./package_list.ts";
import {
  packagesOf,
  type SharedPackages,
  type SkillPackages,
} from "./packages_of.ts";

/** What stands for the shared lists where skills are named. */
export const SHARED_NAME = "(all skills)";

/** Hears how far a long task is. */
export type OnProgress = (done: number, total: number, what: string) => void;

/** What is to be done for one list. */
export interface ListPlan {
  readonly list: PackageList;
  /** What is there now. */
  readonly installation?: Installation;
  /** What is to be installed, if anything is. */
  readonly resolution?: Resolution;
  /** Why nothing can be said of the list, such as an index that is down. */
  readonly error?: PackageFailure;
}

export interface PackagePlan {
  readonly shared: readonly ListPlan[];
  /** The skills that have packages. Equal lists are the same object. */
  readonly skills:
    readonly (Omit<SkillPackages, "lists" | "brought" | "elsewhere"> & {
      readonly name: string;
      readonly lists: readonly ListPlan[];
    })[];
}

export interface PlanOptions {
  /** The operator named these skills, so no limit on size holds. */
  readonly areNamed?: boolean;
  /** Chooses versions anew, whatever is installed or pinned. */
  readonly upgrade?: boolean;
  readonly onProgress?: OnProgress;
}

/** Asks the indexes what would be installed. It downloads no package. */
export async function planPackages(
  installer: Installer,
  skills: readonly Skill[],
  shared: SharedPackages,
  { areNamed, upgrade, onProgress }: PlanOptions = {},
): Promise<PackagePlan> {
  const wanting = skills.map((skill) => ({
    name: skill.name,
    ...packagesOf(skill, shared),
  })).filter(({ requirements, problems }) =>
    requirements.length + problems.length > 0
  );
  const own = new Map(
    wanting.flatMap(({ name, lists }) =>
      lists.map(({ list }) => [listKey(list), { list, name }] as const)
    ),
  );
  const total = shared.lists.length + own.size;
  const plans = new Map<string, ListPlan>();
  const beneath: string[] = [];
  async function plan(
    list: PackageList,
    name: string,
    terms: Pick<ResolveRequest, "limit" | "isCommon">,
  ): Promise<ListPlan> {
    onProgress?.(plans.size, total, name);
    const made = await planList(
      installer,
      { list, beneath, ...terms },
      upgrade,
    );
    plans.set(listKey(list), made);
    return made;
  }

  for (const list of shared.lists.toReversed()) {
    const { resolution, installation } = await plan(list, SHARED_NAME, {
      isCommon: true,
    });
    beneath.unshift(...(resolution ?? installation)?.versions ?? []);
  }
  const limit = areNamed ? undefined : LIMITS.packageBytes;
  await inParallel(
    [...own.values()],
    ({ list, name }) => plan(list, name, { limit }),
  );
  const planOf = (list: PackageList): ListPlan => plans.get(listKey(list))!;
  return {
    shared: shared.lists.map(planOf),
    skills: wanting.map((skill) => ({
      ...skill,
      lists: skill.lists.map(({ list }) => planOf(list)),
    })),
  };
}

export async function planList(
  installer: Installer,
  request: ResolveRequest,
  upgrade = false,
): Promise<ListPlan> {
  const list = upgrade ? { ...request.list, pins: undefined } : request.list;
  const [found] = upgrade ? [] : await installer.find([list]);
  const installation = found ?? undefined;
  const isSettled = found?.failures.every(({ isTooLarge }) =>
    isTooLarge && request.limit !== undefined
  );
  if (isSettled) return { list, installation };
  try {
    const resolution = await installer.resolve({
      ...request,
      list,
      previous: installation,
    });
    return { list, installation, resolution: resolution ?? undefined };
  } catch (error) {
    return { list, installation, error: listError(list, error) };
  }
}

export function listError(
  { ecosystem }: PackageList,
  error: unknown,
): PackageFailure {
  return {
    what: ecosystem === "npm" ? "npm packages" : "Python packages",
    reason: messageOf(error),
    fix: "Mend that, and run prepare again.",
  };
}
