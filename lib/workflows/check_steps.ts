/** Proves the wiring of steps from their types, before any of them runs. */

import { resolveFile } from "../skills/files/resolve_file.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { typesOf } from "../types/keywords.ts";
import type { JsonObject } from "../util/json.ts";
import { quote } from "../util/text.ts";
import { checkLink, checkTemplate } from "./check_values.ts";
import {
  type Flow,
  type KnownValue,
  originOf,
  type StepPosition,
  type Wiring,
} from "./flow.ts";
import {
  inferFields,
  type InputField,
  noteCall,
  noteTemplate,
} from "./infer_input.ts";
import { declaredRetry, parseRetry, RETRY_FORM } from "./retry.ts";
import { clash, follow } from "./shapes.ts";
import {
  type CallStep,
  type Each,
  flatten,
  type Parallel,
  type Plan,
  type Problem,
  type Step,
  type Template,
  templateOf,
} from "./steps.ts";

export interface Checked {
  readonly problems: readonly Problem[];
  /** If no input type is declared, the first step that takes the input as it is. */
  readonly taker?: Skill;
  /** The fields that are read from such an input, beyond those of the taker's type. */
  readonly fields: ReadonlyMap<string, InputField>;
  /** What the run may return. */
  readonly output: Flow;
}

const SCRIPT_PARAMS = {
  properties: { args: { type: "array" }, files: { type: "object" } },
};

export function checkSteps(
  { steps, source = "input" }: Plan,
  { library, files }: Pick<Wiring, "library" | "files">,
  declared: Pick<Skill, "input" | "output"> = {},
): Checked {
  const problems = new Map<string, Problem>();
  const all = steps.flatMap(flatten);
  const tested = new Set(
    all.flatMap((step) => templateOf(step)?.reads ?? [])
      .filter(({ use }) => use === "tested").map(({ path }) => path.join(".")),
  );
  const { input: type } = declared;
  const input: KnownValue = {
    from: "the input",
    origin: [],
    type,
    shape: type?.shape,
  };
  const wiring: Wiring = {
    library,
    files,
    ids: new Set(all.flatMap(({ id }) => id ?? [])),
    input,
    isInputDeclared: type !== undefined,
    uses: { reads: [], bySteps: [], byExpressions: [] },
    isTested: (path) =>
      path.some((_, end) => tested.has(path.slice(0, end + 1).join("."))),
    report: (severity, place, cause, fix, misfit) =>
      problems.set(`${place} ${cause}`, {
        severity,
        place,
        cause,
        fix,
        misfit,
      }),
  };

  const names = new Map<string, Flow>(
    ["input", "output", source].map((name) => [name, [input]]),
  );
  const output = checkSequence(wiring, steps, [input], { names }).map(asResult);
  if (declared.output) {
    // Giving a script's output a type is the very point of some workflows.
    const typed = output.filter(({ type, shape }) => type ?? shape);
    const { place } = steps[steps.length - 1];
    checkLink(
      wiring,
      typed,
      declared.output,
      "the workflow must produce",
      place,
    );
  }
  const fields = inferFields(wiring);
  return {
    problems: [...problems.values()],
    taker: input.skill,
    fields,
    output: output.map((value) =>
      value === input ? { from: input.from } : value
    ),
  };
}

/** Each of the functions below checks a step that is `given` some values, and returns what it yields. */
function checkStep(
  wiring: Wiring,
  step: Step,
  given: Flow,
  at: StepPosition,
): Flow {
  const flow = checkByKind(wiring, step, given, at);
  if (step.id) at.names.set(step.id, flow);
  return flow;
}

function checkByKind(
  wiring: Wiring,
  step: Step,
  given: Flow,
  at: StepPosition,
): Flow {
  const branch = (step: Step): Flow =>
    checkStep(wiring, step, given, {
      ...at,
      names: new Map(at.names),
      maybe: true,
    });
  switch (step.kind) {
    case "call": {
      const own = checkCall(wiring, step, given, at);
      if (!step.fallback) return own;
      const others = branch(step.fallback);
      const wanted = own[0]?.type;
      if (!wanted) return [...own, ...others];
      const to = `as a fallback for ${step.skill} it must produce`;
      checkLink(wiring, others, wanted, to, step.fallback.place);
      // A value that fits a type is known as that type from here on.
      return own;
    }
    case "sequence":
      return checkSequence(wiring, step.steps, given, at);
    case "parallel":
      return checkParallel(wiring, step, given, at);
    case "each":
      return checkEach(wiring, step, at);
    case "conditional":
      expectType(wiring, step.predicate, "boolean", at);
      return [
        ...new Set([...branch(step.yes), ...step.no ? branch(step.no) : given]),
      ];
  }
}

