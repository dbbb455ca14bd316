import type { CallContext } from "../run/context.ts";
import type { Runner } from "../run/runner.ts";
import { runWorkflow } from "./run_steps.ts";
import { faultOf, workflowOf } from "./steps.ts";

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
