import { isWildcard } from "../../types/assignability.ts";
import {
  type Catalog,
  createCatalog,
  definitionsOf,
  fingerprint,
  STANDARD_NAMES,
} from "../../types/catalog.ts";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import { didYouMean } from "../../util/spelling.ts";
import { compareText, quote } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { resolveContract } from "../library.ts";
import type { Permissions } from "../permissions/declaration.ts";
import { mergePermissions } from "../permissions/merge_permissions.ts";
import { misspellings } from "../permissions/misspellings.ts";
import {
  type Contract,
  mainFile,
  type ParsedSkill,
  type Skill,
  type SkillTable,
} from "../skill.ts";
import { type Position, positionsIn } from "./parse.ts";
import type { Names } from "./select.ts";

/** Adds what the operator's tables say, and works out what each type name means. */
export async function enrich(
  selected: ReadonlyMap<ParsedSkill, Names>,
  tables: ReadonlyMap<ParsedSkill, SkillTable>,
  diagnostics: Diagnostic[],
): Promise<{ skills: Skill[]; catalog: Catalog }> {
  const contracts = new Map<ParsedSkill, Contract>();
  for (const skill of selected.keys()) {
    const contract = contractOf(skill, tables.get(skill), diagnostics);
    if (!contract) continue;
    contracts.set(skill, contract);
    // Making the catalog cannot pause, so its slow part is done here, where the
    // results are remembered.
    for (const [, schema] of definitionsOf(contract)) fingerprint(schema);
    await pace();
  }
  const catalog = createCatalog([...contracts.values()]);

  // Equal declarations become one object, so that a request has to check each
  // of them only once.
  const declarations = new Map<string, Permissions>();
  const shared = (permissions?: Permissions): Permissions | undefined =>
    permissions &&
    declarations.getOrInsert(JSON.stringify(permissions), permissions);

  function warnOfMisspellings(
    permissions: Permissions | undefined,
    file: string,
    table?: SkillTable,
  ): void {
    for (const { cause, fix } of permissions ? misspellings(permissions) : []) {
      reportTo(diagnostics, file).warn(cause, fix, table?.line);
    }
  }

  const skills: Skill[] = [];
  for (const [skill, names] of selected) {
    await pace();
    const [table, contract] = [tables.get(skill), contracts.get(skill)];
    warnOfMisspellings(skill.permissions, mainFile(skill.location));
    if (table) warnOfMisspellings(table.permissions, table.file, table);
    if (skill.unknownPermissions && !table?.permissions) {
      const { file, line } = positionsIn(skill.location)(["permissions"]);
      reportTo(diagnostics, file).warn(
        `The skill is blocked, because the permission ${
          quote(skill.unknownPermissions[0])
        } is not understood`,
        "Declare what it needs in an effector.toml, or in its table in the operator's file.",
        line,
      );
    }
    const declared = shared(skill.permissions);
    const permissions = table
      ? shared(mergePermissions(declared, table.permissions))
      : declared;
    const { name, shortName, aliases } = names;
    const { input, output } = resolveContract(contract, catalog);
    // V8 gives each object a shape of its own if new fields follow a spread, so
    // they come first.
    skills.push({
      name,
      shortName,
      aliases,
      table,
      declared,
      input,
      output,
      ...skill,
      permissions,
      contract,
    });
  }
  skills.sort((a, b) => compareText(a.name, b.name));
  await warnAboutTypes(skills, catalog, diagnostics);
  return { skills, catalog };
}

function contractOf(
  { contract }: ParsedSkill,
  table: SkillTable | undefined,
  diagnostics: Diagnostic[],
): Contract | undefined {
  if (!table?.contract) return contract;
  if (!contract) return table.contract;
  if (!contract.input && !contract.output) {
    const types = new Map([
      ...contract.types ?? [],
      ...table.contract.types ?? [],
    ]);
    return { ...table.contract, types };
  }
  reportTo(diagnostics, table.file).warn(
    `The interface in the table for ${
      quote(table.name)
    } is ignored, because the skill has its own`,
    "Remove it from the table.",
    table.line,
  );
  return contract;
}

/**
 * Without these bounds, suggesting names in a library full of unknown types
 * would take quadratic time.
 */
const MAX_SUGGESTIONS = 200;
const MAX_CANDIDATES = 500;

/** Finding a line reads the file, which a reload need not do for an unchanged skill. */
const knownPositions = memoize((_: Contract) => new Map<string, Position>());

const STANDARD = new Set(STANDARD_NAMES);

/** Most skills use only standard types, and then there is nothing to warn of. */
function usesOnlyStandardTypes(
  { types, input, output, context }: Contract,
): boolean {
  return !types && !output?.supertypes &&
    (!input || STANDARD.has(input.name)) &&
    (!output || STANDARD.has(output.name)) &&
    context.every((name) => STANDARD.has(name));
}

/** Warns of type names that have no definition, or more than one. */
export async function warnAboutTypes(
  skills: readonly Skill[],
  catalog: Catalog,
  diagnostics: Diagnostic[],
): Promise<void> {
  const known = new Set(catalog.names);
  const hints = new Map<string, string>();
  const hint = (name: string): string =>
    hints.get(name) ??
      (hints.size < MAX_SUGGESTIONS
        ? hints.getOrInsertComputed(name, () =>
          didYouMean(name, catalog.names.slice(0, MAX_CANDIDATES)))
        : "");

  for (const { contract, location, table, input, output } of skills) {
    if (!contract || usesOnlyStandardTypes(contract)) continue;
    await pace();
    let find: ReturnType<typeof positionsIn> | undefined;
    const warn = (path: string[], cause: string, fix: string): void => {
      const { file, line } = contract === table?.contract
        ? table
        : knownPositions(contract).getOrInsertComputed(path.join(), () =>
          (find ??= positionsIn(location))(path));
      reportTo(diagnostics, file).warn(cause, fix, line);
    };
    for (const [name] of definitionsOf(contract)) {
      if (!catalog.isContested(name)) continue;
      const rival = STANDARD_NAMES.includes(name)
        ? "the standard types"
        : "another skill";
      warn(
        ["types", name],
        `The type ${
          quote(name)
        } is defined differently by ${rival}, so it is compared by shape alone`,
        "Rename it, or make the definitions equal.",
      );
    }
    const uses = {
      input: [input?.name],
      output: [output?.name],
      context: contract.context,
      "output-subtypes": contract.output?.supertypes ?? [],
    };
    for (const [key, names] of Object.entries(uses)) {
      for (const name of names) {
        if (name === undefined || isWildcard(name) || known.has(name)) continue;
        warn(
          ["interface", key],
          `The type ${quote(name)} is unknown, so it is not checked`,
          `Use a standard type, or define it under [effector.types].${
            hint(name)
          }`,
        );
      }
    }
    for (const [key, type] of [["input", input], ["output", output]] as const) {
      if (!type || type.shape || !catalog.isContested(type.name)) continue;
      warn(
        ["interface", key],
        `Other skills disagree on the type ${
          quote(type.name)
        }, so it is not checked`,
        "Define it in this skill too.",
      );
    }
  }
}