function checkSequence(
  wiring: Wiring,
  steps: readonly Step[],
  given: Flow,
  at: StepPosition,
): Flow {
  for (const step of steps) {
    at.names.set("output", given = checkStep(wiring, step, given, at));
  }
  return given;
}

function checkParallel(
  wiring: Wiring,
  { steps }: Parallel,
  given: Flow,
  at: StepPosition,
): Flow {
  const before = new Map(at.names);
  const prefixItems = steps.map((step) => {
    const names = new Map(before);
    const flow = checkStep(wiring, step, given, {
      ...at,
      names,
      within: "parallel",
    });
    for (const [id, flow] of names) at.names.getOrInsert(id, flow);
    return onlyShape(flow);
  });
  const shape = { type: "array", prefixItems, items: false };
  return [{ from: "parallel", shape }];
}

function checkEach(
  wiring: Wiring,
  { list, step }: Each,
  at: StepPosition,
): Flow {
  const origin = originOf(list.path, at);
  const item = [{
    from: "each item",
    shape: follow(expectType(wiring, list, "array", at), [null]).shape,
    origin: origin && [...origin, null],
  }];
  const names = new Map(at.names).set("item", item);
  const flow = checkStep(wiring, step, item, { ...at, names, within: "each" });
  return [{ from: "each", shape: { type: "array", items: onlyShape(flow) } }];
}

function checkCall(
  wiring: Wiring,
  step: CallStep,
  given: Flow,
  at: StepPosition,
): Flow {
  const { library, files, report } = wiring;
  const { place, script, params } = step;
  const skill = library.findTool(step.skill);
  if (!skill) return [];
  const flow = params ? checkTemplate(wiring, params, at) : given;
  if (script !== undefined) {
    if (skill.location.isSingleFile || !resolveFile(files, skill, script)) {
      const cause = `${skill.name} has no file ${quote(script)}`;
      const fix = "Give the path inside the skill's folder.";
      report("error", [...place, "script"], cause, fix);
    }
    if (params) noteTemplate(wiring, params, SCRIPT_PARAMS, at);
    const cause = clash(flow[0].shape ?? {}, SCRIPT_PARAMS);
    const fix = "Write args as a list, and files as a map.";
    if (cause) report("error", place, cause, fix);
    return [{ from: script }];
  }

  if (at.within && givesInstructions(library, skill)) {
    const cause =
      `${skill.name} gives instructions, which cannot be followed inside ${at.within}`;
    report("error", place, cause, "Make it a step of its own.");
  }
  const retry = declaredRetry(skill);
  if (retry !== undefined && !step.retry && !parseRetry(retry)) {
    const cause = `The retry in ${skill.name}'s manifest cannot be read`;
    report("warning", place, cause, RETRY_FORM);
  }
  noteCall(wiring, skill, flow, params, at);
  checkLink(
    wiring,
    flow,
    skill.input,
    `${skill.name} takes`,
    params?.place ?? place,
  );
  const { output: type } = skill;
  return [{ from: skill.name, skill, type, shape: type?.shape }];
}

/** Checks that an expression gives a value of one JSON type, and returns its shape. */
function expectType(
  wiring: Wiring,
  template: Template,
  type: string,
  at: StepPosition,
): JsonObject {
  const { place } = template;
  const flow = checkTemplate(wiring, template, at);
  for (const { shape = {} } of flow) {
    const cause = clash(shape, { type }, `${place.at(-1)}`);
    if (cause) wiring.report("error", place, cause, "Correct the expression.");
  }
  noteTemplate(wiring, template, { type }, at);
  return onlyShape(flow);
}

function onlyShape(flow: Flow): JsonObject {
  return flow.length === 1 && flow[0].shape || {};
}

/** A workflow returns an object, so a list becomes its `items`. */
function asResult(value: KnownValue): KnownValue {
  const { from, shape } = value;
  if (!shape || typesOf(shape)?.join() !== "array") return value;
  const properties = { items: shape };
  return { from, shape: { type: "object", properties, required: ["items"] } };
}

/** Whether a call of the skill can end in instructions, whatever the server may run. */
function givesInstructions(
  library: Pick<Library, "findTool">,
  { entry, workflow }: Skill,
): boolean {
  return workflow
    ? workflow.calls.some((name) => {
      const step = library.findTool(name);
      return !step?.entry && !step?.workflow;
    })
    : entry === undefined;
}
