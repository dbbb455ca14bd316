import { callSkill } from "../../run/call_skill.ts";
import type { CallContext } from "../../run/context.ts";
import { isError } from "../../skills/diagnostic.ts";
import { type Answer, mapAnswer, resultOf } from "../../util/answer.ts";
import { isObject, isString, type JsonObject } from "../../util/json.ts";
import { quote } from "../../util/text.ts";
import { checkSteps } from "../../workflows/check_steps.ts";
import { endingOf } from "../../workflows/endings.ts";
import { decodeResume, type Frame } from "../../workflows/resume.ts";
import type { Stop } from "../../workflows/run.ts";
import { resumeSkill, runSteps } from "../../workflows/run_steps.ts";
import {
  callsIn,
  type CallStep,
  faultOf,
  type Plan,
  type Problem,
} from "../../workflows/steps.ts";
import { SCRIPTS_OFF } from "../../workflows/steps_check.ts";
import { RUN_WITH_INPUTS } from "./definitions.ts";
import { errorResult, type ToolResult } from "./result.ts";
import { defineTool, type Tool, type ToolReply, unknownSkill } from "./tool.ts";

interface RunArguments {
  skill?: string;
  chain?: string[];
  steps?: JsonObject[];
  resume?: string;
  input?: JsonObject;
  inputs?: string[];
}

const MAX_PROBLEMS = 20;
const tool = defineTool(RUN_WITH_INPUTS, run);

export const runTool: Tool<CallContext, Answer<ToolReply>> = {
  ...tool,
  run(args, context) {
    // A suggestion of effector_compose has its steps, and a picture of them as `chain`.
    const isSuggestion = isObject(args) && args.steps && isString(args.chain);
    return tool.run(isSuggestion ? { ...args, chain: [] } : args, context);
  },
};

function run(
  { skill: name, chain = [], steps = [], resume, input = {}, inputs }:
    RunArguments,
  given: CallContext,
): Answer<ToolReply> {
  if (inputs?.length && !given.scripts) {
    return errorResult(
      "There is no workspace for inputs without --scripts.",
    );
  }
  const context = { ...given, inputs };
  const { library } = context.access;
  if ([name, chain.length, steps.length, resume].filter(Boolean).length !== 1) {
    return errorResult("Give either skill or chain, or else steps or resume.");
  }
  if (resume) return goOn(resume, input, context);
  if (steps.length > 0) return runWritten(steps, input, context);

  const calls: CallStep[] = [];
  for (const written of name ? [name] : chain) {
    const skill = library.findTool(written);
    if (!skill) return unknownSkill(library, written);
    if (name) return callSkill(context, skill, input);
    calls.push({ kind: "call", place: [calls.length], skill: skill.name });
  }
  const names = calls.map(({ skill }) => skill);
  const plan = { steps: calls, written: names.map((skill) => ({ skill })) };
  const misfit = checkSteps(plan, context.access).problems.find((it) =>
    it.misfit
  );
  if (!misfit) {
    return blocked(plan, input, context) ??
      runPlan(plan, input, context, { chain: names });
  }
  const index = Number(misfit.place[0]);
  return errorResult(
    `No step ran: ${misfit.cause}. effector_compose finds chains that fit.`,
    { step: index + 1, skill: names[index] },
  );
}

function goOn(
  text: string,
  result: JsonObject,
  context: CallContext,
): Answer<ToolReply> {
  const { library } = context.access;
  const { root, frames = [] } = decodeResume(text) ?? {};
  if (root === undefined) {
    return errorResult(
      "resume is damaged. Give it exactly as it was returned.",
    );
  }
  if (!isString(root)) return runWritten(root, result, context, frames);
  const skill = library.findTool(root);
  return skill
    ? mapAnswer(resumeSkill(skill, result, context, frames), replyOf)
    : unknownSkill(library, root);
}

/** Steps that a client wrote are read and checked each time, also inside `resume`. */
function runWritten(
  written: readonly unknown[],
  input: JsonObject,
  context: CallContext,
  frames?: readonly Frame[],
): Answer<ToolReply> {
  return async () => {
    const { library } = context.access;
    const { parseSteps } = await import("../../workflows/parse_steps.ts");
    const { plan, problems } = parseSteps(written, library);
    const unknown = problems.find(({ unknown }) => unknown)?.unknown;
    if (unknown !== undefined) return unknownSkill(library, unknown);
    if (!plan) return refusal(problems);

    // Asked before the check, which looks at a skill's files.
    const refused = blocked(plan, input, context);
    if (refused) return resultOf(refused);
    const checked = checkSteps(plan, context.access);
    const errors = checked.problems.filter(isError);
    if (errors.length > 0) return refusal(errors);
    for (const [field, { needed }] of frames ? [] : checked.fields) {
      if (!needed || Object.hasOwn(input, field)) continue;
      return errorResult(
        `No step ran: the steps read the field ${
          quote(field)
        } of the input, which lacks it.`,
      );
    }
    return resultOf(runPlan(plan, input, context, { frames }));
  };
}

function refusal(problems: readonly Problem[]): ToolResult {
  const [{ cause, fix, place }] = problems;
  return errorResult(`No step ran: ${cause}. ${fix}`, {
    step: place.length > 0 ? Number(place[0]) + 1 : undefined,
    problems: problems.slice(0, MAX_PROBLEMS).map(({ place, cause, fix }) => ({
      at: ["steps", ...place].join("."),
      cause,
      fix,
    })),
  });
}

/** The refusal of the first step that this caller may not take, or that is a workflow with an error. */
function blocked(
  plan: Plan,
  input: JsonObject,
  context: CallContext,
): Answer<ToolReply> | undefined {
  const { library, isAllowed } = context.access;
  for (const { skill: name, script } of callsIn(plan.steps)) {
    const skill = library.findTool(name);
    if (skill && (!isAllowed(skill) || (!script && faultOf(skill)))) {
      return callSkill(context, skill, input);
    }
    if (script !== undefined && !context.scripts) {
      return errorResult(`No step ran. ${SCRIPTS_OFF.reason}.`);
    }
  }
}

function runPlan(
  plan: Plan,
  input: JsonObject,
  context: CallContext,
  { frames, chain }: { frames?: readonly Frame[]; chain?: string[] },
): Answer<ToolReply> {
  return mapAnswer(runSteps(plan, input, context, frames), (finished) => {
    const { ending, completed } = finished;
    // Once a step has run, its output must not be lost to a protocol error.
    const isRefusal = ending.refused && ending.at === plan.steps[0] &&
      completed.length === 0;
    return replyOf(
      isRefusal ? ending : endingOf(finished, plan.written, chain),
    );
  });
}

function replyOf(ending: Stop): ToolReply {
  return ending.unusable && "message" in ending
    ? { ...errorResult(ending.message), _meta: ending.details }
    : ending;
}
