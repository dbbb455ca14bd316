import { callSkill } from "../calls/call_skill.ts";
import type { CallContext } from "../calls/context.ts";
import type { Skill } from "../skills/skill.ts";
import { assignability } from "../types/assignability.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import type { JsonObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { RUN } from "./definitions.ts";
import { errorResult } from "./result.ts";
import { defineTool, type Tool, type ToolReply, unknownSkill } from "./tool.ts";

interface RunArguments {
  skill?: string;
  chain?: string[];
  input?: JsonObject;
}

interface Completed {
  readonly skill: string;
  readonly output: unknown;
}

export const runTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  RUN,
  run,
);

function run(
  { skill: single, chain = [], input = {} }: RunArguments,
  context: CallContext,
): Answer<ToolReply> {
  const { library, isAllowed } = context.access;
  if (Boolean(single) === chain.length > 0) {
    return errorResult("Give either skill or chain.");
  }
  const steps: Skill[] = [];
  for (const name of single ? [single] : chain) {
    const skill = library.findTool(name);
    if (!skill) return unknownSkill(library, name);
    steps.push(skill);
  }
  if (single) return callSkill(context, steps[0], input);

  for (const [index, { name, input: wanted }] of steps.entries()) {
    const before: Skill | undefined = steps[index - 1];
    if (
      !before?.output || !wanted || assignability(before.output, wanted) > 0
    ) continue;
    const error =
      `No step ran: ${before.name} produces ${before.output.name}, but ${name} takes ${wanted.name}. effector_compose finds chains that fit.`;
    return errorResult(error, { step: index + 1, skill: name });
  }
  const blocked = steps.find((skill) => !isAllowed(skill));
  if (blocked) return callSkill(context, blocked, input);
  return runFrom(steps, [], input, [], context);
}

/** Runs the first step that is not yet `completed`, and then the others. */
function runFrom(
  steps: readonly Skill[],
  completed: readonly Completed[],
  input: unknown,
  notes: readonly string[],
  context: CallContext,
): Answer<ToolReply> {
  const skill = steps[completed.length];
  const step = completed.length + 1;
  const report = (progress: number, message: string): void =>
    context.onProgress?.({ progress, total: steps.length, message });
  report(completed.length, `Running ${skill.name}`);

  return mapAnswer(
    callSkill(context, skill, input),
    (outcome): Answer<ToolReply> => {
      if (outcome.status === "ok") {
        const { output, warning } = outcome;
        if (step === steps.length) {
          report(step, "Done");
          return { ...outcome, notes };
        }
        return runFrom(
          steps,
          [...completed, { skill: skill.name, output }],
          output,
          warning
            ? [...notes, `Warning from ${skill.name}: ${warning}`]
            : notes,
          context,
        );
      }
      if (outcome.status !== "instructions") {
        // Once a step has run, its output must not be lost to a protocol error.
        if (outcome.refused && completed.length === 0) return outcome;
        const error = `Step ${step} (${skill.name}) failed. ${outcome.message}`;
        return {
          ...errorResult(error, {
            step,
            skill: skill.name,
            completed: withinLimit(completed),
          }),
          ...outcome.details && { _meta: outcome.details },
        };
      }
      const remaining = steps.slice(step).map(({ name }) => name);
      const next = remaining.length > 0
        ? "Follow the instructions on this input, then call effector_run with `remaining` as chain and your result as input."
        : "Follow the instructions on this input. That ends the chain.";
      const handOver = {
        next,
        step,
        skill: skill.name,
        input,
        remaining,
        completed: completed.map(({ skill }) => skill),
      };
      return { ...outcome, notes: [...notes, JSON.stringify(handOver)] };
    },
  );
}

/** Keeps the latest outputs that fit in one reply, since a retry starts from the last. */
function withinLimit(completed: readonly Completed[]): JsonObject[] {
  let room = LIMITS.outputBytes;
  return completed.toReversed().map((step) => {
    room -= JSON.stringify(step.output).length;
    return room >= 0
      ? { ...step }
      : { skill: step.skill, omitted: "too large to return" };
  }).reverse();
}
