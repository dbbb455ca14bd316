import type { Permissions } from "../../permissions/declaration.ts";
import { compareText } from "../../util/text.ts";
import { createCatalog } from "../../types/catalog.ts";
import type { Diagnostic } from "../diagnostic.ts";
import { assignNames, createFinder } from "./names.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { type Scan, scan } from "./scan.ts";
import type { Library, Skill, SkillLocation } from "../skill.ts";
import { warnAboutTypes } from "./type_warnings.ts";

/**
 * Loads every skill under some folders. A bad skill becomes a diagnostic.
 *
 * @throws {UserError} if one of the folders itself cannot be read.
 */
export function loadLibrary(folders: readonly string[]): Library {
  return assembleLibrary(scan(folders), parseSkill);
}

export function assembleLibrary(
  found: Scan,
  read: (location: SkillLocation) => ParseResult,
): Library {
  const readings = found.locations.map((location) => read(location));
  const diagnostics: Diagnostic[] = [
    ...found.diagnostics,
    ...readings.flatMap((reading) => reading.diagnostics),
  ];
  const sources = readings.flatMap(({ source }) => source ?? []);
  const catalog = createCatalog(
    sources.flatMap(({ contract }) => contract ?? []),
  );
  // Equal declarations become one object, so that a request checks each once.
  const declarations = new Map<string, Permissions>();

  const skills = [...assignNames(sources, diagnostics)].map(
    ([source, name]): Skill => {
      const { contract, permissions } = source;
      return {
        ...source,
        name,
        permissions: permissions &&
          declarations.getOrInsertComputed(
            JSON.stringify(permissions),
            () => permissions,
          ),
        input: contract?.input && catalog.resolve(contract.input, contract),
        output: contract?.output && catalog.resolve(contract.output, contract),
      };
    },
  ).sort((a, b) => compareText(a.name, b.name));
  warnAboutTypes(skills, catalog, diagnostics);

  const findSkill = createFinder(skills);
  return {
    skills,
    tools: skills.filter(({ forModel }) => forModel),
    catalog,
    diagnostics,
    findSkill,
    findTool(name) {
      const skill = findSkill(name);
      return skill?.forModel ? skill : undefined;
    },
  };
}
