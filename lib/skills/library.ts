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
 * A caller's view of a library, as if the hidden skills did not exist. It is
 * worked out on first use, in one pass over the skills, so keep it for as long
 * as the library lasts. A typed skill may be a copy, with the same `location`.
 *
 * @param standIn Gives a skill with no types to show in a hidden one's place.
 */
export function restrictLibrary(
  library: Library,
  isVisible: (skill: Skill) => boolean,
  standIn?: (skill: Skill) => Skill,
): Library {
  let built: Library | undefined;
  const view = (): Library =>
    built ??= withoutHidden(library, isVisible, standIn);
  return {
    get skills() {
      return view().skills;
    },
    get tools() {
      return view().tools;
    },
    get catalog() {
      return view().catalog;
    },
    findSkill: (name) => view().findSkill(name),
    findTool: (name) => view().findTool(name),
    // Diagnostics are for the operator, and they name other skills.
    diagnostics: [],
    unserved: library.unserved,
    whole: library.whole,
  };
}

function withoutHidden(
  library: Library,
  isVisible: (skill: Skill) => boolean,
  standIn?: (skill: Skill) => Skill,
): Library {
  const hidden: Skill[] = [];
  const visible = library.skills.flatMap((skill) =>
    isVisible(skill) ? skill : (hidden.push(skill), standIn?.(skill) ?? [])
  );
  if (hidden.length === 0) return library;
  const rest = { diagnostics: [], unserved: library.unserved };
  if (!hidden.some(({ contract }) => contract)) {
    return createLibrary({
      ...rest,
      skills: visible,
      catalog: library.catalog,
    });
  }
  const catalog = createCatalog(
    visible.flatMap(({ contract }) => contract ?? []),
  );
  const skills = visible.map((skill) =>
    skill.contract
      ? { ...skill, ...resolveContract(skill.contract, catalog) }
      : skill
  );
  return createLibrary({ ...rest, skills, catalog });
}
