/** The engine. It holds no place in the scheduler: only the calls that it makes do. */

import { setTimeout as sleep } from "node:timers/promises";
import { callSkill, checkType, mismatch, useSkill } from "../run/call_skill.ts";
import type { CallContext } from "../run/context.ts";
import type { Ending, WorkflowRun } from "../run/runner.ts";
import type { Skill } from "../skills/skill.ts";
import { parseJsonFields } from "../types/parse_json_fields.ts";
import {
  type Answer,
  catchAnswer,
  mapAnswer,
  resultOf,
} from "../util/answer.ts";
import { isObject, typeOf } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { count } from "../util/text.ts";
import { endingOf } from "./endings.ts";
import { fanOut } from "./fan_out.ts";
import { type Frame, frameAt, sumOf } from "./resume.ts";
import { declaredRetry, parseRetry } from "./retry.ts";
import type { Completed, Finished, StepContext, Stop } from "./run.ts";
import { scriptStep } from "./script_step.ts";
import {
  type CallStep,
  flatten,
  type Plan,
  type Step,
  StepError,
  workflowOf,
} from "./steps.ts";

type Scope = Map<string, unknown>;
type Result = Answer<Stop>;

/**
 * Runs checked steps. With `frames`, it goes on from where they stopped, and
 * `input` is the result of following the instructions. It defers only
 * once something has to be waited for.
 */
