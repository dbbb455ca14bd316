import type { Library, Skill } from "../../skills/skill.ts";
import { runNow } from "../../util/pace.ts";
import { messageOf } from "../../util/text.ts";
import { skillView } from "../access/view.ts";
import { confine } from "./confinement.ts";

/** Why a code skill's process could not be confined, if so. Nothing is started. */
export function whyUnconfinable(
  library: Library,
  skill: Skill,
): string | undefined {
  const files = { library, isVisible: () => true };
  const options = { withPrivate: true, ownOnly: true };
  try {
    confine(skill, runNow(skillView(files, skill, options, undefined)), {}, []);
  } catch (error) {
    return messageOf(error);
  }
}
