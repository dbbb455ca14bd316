import type { Lock } from "../lock/lock.ts";
import { inParallel } from "./in_parallel.ts";
import type { Installer, Resolution } from "./installer.ts";
import type { PackageFailure } from "./package_list.ts";
import { pinsOf } from "./pins.ts";
import {
  listError,
  type ListPlan,
  type OnProgress,
  type PackagePlan,
  SHARED_NAME,
} from "./plan_packages.ts";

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
  /** The versions of the lists in the plan, to lay over the lock's. */
  readonly pins: Lock["resolved"];
}

/** Carries out a plan. One list's failure stops no other. */
export async function preparePackages(
  installer: Installer,
  plan: PackagePlan,
  onProgress?: OnProgress,
): Promise<PreparedPackages> {
  const all = [
    ...new Set([...plan.shared, ...plan.skills.flatMap(({ lists }) => lists)]),
  ];
  const results = await installLists(installer, all, onProgress);
  const unreported = new Set(all.filter(({ resolution }) => resolution));
  function report(
    { name, requirements, lists, problems, hasVenv }:
      PackagePlan["skills"][number],
  ): PackageReport {
    const done = lists.map((list) => results[all.indexOf(list)]);
    const failures = problems.concat(
      done.flatMap(({ error, installation }) =>
        error ?? installation?.failures ?? []
      ),
    );
    const isBuilt = lists.filter((list) => unreported.delete(list)).length > 0;
    const usual = isBuilt ? "built" : hasVenv ? "own .venv" : "ready";
    return {
      name,
      packages: requirements,
      status: failures.length === 0
        ? usual
        : failures.every(({ isTooLarge }) => isTooLarge)
        ? "left out"
        : "failed",
      folder: done[0]?.installation?.folder,
      failures,
      notes: [
        ...new Set(
          done.flatMap(({ installation }) => installation?.notes ?? []),
        ),
      ],
    };
  }
  return {
    shared: plan.shared.length === 0 ? undefined : report({
      name: SHARED_NAME,
      requirements: plan.shared.flatMap(({ list }) => list.requirements),
      lists: plan.shared,
      problems: [],
      hasVenv: false,
    }),
    skills: plan.skills.map(report),
    pins: pinsOf(results),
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
  const downloads = new Map<string, Parameters<Installer["download"]>[0]>();
  for (const { wheels, limit, isCommon } of resolutions) {
    for (const wheel of wheels) {
      downloads.getOrInsert(idOf(wheel), { wheel, limit, isCommon });
    }
  }
  let done = 0;
  const total = downloads.size + resolutions.length;
  const failed = new Map<string, PackageFailure>();
  await inParallel([...downloads], async ([id, request]) => {
    const what = request.wheel.requirement;
    onProgress?.(done, total, what);
    const failure = await installer.download(request).catch((error) => (
      { ...listError(resolutions[0].list, error), what }
    ));
    if (failure) failed.set(id, failure);
    done++;
  });
  return await inParallel(plans, async (plan) => {
    const { list, resolution } = plan;
    if (!resolution) return plan;
    const { wheels, failures } = resolution;
    onProgress?.(done, total, list.requirements[0] ?? "");
    try {
      const installation = await installer.finish({
        ...resolution,
        wheels: wheels.filter((wheel) => !failed.has(idOf(wheel))),
        failures: failures.concat(
          wheels.flatMap((wheel) => failed.get(idOf(wheel)) ?? []),
        ),
      });
      return { list, installation };
    } catch (error) {
      return { ...plan, error: listError(list, error) };
    } finally {
      done++;
    }
  });
}

function idOf({ requirement, hashes }: Resolution["wheels"][number]): string {
  return [requirement, ...hashes].join();
}