export function runSteps(
  plan: Plan,
  input: unknown,
  outer: CallContext,
  frames: readonly Frame[] = [],
): Answer<Finished> {
  const completed: Completed[] = [];
  const notes = new Set<string>();
  const total = plan.steps.length;
  let [index, reports] = [0, 0];
  const run: WorkflowRun = outer.run ?? {
    cost: LIMITS.expressionCost,
    calls: LIMITS.workflowCalls,
    branches: LIMITS.workflowBranches - 1,
    // Progress must rise, and it is not known how many calls a step will make.
    report: (message) =>
      outer.onProgress?.({
        progress: index + 1 - 1 / ++reports,
        total,
        message,
      }),
  };
  const [frame, ...innerFrames] = frames;
  /** The step that waits for the result. Those before it have run already. */
  let waiting: Step | undefined = frame &&
    plan.steps.flatMap(flatten)[frame.at];
  const holdsWaiting = (step: Step): boolean =>
    waiting !== undefined && flatten(step).includes(waiting);

  function sequence(
    steps: readonly Step[],
    given: unknown,
    scope: Scope,
    context: StepContext,
    from = Math.max(0, steps.findIndex(holdsWaiting)),
  ): Result {
    if (from === steps.length) return { status: "ok", output: given };
    if (steps === plan.steps) [index, reports] = [from, 0];
    return mapAnswer(start(steps[from], given, scope, context), (ending) => {
      if (ending.status !== "ok") return ending;
      scope.set("output", ending.output);
      return sequence(steps, ending.output, scope, context, from + 1);
    });
  }

  function start(
    step: Step,
    given: unknown,
    scope: Scope,
    context: StepContext,
  ): Result {
    const ending = guarded(step, () => perform(step, given, scope, context));
    return mapAnswer(ending, (ending) => {
      if (ending.status === "ok" && step.id) scope.set(step.id, ending.output);
      return ending;
    });
  }

  function perform(
    step: Step,
    given: unknown,
    scope: Scope,
    context: StepContext,
  ): Result {
    switch (step.kind) {
      case "call": {
        const { fallback } = step;
        if (fallback && holdsWaiting(fallback)) {
          return start(fallback, given, new Map(scope), context);
        }
        return mapAnswer(attempts(step, given, scope, context), (ending) => {
          if (!fallback || !isFailure(ending) || ending.unusable) return ending;
          notes.add(`${step.skill} failed, so its fallback ran.`);
          return start(fallback, given, new Map(scope), context);
        });
      }
      case "sequence":
        return sequence(step.steps, given, scope, context);
      case "conditional": {
        const test = waiting
          ? holdsWaiting(step.yes)
          : step.predicate.fill(scope, run);
        if (typeof test !== "boolean") {
          throw new StepError(
            `The predicate gave ${typeOf(test)}, not true or false`,
          );
        }
        const branch = test ? step.yes : step.no;
        if (branch) return start(branch, given, new Map(scope), context);
        admit(context);
        return { status: "ok", output: given };
      }
      case "parallel": {
        const before = new Map(scope);
        return fanOut(step.steps, context, (branch, context) => {
          const own = new Map(before);
          return mapAnswer(start(branch, given, own, context), (ending) => {
            for (const [id, value] of own) scope.getOrInsert(id, value);
            return ending;
          });
        });
      }
      case "each": {
        const items = step.list.fill(scope, run);
        if (!Array.isArray(items)) {
          throw new StepError(`each was given ${typeOf(items)}, not a list`);
        }
        if (items.length > LIMITS.workflowItems) {
          throw new StepError(
            `each passes the limit of ${count(LIMITS.workflowItems, "item")}`,
          );
        }
        if (items.length === 0) admit(context);
        return fanOut(items, context, (value, context, item) =>
          mapAnswer(
            start(step.step, value, new Map(scope).set("item", value), context),
            (ending) =>
              ending.status === "ok" ? ending : {
                item,
                ...ending,
                at: ending.at === step.step
                  ? { ...ending.at, id: step.id }
                  : ending.at,
              },
          ));
      }
    }
  }

  function attempts(
    step: CallStep,
    given: unknown,
    scope: Scope,
    context: StepContext,
  ): Result {
    return guarded(step, () => {
      const skill = context.access.library.findTool(step.skill);
      if (!skill) throw new StepError("The skill is no longer served");
      const settle = (ending: Stop, input?: unknown): Stop => {
        const { id } = step;
        const { warning } = ending;
        if (ending.status === "ok") {
          if (warning) notes.add(`Warning from ${skill.name}: ${warning}`);
          for (const note of ending.notes ?? []) notes.add(note);
          completed.push({ skill: skill.name, id, output: ending.output });
          return { status: "ok", output: ending.output };
        }
        if (ending.status !== "instructions") return { ...ending, at: step };
        const { frames = [], ...inner } = ending.pause ??
          { skill: skill.name, input };
        const pause = {
          ...inner,
          frames: [frameAt(plan, step, scope), ...frames],
        };
        const about = ending.about + (warning ? `\nWarning: ${warning}` : "");
        return { ...ending, about, at: step, pause };
      };
      if (step === waiting) {
        waiting = undefined;
        return mapAnswer(
          resumeSkill(skill, input, context, innerFrames),
          settle,
        );
      }

      const params = step.params ? filled(step.params.fill(scope, run)) : given;
      const retry = step.retry ?? parseRetry(declaredRetry(skill));
      const attempt = (number: number): Result => {
        admit(context);
        run.report(`Running ${skill.name}`);
        const outcome = step.script === undefined
          ? callSkill(context, skill, params)
          : scriptStep(context, skill, step.script, params);
        return mapAnswer<Ending, Stop>(outcome, (ending) => {
          const isFinal = !retry || number >= retry.attempts ||
            !isFailure(ending) || ending.refused;
          if (isFinal) return settle(ending, params);
          return async () => {
            const { signal } = context;
            await sleep(retry.wait(number), undefined, { signal }).catch(
              () => {},
            );
            return resultOf(attempt(number + 1));
          };
        });
      };
      return attempt(1);
    });
  }

  const scope: Scope = new Map(
    frame
      ? Object.entries({ output: {}, ...frame.values })
      : ["input", "output", plan.source ?? "input"].map((
        name,
      ) => [name, input]),
  );
  const ending: Result = !frame || canResume(plan, frame, waiting)
    ? sequence(plan.steps, scope.get("output"), scope, { ...outer, run })
    : STALE;
  return mapAnswer(ending, (ending) => {
    if (ending.status === "ok" && !outer.run) {
      outer.onProgress?.({ progress: total, total, message: "Done" });
    }
    return { ending, step: index + 1, completed, notes: [...notes] };
  });
}

