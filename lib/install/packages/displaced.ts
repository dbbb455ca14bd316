/** What happens where one list lies above another. A version is an exact requirement, such as `numpy==1.26.4`. */

import { packageName } from "../../util/requirement.ts";

export interface Displacement {
  readonly name: string;
  readonly version: string;
  /** The version beneath it, which a run does not see. */
  readonly hidden: string;
}

/** The first entry for each package, which is the one that counts. */
export function firstOfEach(requirements: readonly string[]): string[] {
  return [...Map.groupBy(requirements, packageName).values()].map(([first]) =>
    first
  );
}

/** The Python packages that both have, in different versions. */
export function displacements(
  above: readonly string[],
  beneath: readonly string[],
): Displacement[] {
  const pairs = (versions: readonly string[]) =>
    firstOfEach(versions).map((one) => one.split("==") as [string, string]);
  const others = new Map(pairs(beneath));
  return pairs(above).flatMap(([name, version]) => {
    const hidden = others.get(name);
    return hidden && hidden !== version ? { name, version, hidden } : [];
  });
}
