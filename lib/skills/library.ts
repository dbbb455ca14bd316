import { type Catalog, createCatalog } from "../types/catalog.ts";
import { createFinder } from "./names.ts";
import type { Contract, Library, Skill } from "./skill.ts";

/** Adds the look-ups to a sorted list of skills. */
export function createLibrary(
  parts: Pick<Library, "skills" | "catalog" | "diagnostics" | "unserved">,
): Library {
  const findSkill = createFinder(parts.skills);
  return {
    ...parts,
    tools: parts.skills.filter(({ forModel }) => forModel),
    findSkill,
    findTool(name) {
      const skill = findSkill(name);
      return skill?.forModel ? skill : undefined;
    },
    get whole() {
      return this;
    },
  };
}

/** What a contract's input and output mean in a catalog. */
export function resolveContract(
  contract: Contract | undefined,
  catalog: Catalog,
): Pick<Skill, "input" | "output"> {
  return {
    input: contract?.input && catalog.resolve(contract.input, contract),
    output: contract?.output && catalog.resolve(contract.output, contract),
  };
}

/**
 * A library as it would be without some skills, and without their types. A
 * typed skill in it may be a copy, with the same `location`.
 *
 * @param stubFor Gives a skill with no types to show in a hidden one's place.
 */
export function restrictLibrary(
  library: Library,
  isVisible: (skill: Skill) => boolean,
  stubFor?: (skill: Skill) => Skill,
): Library {
  // Diagnostics are for the operator, and they name other skills.
  const overrides = { diagnostics: [], whole: library.whole };
  const hidden = new Set(library.skills.filter((skill) => !isVisible(skill)));
  if (hidden.size === 0) return { ...library, ...overrides };

  let { catalog } = library;
  let skills = library.skills.flatMap((skill) =>
    hidden.has(skill) ? stubFor?.(skill) ?? [] : skill
  );
  if (hidden.values().some(({ contract }) => contract)) {
    catalog = createCatalog(skills.flatMap(({ contract }) => contract ?? []));
    skills = skills.map((skill) =>
      skill.contract
        ? { ...skill, ...resolveContract(skill.contract, catalog) }
        : skill
    );
  }
  const { unserved, diagnostics } = library;
  return {
    ...createLibrary({ skills, catalog, unserved, diagnostics }),
    ...overrides,
  };
}
