import { attempt, type Eventually, then } from "../util/eventually.ts";
import type { JsonObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import type { Skill } from "../skills/skill.ts";
import { assignability } from "../types/assignability.ts";
import { errorResult, text, type ToolResult } from "./result.ts";
import { Refusal } from "./rpc_error.ts";
import {
  defineTool,
  type Outcome,
  type Tool,
  type ToolContext,
  unknownSkill,
} from "./tool.ts";

interface RunArguments {
  skill?: string;
  chain?: string[];
  input?: JsonObject;
}

interface Completed {
  readonly skill: string;
  readonly output: unknown;
}

export const runTool: Tool<ToolContext, Eventually<ToolResult>> = defineTool({
  name: "effector_run",
  description:
    "Use one skill, or a chain in which each output is the next input. A chain is checked whole before it starts. It stops at a skill that gives instructions: follow them, then run the rest.",
  inputSchema: {
    type: "object",
    properties: {
      skill: {
        type: "string",
        description: "The skill's name. Give this or chain",
      },
      chain: {
        type: "array",
        items: { type: "string" },
        maxItems: LIMITS.chainLength,
        description: "Skill names, in order",
      },
      input: {
        type: "object",
        description:
          "The first skill's input, as effector_inspect describes it",
      },
    },
  },
}, run);

function run(
  { skill: single, chain = [], input = {} }: RunArguments,
  context: ToolContext,
): Eventually<ToolResult> {
  if (Boolean(single) === chain.length > 0) {
    return errorResult("Give either skill or chain.");
  }
  const steps: Skill[] = [];
  for (const name of single ? [single] : chain) {
    const skill = context.library.findTool(name);
    if (!skill) return unknownSkill(context.library, name);
    steps.push(skill);
  }
  if (single) {
    return then(context.call(steps[0], input), ({ result }) => result);
  }

  for (const [index, { name, input: wanted }] of steps.entries()) {
    const before: Skill | undefined = steps[index - 1];
    if (
      !before?.output || !wanted || assignability(before.output, wanted) > 0
    ) continue;
    const error =
      `No step ran: ${before.name} produces ${before.output.name}, but ${name} takes ${wanted.name}. effector_compose finds chains that fit.`;
    return errorResult(error, { step: index + 1, skill: name });
  }
  steps.forEach(context.authorize);
  return runFrom(steps, [], input, [], context);
}

/** Runs the first step that is not yet `completed`, and then the others. */
function runFrom(
  steps: readonly Skill[],
  completed: readonly Completed[],
  input: unknown,
  notes: ToolResult["content"],
  context: ToolContext,
): Eventually<ToolResult> {
  const skill = steps[completed.length];
  const step = completed.length + 1;
  context.progress(completed.length, steps.length, `Running ${skill.name}`);
  const outcome = attempt(
    () => context.call(skill, input),
    (error): Outcome => {
      // Once a step has run, its output must not be lost to a protocol error.
      if (
        !(error instanceof Refusal) ||
        (completed.length === 0 && error.data?.direction !== "output")
      ) throw error;
      return { kind: "failure", result: error.toResult() };
    },
  );

  return then(outcome, (outcome) => {
    const { result } = outcome;
    if (outcome.kind === "output") {
      const allNotes = [...notes, ...result.content.slice(1)];
      if (step < steps.length) {
        return runFrom(
          steps,
          [...completed, { skill: skill.name, output: outcome.output }],
          outcome.output,
          allNotes,
          context,
        );
      }
      context.progress(step, steps.length, "Done");
      return { ...result, content: [result.content[0], ...allNotes] };
    }
    if (outcome.kind === "failure") {
      const error = `Step ${step} (${skill.name}) failed. ${
        result.content[0].text
      }`;
      return {
        ...result,
        ...errorResult(error, {
          step,
          skill: skill.name,
          completed: withinLimit(completed),
        }),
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
    return {
      content: [...result.content, ...notes, text(JSON.stringify(handOver))],
    };
  });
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
