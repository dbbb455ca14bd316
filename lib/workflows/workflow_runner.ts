import type { CallContext } from "../calls/context.ts";
import type { Runner } from "../runners/runner.ts";
import { mapAnswer } from "../util/answer.ts";
import { endingOf } from "./endings.ts";
import { runSteps } from "./run_steps.ts";
import { workflowOf } from "./steps.ts";

export const workflowRunner: Runner<CallContext> = {
  accepts: ({ workflow }) => workflow !== undefined,
  run: (skill, input, context) =>
    mapAnswer(
      runSteps(workflowOf(skill)!.plan, input, context),
      (finished) => endingOf(finished, skill.name),
    ),
};
