import type { Check } from "../run/access/access.ts";
import type { Settings } from "../policy/config/settings.ts";
import type { Denial } from "../policy/permissions/enforcer.ts";
import { workflowOf } from "./steps.ts";

export const SCRIPTS_OFF: Denial = {
  permission: "scripts",
  reason: "A step runs a script, and scripts are off. --scripts turns them on",
};

/** Blocks a workflow if any step that it could reach is blocked for the caller. */
export function stepsCheck({ scripts }: Settings): Check {
  return (skill, access) => {
    const workflow = workflowOf(skill);
    if (!workflow) return [];
    const denied = workflow.reaches.flatMap((name) => {
      const step = access.library.findTool(name);
      if (!step) return { permission: "step", reason: "A step is not served" };
      return access.isAllowed(step) ? [] : access.verdict(step).denied;
    });
    if (workflow.scripts.length > 0 && !scripts) denied.push(SCRIPTS_OFF);
    // A workflow among the steps repeats the reasons of its own steps.
    return [...new Map(denied.map((it) => [it.reason, it])).values()];
  };
}
