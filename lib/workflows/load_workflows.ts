/** The last stage of a load: it checks each workflow, and leaves out those with an error. */

import { join } from "node:path";
import { createLibrary, typesOf } from "../skills/create_library.ts";
import {
  type Diagnostic,
  isError,
  type Report,
  reportTo,
} from "../skills/diagnostic.ts";
import { readText } from "../skills/format/read_text.ts";
import { parseYaml, yamlLines } from "../skills/format/yaml.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { createCatalog } from "../types/catalog.ts";
import { asObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { createPace } from "../util/pace.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { checkSteps } from "./check_steps.ts";
import { inferInterface } from "./infer_interface.ts";
import { parseSteps } from "./parse_steps.ts";
import {
  callsIn,
  type Place,
  type Plan,
  type Problem,
  type Workflow,
} from "./steps.ts";

const LABELS = ["name", "description", "version"];

interface Draft {
  readonly plan: Plan;
  report(problem: Problem): void;
}

export async function loadWorkflows(library: Library): Promise<Library> {
  const pace = createPace();
  const diagnostics = [...library.diagnostics];
  /** Each workflow as it is served, or `undefined` if it is not. */
  const done = new Map<Skill, Skill & { workflow: Workflow } | undefined>();
  const served = (skill?: Skill): Skill | undefined =>
    skill?.pipeline ? done.get(skill) : skill;

  async function load(skill: Skill, callers: readonly Skill[]): Promise<void> {
    await pace();
    const draft = readDraft(skill, library, diagnostics);
    if (!draft) return void done.set(skill, undefined);
    const { plan, report } = draft;
    const problems: Problem[] = [];
    const [reaches, calls, scripts] = [0, 1, 2].map(() => new Set<string>());
    let depth = 1;

    for (const { skill: name, script, place } of callsIn(plan.steps)) {
      const reject = (cause: string, fix: string): void =>
        void problems.push({ severity: "error", place, cause, fix });
      (script === undefined ? calls : scripts).add(name);
      // Running a script from its own folder is not calling itself.
      if (script !== undefined && name === skill.name) continue;
      reaches.add(name);
      const step = library.findTool(name);
      if (!step?.pipeline) continue;
      const path = [...callers, skill];
      if (path.includes(step)) {
        const circle = [...path.slice(path.indexOf(step)), step];
        reject(
          `The workflow calls itself: ${
            circle.map(({ name }) => name).join(" → ")
          }`,
          "Break the cycle.",
        );
        continue;
      }
      if (!done.has(step)) await load(step, path);
      const inner = done.get(step)?.workflow;
      if (!inner) {
        reject(
          `The workflow ${quote(name)} is not served`,
          "Correct it first.",
        );
      } else if (inner.depth >= LIMITS.workflowNesting) {
        reject(
          `Workflows pass the limit of ${LIMITS.workflowNesting} levels of nesting`,
          "Call fewer of them inside one another.",
        );
      } else {
        depth = Math.max(depth, inner.depth + 1);
        inner.reaches.forEach((name) => reaches.add(name));
        inner.calls.forEach((name) => calls.add(name));
        inner.scripts.forEach((name) => scripts.add(name));
      }
    }

    const findTool = (name: string): Skill | undefined =>
      name === skill.name ? skill : served(library.findTool(name));
    const files = { library, isVisible: () => true };
    const checked = checkSteps(plan, { library: { findTool }, files }, skill);
    problems.push(...checked.problems);
    const inferred = inferInterface(skill, checked);
    if (!inferred) {
      problems.push({
        severity: "error",
        place: [],
        cause: "The interface is too large to be inferred",
        fix: "Declare it under [effector.interface].",
      });
    }
    problems.forEach(report);
    if (problems.some(isError)) return void done.set(skill, undefined);
    done.set(skill, {
      ...skill,
      ...inferred,
      workflow: {
        plan,
        depth,
        reaches: [...reaches],
        calls: [...calls],
        scripts: [...scripts],
      },
    });
  }

  for (const skill of library.skills) {
    if (skill.pipeline && !done.has(skill)) await load(skill, []);
  }
  const kept = library.skills.flatMap((skill) => served(skill) ?? []);
  const catalog = createCatalog(kept.flatMap(({ contract }) => contract ?? []));
  const skills: Skill[] = [];
  for (const skill of kept) {
    await pace();
    const { contract } = skill;
    skills.push(contract ? { ...skill, ...typesOf(contract, catalog) } : skill);
  }
  const unserved = new Set(library.unserved);
  for (const [{ location: { realDocument } }, loaded] of done) {
    if (!loaded && realDocument) unserved.add(realDocument);
  }
  return createLibrary({ skills, catalog, diagnostics, unserved });
}

function readDraft(
  { location, pipeline = "" }: Skill,
  library: Library,
  diagnostics: Diagnostic[],
): Draft | undefined {
  const file = join(location.folder, pipeline);
  const to: Report = reportTo(diagnostics, file);
  const text = readText(file, LIMITS.workflowBytes, to);
  if (text === undefined) return undefined;
  const parsed = parseYaml(text);
  if ("problem" in parsed) {
    return void to.error(
      `The workflow is not valid YAML: ${parsed.problem}`,
      'Correct the line. Inside { } or [ ], an expression needs quotes: "${name}".',
      parsed.line === undefined ? undefined : parsed.line + 1,
    );
  }
  const top = asObject(parsed.value);
  const key = "steps" in top ? "steps" : "pipeline";
  let lines: ReturnType<typeof yamlLines> | undefined;
  const lineAt = (path: Place): number => (lines ??= yamlLines(text))(path);
  for (const other of Object.keys(top).slice(0, 20)) {
    if (other === key || LABELS.includes(other)) continue;
    to.warn(
      `${quote(other)} is not read`,
      "Only the list under steps, or else pipeline, is.",
      lineAt([other]),
    );
  }

  function report(problem: Problem): void {
    const { place, cause, fix, unknown } = problem;
    const hint = unknown === undefined
      ? ""
      : didYouMean(unknown, library.tools.map(({ name }) => name));
    to[problem.severity === "error" ? "error" : "warn"](
      cause,
      fix + hint,
      lineAt([key, ...place]),
    );
  }

  const { plan, problems } = parseSteps(top[key], library);
  problems.forEach(report);
  return plan && { plan, report };
}
