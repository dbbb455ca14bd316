/** A list of packages, and the data that resolving and installing it give. All of it is JSON. */

import { createHash } from "node:crypto";
import type { Python } from "../../sandbox/find_system.ts";
import { formatBytes } from "../../util/limits.ts";
import { type Ecosystem, packageName } from "../../util/requirement.ts";

/** Packages that are resolved together. Equal lists are installed once. */
export interface PackageList {
  readonly ecosystem: Ecosystem;
  /** These and the fields below are plain requirements or names, and sorted. */
  readonly requirements: readonly string[];
  readonly constraints?: readonly string[];
  /** Each is a name and a hash. */
  readonly hashes?: readonly string[];
  /** Names that are never fetched, whoever depends on them. */
  readonly excluded?: readonly string[];
  readonly requiresPython?: readonly string[];
  /** Only for a list that a call asked for: the versions of that call's skills. */
  readonly requestedWith?: readonly string[];
  /** The versions that the lock holds for it. */
  readonly pins?: readonly string[];
  /**
   * Marks the common set, or a part of it, while it is installed on demand. This
   * is the key of the whole set, whose installation grows with each part.
   */
  readonly onDemandKey?: string;
}

export interface ResolveRequest {
  readonly list: PackageList;
  /** The versions that a run has from other lists. They are taken where they fit, and cost nothing. */
  readonly preferred: readonly string[];
  /** The most bytes that it may add. */
  readonly limit?: number;
  /** Its failures are tried again, and the rest is kept. */
  readonly previous?: Installation;
  /** The list is for all skills, so any run may see its packages. */
  readonly isShared?: boolean;
  /** Nothing will be installed, so sizes are not asked for. */
  readonly onlyVersions?: boolean;
}

export interface Wheel {
  /** Its name and exact version. */
  readonly requirement: string;
  readonly hashes: readonly string[];
  /** What is still to be downloaded, if the index tells. */
  readonly bytes?: number;
}

/** Versions that fit together. Each is an exact requirement, such as `numpy==1.26.4`. */
export interface Solution {
  readonly versions: readonly string[];
  readonly wheels: readonly Wheel[];
  /** For npm, the files that `npm ci` reads. */
  readonly project?: Readonly<Record<string, string>>;
}

export interface Resolution extends ResolveRequest, Solution {
  /** The Python that the list requires, where `python3` does not fit. */
  readonly python?: Python;
  readonly failures: readonly PackageFailure[];
  readonly notes: readonly string[];
}

export interface Installation extends Pick<Resolution, "python"> {
  /** Deleting it makes `prepare` resolve the list anew. */
  readonly folder: string;
  /** Each package as an exact requirement, dependencies included. */
  readonly versions: readonly string[];
  /** For Python the folder of each version, and for npm the folder that holds `node_modules`. */
  readonly parts: readonly string[];
  readonly failures: readonly PackageFailure[];
  readonly notes: readonly string[];
}

/** Why some requirements cannot be installed. */
export interface Obstacle {
  readonly reason: string;
  readonly fix: string;
  /** The package that has no wheel. */
  readonly unbuilt?: string;
  /** It passes the limit on size, which is no fault. */
  readonly isTooLarge?: boolean;
}

export interface PackageFailure extends Obstacle {
  /** The requirement, or the place in a file. */
  readonly what: string;
}

export function tooLarge(limit: number): Obstacle {
  const reason = `it passes the limit of ${formatBytes(limit)}`;
  return { reason, fix: "Ask for less.", isTooLarge: true };
}

export function downloadBytes(wheels: readonly Wheel[]): number {
  return wheels.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
}

/** Keeps the first entry for each package. */
export function firstOfEach(requirements: readonly string[]): string[] {
  const groups = Map.groupBy(requirements, packageName);
  return Array.from(groups.values(), ([first]) => first);
}

export function shortHash(value: unknown): string {
  const hash = createHash("sha256").update(JSON.stringify(value));
  return hash.digest("hex").slice(0, 16);
}

/** Names a list in the cache and in the lock's `[resolved]`. Changing it would orphan users' pins. */
export function listKey(list: PackageList): string {
  if (list.onDemandKey) return list.onDemandKey;
  const hash = shortHash([
    list.requirements,
    list.constraints ?? [],
    list.hashes ?? [],
    list.excluded ?? [],
    list.requiresPython ?? [],
    list.requestedWith ? [list.requestedWith] : [],
  ]);
  // The first name is for whoever reads the lock.
  const first = packageName(list.requirements[0] ?? "python")!;
  return `${first.replace(/\W+/g, "-").slice(0, 40)}-${hash}`;
}

/** Solves as much of a list as can be solved. A failing group is halved until each requirement at fault stands alone. */
export async function solveWhatFits(
  request: ResolveRequest,
  solve: (list: PackageList) => Promise<Solution | Obstacle>,
): Promise<Resolution> {
  const { list, previous } = request;
  const kept: string[] = [];
  const failures: PackageFailure[] = [];
  let solution: Solution = { versions: [], wheels: [] };
  async function add(group: readonly string[]): Promise<void> {
    if (group.length === 0) return;
    const found = await solve({ ...list, requirements: [...kept, ...group] });
    if (!("reason" in found)) {
      kept.push(...group);
      solution = found;
    } else if (group.length === 1) failures.push({ what: group[0], ...found });
    else {
      await add(group.slice(0, group.length >> 1));
      await add(group.slice(group.length >> 1));
    }
  }
  const failedBefore = previous?.failures.map(({ what }) => what) ?? [];
  await add(list.requirements.filter((one) => !failedBefore.includes(one)));
  await add(list.requirements.filter((one) => failedBefore.includes(one)));
  return { ...request, ...solution, failures, notes: [] };
}
