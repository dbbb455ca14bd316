import {
  type Catalog,
  createCatalog,
  definitionsOf,
  fingerprint,
} from "../../types/catalog.ts";
import { pace } from "../../util/pace.ts";
import { compareText, quote } from "../../util/text.ts";
import { resolveContract } from "../create_library.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { positionsIn } from "../format/line_of.ts";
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
import type { Names } from "./assign_names.ts";
import { warnAboutTypes } from "./type_warnings.ts";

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
    if (skill.unclear && !table?.permissions) {
      const { file, line } = positionsIn(skill.location)(["permissions"]);
      reportTo(diagnostics, file).warn(
        `The skill is blocked, because the permission ${
          quote(skill.unclear[0])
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
