import { childPath, lineage, mayRead } from "../../util/paths.ts";
import type { SkillLocation } from "../skill.ts";

/**
 * The nearest folder at or above a skill that holds `.claude-plugin/`, or else
 * the skill's own.
 */
export function pluginRootOf({ folder, realFolder }: SkillLocation): string {
  return [...lineage(folder), ...lineage(realFolder)].find((above) => {
    const marker = childPath(above, ".claude-plugin");
    try {
      return mayRead(marker) && Deno.statSync(marker).isDirectory;
    } catch {
      return false;
    }
  }) ?? folder;
}
