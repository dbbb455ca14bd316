/** What a server imports once its library has a workflow. */

import type { CallContext } from "../run/context.ts";
import type { Runner } from "../run/runner.ts";
import { runWorkflow } from "./run_steps.ts";
import { faultOf, workflowOf } from "./steps.ts";
export { loadWorkflows } from "./load_workflows.ts";
export { stepsCheck } from "./steps_check.ts";

export const workflowRunner: Runner<CallContext> = {
  accepts: ({ workflow }) => workflow !== undefined,
  run(skill, input, context) {
    const plan = workflowOf(skill)?.plan;
    if (!plan) {
      const message =
        `No step ran, because the workflow "${skill.name}" has an error. ${
          faultOf(skill)
        }.`;
      return { status: "failed", message };
    }
    return runWorkflow(skill, plan, input, context);
  },
};
