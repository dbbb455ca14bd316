import { dirname, join } from "node:path";
import type { SkillView } from "../access/view.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { isPackagesName } from "../../skills/file_names.ts";
import { targetOf } from "../../skills/files/inventory.ts";
import type { SkillLocation } from "../../skills/skill.ts";
import { isWithin, lineage } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { RunError } from "../runner.ts";

/**
 * The fewest paths that cover a view of a skill's own folder, and nothing else.
 * Denying the rest would be shorter, but Deno gives no worker a folder that is
 * partly denied.
 *
 * @throws {RunError} for a link that leads anywhere else: Deno would follow it.
 */
export function readablePaths(
  { folder }: SkillLocation,
  { root, entries, omitted }: SkillView,
): string[] {
  const gaps = new Set(omitted.map((path) => join(root, path)));
  const withGaps = new Set([...gaps].flatMap((path) => [...lineage(path)]));
  const isDenied = (path: string): boolean =>
    denoGrant("read", [join(folder, path), join(root, path)]) === "denied";
  const partlyDenied = isDenied(".");
  const leadsWithin = (link: string): boolean => {
    const real = targetOf(join(folder, link))?.real;
    return real !== undefined && isWithin(root, real) && !withGaps.has(real) &&
      !lineage(real).some((path) => gaps.has(path));
  };
  const addGap = (path: string): void =>
    lineage(join(root, path)).forEach((above) => withGaps.add(above));

  // What `--deny-read` names may not be there yet.
  if (partlyDenied) {
    [".", ...entries.map(({ path }) => path)].filter(isDenied).forEach(addGap);
  }
  const leaving = entries.filter((it) => "link" in it && !leadsWithin(it.path));
  for (const { path } of leaving) {
    // Package managers leave such links, so these are only left out.
    if (!path.split("/").some(isPackagesName)) {
      throw new RunError(
        `the link ${
          quote(path)
        } does not stay in the skill's folder. Replace it with a copy`,
      );
    }
    addGap(path);
  }
  if (!withGaps.has(root)) return [root];
  return entries.map(({ path }) => join(root, path)).filter((path) =>
    !withGaps.has(path) && withGaps.has(dirname(path))
  );
}
