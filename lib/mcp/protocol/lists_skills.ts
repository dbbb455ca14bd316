import type { Settings } from "../../policy/config/settings.ts";
import type { Library } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";

/** Whether each skill of a caller's library is listed as a tool, or is left to search. */
export function listsSkills({ tools }: Settings, library: Library): boolean {
  return tools === "auto"
    ? library.tools.length <= LIMITS.listedSkills
    : tools === "all";
}
