import type { Check } from "../access/access.ts";
import { declaredPaths } from "../../policy/permissions/needs.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { isDenoSkill } from "./confinement.ts";

/**
 * Blocks a code skill that could write one of the operator's files. Deno gives
 * no worker a folder that is partly denied, so the file cannot be left out.
 */
export function protectedFilesCheck(files: readonly string[]): Check {
  const spellings = (paths: readonly string[]): string[] =>
    paths.flatMap((path) => [path, resolveLinks(path)]);
  return (skill) => {
    const { name, permissions = {} } = skill;
    if (!isDenoSkill(skill)) return [];
    const folder = spellings(declaredPaths(permissions, "write")).find((
      folder,
    ) => spellings(files).some((file) => isWithin(folder, file)));
    return !folder ? [] : [{
      permission: "filesystem",
      reason: `Tool ${quote(name)} may write in ${folder}, which holds ` +
        "the operator's file, the lock or the call log. Move that file, or narrow the path.",
    }];
  };
}
