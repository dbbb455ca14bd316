import { childPath, lineage, mayRead } from "../../util/paths.ts";
import type { SkillLocation } from "../skill.ts";

/**
 * The nearest folder at or above a skill that holds `.claude-plugin/`, or else
 * the skill's own.
 */
export function pluginRootOf({ folder, realFolder }: SkillLocation): string {
  return new Set([...lineage(folder), ...lineage(realFolder)]).values().find(
    (above) => {
      const marker = childPath(above, ".claude-plugin");
      try {
        return mayRead(marker) && Deno.statSync(marker).isDirectory;
      } catch {
        return false;
      }
    },
  ) ?? folder;
}
