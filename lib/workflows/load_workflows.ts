/** The last stage of a load: it checks each workflow. One with an error is served, but refuses to run. */

import { join } from "node:path";
import {
  type Diagnostic,
  diskReason,
  isError,
  type Report,
  reportTo,
} from "../skills/diagnostic.ts";
import { readText, type SyntaxFault } from "../skills/format/text.ts";
import {
  parseYaml,
  withPlainLayout,
  yamlLines,
} from "../skills/format/yaml.ts";
import { createLibrary, resolveContract } from "../skills/library.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { createCatalog } from "../types/catalog.ts";
import { asObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { pace } from "../util/pace.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { checkSteps } from "./check_steps.ts";
import { inferInterface } from "./infer_interface.ts";
import { parseSteps } from "./parse_steps.ts";
import {
  type BrokenWorkflow,
  callsIn,
  faultOf,
  type KeyPath,
  type Plan,
  type Problem,
  type Workflow,
  workflowOf,
} from "./steps.ts";
import { wordsAsTyped } from "./words_as_typed.ts";

const LABELS = ["name", "description", "version"];

interface Draft {
  readonly plan: Plan;
  report(problem: Problem): void;
}

export async function loadWorkflows(library: Library): Promise<Library> {
  const diagnostics = [...library.diagnostics];
  /** Each workflow as it is served. */
  const done = new Map<Skill, Skill>();
  /** A step whose own error has been reported draws no more of them. */
  const sound = (skill?: Skill): Skill | undefined => {
    const loaded = skill?.pipeline ? done.get(skill) : skill;
    return loaded && !faultOf(loaded) ? loaded : undefined;
  };

  async function load(skill: Skill, callers: readonly Skill[]): Promise<void> {
    await pace();
    const file = join(skill.location.folder, skill.pipeline ?? "");
    const found: Diagnostic[] = [];
    const to = reportTo(found, file);
    const loaded = isFile(file, to)
      ? await check(skill, readDraft(file, library, to), callers, found)
      : skill;
    diagnostics.push(...found);
    done.set(skill, loaded);
  }

  /** `found` holds what has been reported of the workflow's file. */
  async function check(
    skill: Skill,
    draft: Draft | undefined,
    callers: readonly Skill[],
    found: readonly Diagnostic[],
  ): Promise<Skill> {
    if (!draft) return broken(skill, found, []);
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
        circle.forEach(({ name }) => reaches.add(name));
        reject(
          `The workflow calls itself: ${
            circle.map(({ name }) => name).join(" → ")
          }`,
          "Break the cycle.",
        );
        continue;
      }
      if (!done.has(step)) await load(step, path);
      const loaded = sound(step);
      const inner = loaded && workflowOf(loaded);
      if (!loaded) {
        reject(`The workflow ${quote(name)} has an error`, "Correct it first.");
      }
      if (!inner) continue;
      if (inner.depth >= LIMITS.workflowNesting) {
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
      name === skill.name ? skill : sound(library.findTool(name));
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
    if (problems.some(isError)) return broken(skill, found, [...reaches]);
    const workflow: Workflow = {
      plan,
      depth,
      reaches: [...reaches],
      calls: [...calls],
      scripts: [...scripts],
    };
    return { ...skill, ...inferred, workflow };
  }

  for (const skill of library.skills) {
    if (skill.pipeline && !done.has(skill)) await load(skill, []);
  }
  const kept = library.skills.map((skill) => done.get(skill) ?? skill);
  const catalog = createCatalog(kept.flatMap(({ contract }) => contract ?? []));
  const skills: Skill[] = [];
  for (const skill of kept) {
    await pace();
    const { contract } = skill;
    skills.push(
      contract ? { ...skill, ...resolveContract(contract, catalog) } : skill,
    );
  }
  const { unserved } = library;
  return createLibrary({ skills, catalog, diagnostics, unserved });
}

/** A caller is told the first error without its fix, which may name any skill. */
function broken(
  skill: Skill,
  found: readonly Diagnostic[],
  reaches: readonly string[],
): Skill {
  const [{ line, cause }] = found.filter(isError);
  const fault = `${skill.pipeline}${line ? `:${line}` : ""}: ${cause}`;
  const workflow: BrokenWorkflow = { fault, reaches, calls: [] };
  return { ...skill, workflow };
}

/** This is asked first, because opening a pipe would wait for ever. */
function isFile(file: string, to: Report): boolean {
  let reason = "it is not a file";
  try {
    if (Deno.statSync(file).isFile) return true;
  } catch (error) {
    reason = diskReason(error);
  }
  to.error(
    `The steps cannot be read, so the skill is served as instructions: ${reason}`,
    "Save them there, or correct entry in effector.toml.",
  );
  return false;
}

function readDraft(
  file: string,
  library: Library,
  to: Report,
): Draft | undefined {
  const saved = readText(file, LIMITS.workflowBytes, to);
  if (saved === undefined) return undefined;
  const text = withPlainLayout(saved);
  const notYaml = (
    { problem, fix, line }: SyntaxFault,
  ): undefined =>
    void to.error(
      `The workflow is not valid YAML: ${problem}`,
      `${fix} Inside { } or [ ], an expression needs quotes: "\${name}".`,
      line,
    );
  const parsed = parseYaml(text);
  if ("problem" in parsed) return notYaml(parsed);
  const top = asObject(parsed.value);
  const key = "steps" in top ? "steps" : "pipeline";
  let lines: ReturnType<typeof yamlLines> | undefined;
  const lineAt = (path: KeyPath): number => (lines ??= yamlLines(text))(path);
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

  const typed = parseYaml(text, { asTyped: true });
  if ("problem" in typed) return notYaml(typed);
  const { plan, problems } = parseSteps(
    wordsAsTyped(top[key], asObject(typed.value)[key]),
    library,
  );
  problems.forEach(report);
  return plan && { plan, report };
}
