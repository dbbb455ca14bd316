import type { Obstacle, Solution } from "../installer.ts";
import type { PackageFailure } from "../package_list.ts";

/** Halves a list until each requirement that cannot be had stands alone, and solves the rest. */
export async function addWhatFits(
  requirements: readonly string[],
  solve: (requirements: readonly string[]) => Promise<Solution | Obstacle>,
): Promise<{ solution?: Solution; failures: PackageFailure[] }> {
  const kept: string[] = [];
  const failures: PackageFailure[] = [];
  let solution: Solution | undefined;
  async function add(some: readonly string[]): Promise<void> {
    const found = await solve([...kept, ...some]);
    if (!("reason" in found)) {
      kept.push(...some);
      solution = found;
    } else if (some.length === 1) failures.push({ what: some[0], ...found });
    else {
      await add(some.slice(0, some.length >> 1));
      await add(some.slice(some.length >> 1));
    }
  }
  if (requirements.length > 0) await add(requirements);
  return { solution, failures };
}
