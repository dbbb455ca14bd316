import { relative } from "node:path";
import { childPath, isWithin, mayRead } from "../../util/paths.ts";
import { denoGrant } from "../../permissions/deno_grant.ts";
import { isPackagesName } from "../../skills/file_names.ts";
import type { SkillLocation } from "../../skills/skill.ts";
import { quote } from "../../util/text.ts";
import { RunError } from "../run_error.ts";

/**
 * The real paths that cover a skill's folder, but none of the `closed` paths in
 * it, nor any that the server's own `--deny-read` names. Passing that flag on
 * would be shorter, but Deno gives no worker a folder that is partly denied.
 *
 * @throws {RunError} for a link that leads anywhere else: Deno would follow it.
 */
export function readablePaths(
  { folder, realFolder }: SkillLocation,
  closed: readonly string[],
): string[] {
  const overlapsDenial = (...paths: string[]): boolean =>
    denoGrant("read", paths) === "denied";
  const partlyDenied = overlapsDenial(folder, realFolder);
  const isDenied = (...paths: string[]): boolean =>
    partlyDenied && overlapsDenial(...paths);

  function leadsWithin(link: string): boolean {
    try {
      const real = Deno.realPathSync(link);
      return isWithin(realFolder, real) && !isDenied(real) &&
        !closed.some((path) => isWithin(path, real) || isWithin(real, path));
    } catch {
      return false;
    }
  }

  function cover(found: string, real: string, installed: boolean): string[] {
    let hasGap = false;
    const parts = [...Deno.readDirSync(found)].flatMap(
      ({ name, isDirectory, isSymlink }) => {
        const path = childPath(found, name);
        const realPath = childPath(real, name);
        if (closed.includes(realPath)) return [];
        if (isDenied(path, realPath) && !(isDirectory && mayRead(path))) {
          return [];
        }
        if (isSymlink && !leadsWithin(path)) {
          // Package managers leave such links, so these are only left out.
          if (installed || isPackagesName(name)) {
            hasGap = true;
            return [];
          }
          throw new RunError(
            `the link ${
              quote(relative(folder, path))
            } does not stay in the skill's folder. Replace it with a copy`,
          );
        }
        if (!isDirectory) return [realPath];
        const inner = cover(path, realPath, installed || isPackagesName(name));
        hasGap ||= inner[0] !== realPath;
        return inner;
      },
    );
    return hasGap || isDenied(found, real) ||
        closed.some((path) => isWithin(real, path))
      ? parts
      : [real];
  }

  return cover(folder, realFolder, false);
}
