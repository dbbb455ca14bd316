import { ecosystemOf, packageName } from "../../../util/requirement.ts";
import { displacements, firstOfEach } from "../displaced.ts";
import { inParallel } from "../in_parallel.ts";
import type { Obstacle, Solution } from "../installer.ts";
import { addWhatFits } from "./add_what_fits.ts";

/**
 * A version that displaces one beneath it can break other packages there. This
 * adds older versions of those that fit, and says what it did.
 *
 * @param solve Prefers the versions beneath, so only what must change does.
 */
export async function refitBeneath(
  own: Solution,
  beneath: readonly string[],
  solve: (requirements: readonly string[]) => Promise<Solution | Obstacle>,
): Promise<{ solution: Solution; notes: string[] }> {
  const displaced = displacements(own.versions, beneath);
  if (displaced.length === 0) return { solution: own, notes: [] };
  const names = new Set(own.versions.map(packageName));
  const others = firstOfEach(beneath).filter((one) =>
    ecosystemOf(one) === "python" && !names.has(packageName(one))
  );
  const loosen = (loose: readonly string[]) =>
    addWhatFits(
      // Never newer, so the bounds of the lists beneath still hold.
      loose.map((one) => one.replace(/==([^+]*).*/, "<=$1")),
      (some) =>
        solve([
          ...own.versions,
          ...others.filter((one) => !loose.includes(one)),
          ...some,
        ]),
    );
  const first = await loosen(others);
  // An older release may pull down a package that works as it is, and that one must stay.
  const changed = others.filter((one) =>
    !first.solution?.versions.includes(one)
  );
  const broken = (await inParallel(
    changed,
    async (one) => "reason" in await solve([...own.versions, one]) ? [one] : [],
  )).flat();
  const { solution: whole = own, failures } = broken.length < changed.length
    ? await loosen(broken)
    : first;
  const added = whole.wheels.filter(({ requirement }) =>
    !own.versions.includes(requirement) && !beneath.includes(requirement)
  );
  const wheels = [...own.wheels, ...added];
  const taken = added.map(({ requirement }) => requirement.replace("==", " "));
  return {
    solution: {
      wheels,
      versions: wheels.map(({ requirement }) => requirement),
    },
    notes: [
      ...displaced.map(({ name, version, hidden }) =>
        `${name} ${version} takes the place of the shared ${hidden}.`
      ),
      ...taken.length > 0
        ? [`To fit that, it also gets ${taken.join(", ")}.`]
        : [],
      ...failures.map(({ what, isTooLarge }) =>
        `No version of ${packageName(what)} fits that${
          isTooLarge ? " within the limit on size" : ""
        }, so it may not work here.`
      ),
    ],
  };
}
