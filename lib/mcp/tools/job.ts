import { type CallContext, whyNoScripts } from "../../run/context.ts";
import type { Answer } from "../../util/answer.ts";
import { JOB } from "./definitions.ts";
import { errorResult, jsonResult } from "./result.ts";
import { runReply } from "./script.ts";
import { defineTool, type Tool, type ToolReply, withScripts } from "./tool.ts";

export const jobTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  JOB,
  lookAtJob,
);

function lookAtJob(
  { job, ...asked }: { job?: string; wait?: number; stop?: boolean },
  context: CallContext,
): Answer<ToolReply> {
  const { scripts, access: { caller }, signal } = context;
  if (!scripts) return errorResult(whyNoScripts(context));
  if (job === undefined) {
    return asked.stop
      ? errorResult("Give the job to stop.")
      : jsonResult({ jobs: scripts.jobs.list(caller) });
  }
  return withScripts(
    context,
    async ({ jobs }) =>
      runReply(await jobs.look(caller, { job, ...asked }, signal), context),
  );
}
