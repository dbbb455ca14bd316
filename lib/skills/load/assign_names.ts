import { pace } from "../../util/pace.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { MAX_CLIENT_NAME } from "../format/spec_breaches.ts";
import { nameSeed, RESERVED, secondName, withHash } from "../names.ts";
import { mainFile, type ParsedSkill, type SkillSummary } from "../skill.ts";

export type Names = Pick<SkillSummary, "name" | "shortName" | "aliases">;

/** A skill that is to be served, and the identical copies that it stands for. */
export type Copies = readonly [served: ParsedSkill, ...others: ParsedSkill[]];

/**
 * Gives each skill a valid tool name, unique and the same on every start.
 * `rivals` holds the skills that want each plain name, with the best claim first.
 */
export async function assignNames(
  rivals: ReadonlyMap<string, readonly Copies[]>,
  diagnostics: Diagnostic[],
): Promise<Map<ParsedSkill, Names>> {
  const made = new Set<string>();
  function makeUnique(name: string, seed: string, length?: number): string {
    let unique = withHash(name, seed, length);
    while (rivals.has(unique) || made.has(unique)) {
      unique = withHash(name, seed + unique, length);
    }
    made.add(unique);
    return unique;
  }

  const names = new Map<ParsedSkill, Names>();
  for (const [plain, group] of rivals) {
    const [[owner]] = group;
    if (owner.title.startsWith(RESERVED)) {
      reportTo(diagnostics, mainFile(owner.location)).warn(
        `Names that start with ${RESERVED} are reserved, so this skill is served as ${plain}`,
        "Rename it.",
      );
    }
    for (const copies of group) {
      await pace();
      const [skill] = copies;
      const name = skill === owner ? plain : makeUnique(plain, nameSeed(skill));
      names.set(skill, {
        name,
        shortName: name.length > MAX_CLIENT_NAME
          ? makeUnique(name, name, MAX_CLIENT_NAME)
          : undefined,
        // A name with a suffix goes on answering when the plain one changes hands.
        aliases: group.length > 1 || copies.length > 1
          ? copies.map(secondName)
          : undefined,
      });
      if (skill === owner) continue;
      reportTo(diagnostics, mainFile(skill.location)).warn(
        `The name ${quote(plain)} is also used by ${
          mainFile(owner.location)
        }, so this skill is served as ${name}`,
        "Rename one of the two.",
      );
    }
  }
  return names;
}