const STALE: Stop = {
  status: "invalid",
  message:
    "resume does not fit the workflow, which may have changed since. Start it again.",
  unusable: true,
};

/** Nothing inside `parallel` or `each` can wait, and neither can a script. */
function canResume(plan: Plan, frame: Frame, waiting?: Step): boolean {
  return frame.sum === sumOf(plan) && waiting?.kind === "call" &&
    waiting.script === undefined &&
    !plan.steps.flatMap(flatten).some((step) =>
      (step.kind === "parallel" || step.kind === "each") &&
      flatten(step).includes(waiting)
    );
}

/**
 * Runs a served workflow. If any step has network, all work in one isolated folder,
 * since the workflow's author could otherwise name the user's files for that step.
 */
export function runWorkflow(
  skill: Skill,
  plan: Plan,
  input: unknown,
  context: CallContext,
  frames?: readonly Frame[],
): Result {
  const run = (context: CallContext): Result =>
    mapAnswer(
      runSteps(plan, input, context, frames),
      (finished) => endingOf(finished, skill.name),
    );
  const { scripts, access } = context;
  const { reaches = [], scripts: scripted = [] } = workflowOf(skill) ?? {};
  const hasNetwork = reaches.some((name) => {
    const step = access.files.library.findSkill(name);
    return step?.permissions?.network &&
      (step.entry || scripted.includes(name));
  });
  if (!scripts || !hasNetwork || context.workflowFolder) return run(context);
  return () =>
    scripts.withInputs(
      skill,
      context,
      async (workflowFolder) =>
        await resultOf(run({ ...context, workflowFolder })),
    );
}

/** Takes the agent's result as a skill's output, or hands it on to the step that waits in a workflow. */
export function resumeSkill(
  skill: Skill,
  result: unknown,
  context: CallContext,
  frames: readonly Frame[],
): Result {
  const checked = (ending: Stop): Stop => {
    const check = ending.status === "ok" &&
      checkType(skill, "output", ending.output);
    return check && mismatch(check) || ending;
  };
  const plan = workflowOf(skill)?.plan;
  if (Boolean(plan) !== frames.length > 0) return STALE;
  if (plan) {
    return useSkill(
      context,
      { kind: "call" },
      skill,
      (context) =>
        mapAnswer(runWorkflow(skill, plan, result, context, frames), checked),
    );
  }
  const output = isObject(result)
    ? parseJsonFields(result, skill.output?.shape)
    : result;
  const ending = checked({ status: "ok", output });
  return ending.status === "ok" ? ending : { ...ending, unusable: true };
}

/** Whether a retry or a fallback may follow. Neither does a refused permission or a cancellation. */
function isFailure({ status }: Stop): boolean {
  return status === "failed" || status === "timeout" || status === "invalid";
}

class Cancelled extends StepError {}

/**
 * Lets one more step start. One that holds others counts only if none of them runs.
 *
 * @throws {StepError}
 */
function admit({ run, signal }: StepContext): void {
  if (signal?.aborted) throw new Cancelled("The run was cancelled");
  if (--run.calls >= 0) return;
  throw new StepError(
    `The run passes the limit of ${count(LIMITS.workflowCalls, "step")} in all`,
  );
}

function guarded(at: Step, work: () => Result): Result {
  const ending = catchAnswer<Stop>(work, (error) => {
    if (!(error instanceof StepError)) throw error;
    const status = error instanceof Cancelled ? "cancelled" : "failed";
    return { status, message: error.message };
  });
  return mapAnswer(
    ending,
    (ending) => ending.status === "ok" ? ending : { at, ...ending },
  );
}

function filled(params: unknown): unknown {
  if (JSON.stringify(params).length <= LIMITS.messageBytes) return params;
  throw new StepError(
    `The params pass the limit of ${formatBytes(LIMITS.messageBytes)}`,
  );
}
