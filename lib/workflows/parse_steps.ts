import type { SkillDirectory } from "../skills/skill.ts";
import { asList, isObject, isString, type JsonObject } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { didYouMean } from "../util/spelling.ts";
import { count, quote } from "../util/text.ts";
import { isBuiltIn } from "./expression.ts";
import { parseRetry, RETRY_FORM } from "./retry.ts";
import {
  type CallStep,
  type KeyPath,
  type Plan,
  type Problem,
  type Step,
  StepError,
  type Template,
} from "./steps.ts";
import { compileTemplate } from "./template.ts";

const VARIABLES = ["input", "output", "item"];
const SCRIPT_KEYS = ["args", "stdin", "files"];
/** The key that says what a step is, and the keys that may stand beside it. */
const KINDS = new Map([
  ["script", ["skill", "effector", "retry", "fallback", ...SCRIPT_KEYS]],
  ["skill", ["params", "retry", "fallback"]],
  ["effector", ["params", "retry", "fallback"]],
  ["parallel", []],
  ["conditional", []],
  ["steps", []],
]);
/** These say nothing to the run. A suggestion of `effector_compose` has them. */
const LABELS = ["name", "description", "version", "input", "output", "allowed"];

/** Reads a list of steps. There is a plan only if nothing is wrong with its form. */
export function parseSteps(
  written: unknown,
  library: SkillDirectory,
): { plan?: Plan; problems: Problem[] } {
  const problems: Problem[] = [];
  const names = new Set(VARIABLES);
  let [steps, expressions] = [0, 0];

  function reject(place: KeyPath, cause: string, fix: string): undefined {
    problems.push({ severity: "error", place, cause, fix });
  }

  function template(source: unknown, place: KeyPath): Template {
    return compileTemplate(source, place, {
      isVariable: (name) => names.has(name),
      onExpression() {
        if (++expressions <= LIMITS.expressions) return;
        throw new StepError(
          `The steps pass the limit of ${
            count(LIMITS.expressions, "expression")
          }`,
        );
      },
      reject: (place, cause) =>
        reject(place, cause, "Correct the expression, which is CEL."),
    });
  }

  /** Where text could only be an expression, its `${}` may be left out. */
  function expression(source: unknown, place: KeyPath): Template {
    const isBare = isString(source) && !source.trim().startsWith("${");
    return template(isBare ? `\${${source}}` : source, place);
  }

  function nameOf(value: unknown, place: KeyPath): string | undefined {
    if (value === undefined) return undefined;
    if (!isString(value) || !/^[a-z][\w-]{0,63}$/i.test(value)) {
      return reject(
        place,
        "An id must be one word",
        "Use up to 64 letters, digits and _, with a letter first.",
      );
    }
    if (names.has(value) || isBuiltIn(value)) {
      return reject(place, `The id ${quote(value)} is taken`, "Rename it.");
    }
    names.add(value);
    return value;
  }

  function hasOnly(map: JsonObject, keys: string[], place: KeyPath): void {
    for (const key of Object.keys(map).slice(0, 20)) {
      if (keys.includes(key)) continue;
      reject(
        [...place, key],
        `${quote(key)} has no meaning here`,
        `The keys are ${
          keys.filter((key) => !LABELS.includes(key)).join(", ")
        }.${didYouMean(key, keys)}`,
      );
    }
  }

  function list(
    value: unknown,
    place: KeyPath,
    depth: number,
    from = 0,
  ): Step[] {
    if (Array.isArray(value) && value.length > from) {
      return value.flatMap((item, index) =>
        index >= from && step(item, [...place, index], depth) || []
      );
    }
    reject(place, "There are no steps", "Write a list, as in - skill: NAME.");
    return [];
  }

  function step(
    value: unknown,
    place: KeyPath,
    depth: number,
    inherited?: Template,
  ): Step | undefined {
    if (++steps > LIMITS.workflowSteps || depth > LIMITS.workflowNesting) {
      if (steps > LIMITS.workflowSteps + 1) return undefined;
      const limit = depth > LIMITS.workflowNesting
        ? `${LIMITS.workflowNesting} levels of nesting`
        : `${LIMITS.workflowSteps} steps`;
      return reject(
        place,
        `The steps pass the limit of ${limit}`,
        "Move some to a workflow of their own.",
      );
    }
    if (Array.isArray(value)) {
      return { kind: "sequence", place, steps: list(value, place, depth + 1) };
    }
    const key = isObject(value) && KINDS.keys().find((key) => key in value);
    if (!key) {
      return reject(
        place,
        "A step needs skill, parallel, conditional or steps",
        "Write it like - skill: NAME.",
      );
    }
    const labels = LABELS.filter((label) => typeof value[label] !== "object");
    hasOnly(value, ["id", key, ...KINDS.get(key)!, "each", ...labels], place);
    const each = "each" in value && expression(value.each, [...place, "each"]);
    const inner = key === "conditional"
      ? conditional(value[key], place, depth + 1)
      : key === "parallel" || key === "steps"
      ? {
        kind: key === "steps" ? "sequence" as const : "parallel" as const,
        place,
        steps: list(value[key], [...place, key], depth + 1),
      }
      : call(value, place, depth + 1, each ? undefined : inherited);
    const id = nameOf(value.id, [...place, "id"]);
    return inner &&
      (each
        ? { kind: "each", place, id, list: each, step: inner }
        : { ...inner, id });
  }

  function conditional(
    value: unknown,
    place: KeyPath,
    depth: number,
  ): Step | undefined {
    const at = (
      ...keys: string[]
    ): KeyPath => [...place, "conditional", ...keys];
    if (!isObject(value) || !("predicate" in value && "then" in value)) {
      return reject(
        at(),
        "A conditional needs predicate and then",
        "Add what is missing. else is optional.",
      );
    }
    hasOnly(value, ["predicate", "then", "else"], at());
    const predicate = expression(value.predicate, at("predicate"));
    const yes = step(value.then, at("then"), depth);
    const no = "else" in value
      ? step(value.else, at("else"), depth)
      : undefined;
    return yes && { kind: "conditional", place, predicate, yes, no };
  }

  function call(
    value: JsonObject,
    place: KeyPath,
    depth: number,
    inherited?: Template,
  ): CallStep | undefined {
    const { script } = value;
    const name = value.skill ?? value.effector;
    if (!isString(name) || (script !== undefined && !isString(script))) {
      return reject(
        place,
        "A step names its skill, and any script, in plain text",
        "Write it like skill: stats, script: scripts/count.py.",
      );
    }
    const skill = library.findTool(name);
    if (!skill) {
      problems.push({
        severity: "error",
        place: [...place, "skill"],
        cause: `There is no skill ${quote(name)}`,
        fix: "Name a skill that is served as a tool.",
        unknown: name,
      });
    }
    const empty = asList(value.args).indexOf(null);
    if (empty >= 0) {
      reject(
        [...place, "args", empty],
        "an item of args is empty",
        `Put a word that starts with # in quotes, and write "" for an empty one.`,
      );
    }
    const params = script !== undefined
      ? template(
        Object.fromEntries(
          Object.entries(value).filter(([key]) => SCRIPT_KEYS.includes(key)),
        ),
        place,
      )
      : "params" in value
      ? template(value.params, [...place, "params"])
      : inherited;
    const retry = parseRetry(value.retry);
    if ("retry" in value && !retry) {
      reject([...place, "retry"], "retry cannot be read", RETRY_FORM);
    }
    // A fallback replaces the step, so it is given the same input.
    const fallback = "fallback" in value
      ? step(
        value.fallback,
        [...place, "fallback"],
        depth,
        script === undefined ? params : undefined,
      )
      : undefined;
    return skill &&
      {
        kind: "call",
        place,
        skill: skill.name,
        script,
        params,
        retry,
        fallback,
      };
  }

  if (JSON.stringify(written ?? null).length > LIMITS.workflowBytes) {
    reject(
      [],
      `The steps pass the limit of ${formatBytes(LIMITS.workflowBytes)}`,
      "Send the bulk as input.",
    );
    return { problems };
  }
  const first: unknown = Array.isArray(written) ? written[0] : undefined;
  const hasSource = isObject(first) && isString(first.source);
  if (hasSource) hasOnly(first, ["source", ...LABELS], [0]);
  const source = hasSource && !names.has(`${first.source}`)
    ? `${first.source}`
    : undefined;
  if (source) names.add(source);
  const parsed = list(written, [], 1, Number(hasSource));
  return problems.length > 0 ? { problems } : {
    plan: { steps: parsed, source, written: written as unknown[] },
    problems,
  };
}
