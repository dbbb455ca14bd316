import { resolve } from "node:path";
import { fixOf } from "../../run/missing/lack.ts";
import { isDenoSkill, RunError } from "../../run/runner.ts";
import { unloadableImports } from "../../run/typescript/unloadable_imports.ts";
import { whyUnconfinable } from "../../run/typescript/why_unconfinable.ts";
import { type Diagnostic, isError } from "../../skills/diagnostic.ts";
import { positionsIn } from "../../skills/load/parse.ts";
import { type Library, mainFile, type Skill } from "../../skills/skill.ts";
import { isSpecName, specBreaches } from "../../skills/specification.ts";
import { publish } from "../../transport/skills_extension.ts";
import { compileSchema } from "../../types/compile_schema.ts";
import { SchemaError } from "../../types/shape.ts";
import { compareText, count, printable, quote } from "../../util/text.ts";
import type { Arguments } from "../arguments.ts";
import { openCore, skillNamed } from "../open_core.ts";
import { paint, placeOf, print, printJson } from "../output/terminal.ts";
import { readinessOf } from "../readiness.ts";

export async function run(args: Arguments): Promise<number> {
  const core = await openCore(args);
  const { library, settings } = core;
  const diagnostics = [...library.diagnostics];
  for (const skill of library.skills) {
    diagnostics.push(...await examine(library, skill));
  }
  // With scripts on, the question is also whether they could run here.
  for (
    const { name, missing } of settings.scripts
      ? await readinessOf(core, library.skills)
      : []
  ) {
    const file = mainFile(skillNamed(library, name).location);
    for (const lack of missing) {
      diagnostics.push({
        severity: "warning",
        file,
        cause: lack.what,
        fix: fixOf(lack),
      });
    }
  }
  if (library.skills.length === 0 && diagnostics.length === 0) {
    diagnostics.push({
      severity: "warning",
      file: resolve(settings.folders[0] ?? settings.config),
      cause: "No skills were found",
      fix: "Start one with `effector-serve init`.",
    });
  }
  diagnostics.sort((a, b) =>
    compareText(a.file, b.file) || (a.line ?? 0) - (b.line ?? 0)
  );

  const errors = diagnostics.filter(isError).length;
  const warnings = diagnostics.length - errors;
  if (args.has("json")) {
    printJson({ skills: library.skills.length, errors, warnings, diagnostics });
  } else {
    const totals = [
      count(library.skills.length, "skill"),
      count(errors, "error"),
      count(warnings, "warning"),
    ];
    print([...diagnostics.map(format), totals.join(", ")].join("\n\n"));
  }
  return errors > 0 || (warnings > 0 && args.has("strict")) ? 1 : 0;
}

function format(diagnostic: Diagnostic): string {
  const { severity, cause, fix } = diagnostic;
  return `${placeOf(diagnostic)}: ${
    paint(isError(diagnostic) ? "red" : "yellow", severity)
  }: ${printable(cause)}.\n  ${printable(fix)}`;
}

/** The checks that are too slow, or too fussy, for every start. */
async function examine(library: Library, skill: Skill): Promise<Diagnostic[]> {
  const found: Diagnostic[] = [];
  const positionOf = positionsIn(skill.location);
  const add = (
    severity: Diagnostic["severity"],
    path: string[],
    cause: string,
    fix: string,
  ): void => {
    found.push({ severity, ...positionOf(path), cause, fix });
  };
  for (const { key, cause, fix } of specBreaches(skill)) {
    add("warning", [key], cause, fix);
  }

  const { types = [], input, output } = skill.contract ?? {};
  const inline = Object.entries({
    "input-schema": input?.schema,
    "output-schema": output?.schema,
  });
  for (
    const [table, schemas] of [["types", types], ["interface", inline]] as const
  ) {
    for (const [name, schema] of schemas) {
      const problem = schema && failureOf(() => compileSchema(schema, false));
      if (problem) {
        add(
          "error",
          [table, name],
          `No value can pass the schema ${quote(name)}: ${problem}`,
          "Write its patterns without look-around, back-references or very large counts.",
        );
      }
    }
  }

  if (isDenoSkill(skill)) found.push(...unloadableImports(skill));
  const escape = isDenoSkill(skill) && whyUnconfinable(library, skill);
  if (escape) {
    add(
      "error",
      ["name"],
      "The skill's code cannot be confined, and will not run",
      `${escape[0].toUpperCase()}${escape.slice(1)}.`,
    );
  }

  const published = skill.forModel &&
    await publish({ library, isVisible: ({ forModel }) => forModel }, skill);
  if (published && "excluded" in published) {
    const fix = isSpecName(skill.name)
      ? "Serve fewer or smaller files with it."
      : "Rename it.";
    add(
      "warning",
      ["name"],
      `The skill is a tool, but the MCP Skills extension leaves it out: ${
        published.excluded.replace(/\.$/, "")
      }`,
      fix,
    );
  }
  return found;
}

function failureOf(action: () => unknown): string | undefined {
  try {
    action();
  } catch (error) {
    if (error instanceof SchemaError || error instanceof RunError) {
      return error.message;
    }
    throw error;
  }
}
