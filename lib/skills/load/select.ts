/** Drops identical copies, and gives each skill a tool name that is the same on every start. */

import { basename } from "node:path";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import { absolutePath } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { authoredItems } from "../files/inventory.ts";
import {
  foldName,
  nameSeed,
  plainName,
  RESERVED,
  secondName,
  withHash,
} from "../names.ts";
import {
  type LoadOptions,
  mainFile,
  type ParsedSkill,
  type SkillSummary,
  type SkillTable,
} from "../skill.ts";
import { MAX_CLIENT_NAME } from "../specification.ts";

export type Names = Pick<SkillSummary, "name" | "shortName" | "aliases">;

/** A skill that is to be served, and then its identical copies. */
type Copies = [served: ParsedSkill, ...others: ParsedSkill[]];
type Tables = ReadonlyMap<ParsedSkill, SkillTable>;

export async function select(
  skills: readonly ParsedSkill[],
  { folders }: LoadOptions,
  tables: Tables,
  diagnostics: Diagnostic[],
): Promise<Map<ParsedSkill, Names>> {
  const roots = folders.map(absolutePath);
  const byPlainName = new Map<string, ParsedSkill[]>();
  for (const skill of skills) {
    await pace();
    byPlainName.getOrInsert(plainName(skill), []).push(skill);
  }

  const hashedNames = new Set<string>();
  function makeUnique(name: string, seed: string, length?: number): string {
    let unique = withHash(name, seed, length);
    while (byPlainName.has(unique) || hashedNames.has(unique)) {
      unique = withHash(name, seed + unique, length);
    }
    hashedNames.add(unique);
    return unique;
  }

  const names = new Map<ParsedSkill, Names>();
  for (const [plain, rivals] of byPlainName) {
    const hasRivals = rivals.length > 1;
    const groups: Copies[] = hasRivals
      ? await groupCopies(sortByClaim(plain, rivals, roots, tables), tables)
      : [[rivals[0]]];
    const [[owner]] = groups;
    const ownerFile = mainFile(owner.location);
    if (owner.title.startsWith(RESERVED)) {
      reportTo(diagnostics, ownerFile).warn(
        `Names that start with ${RESERVED} are reserved, so this skill is served as ${plain}`,
        "Rename it.",
      );
    }
    for (const copies of groups) {
      await pace();
      const [skill] = copies;
      const name = skill === owner ? plain : makeUnique(plain, nameSeed(skill));
      names.set(skill, {
        name,
        shortName: name.length > MAX_CLIENT_NAME
          ? makeUnique(name, name, MAX_CLIENT_NAME)
          : undefined,
        // The name with a suffix still answers if this skill later gets the plain one.
        aliases: hasRivals ? copies.map(secondName) : undefined,
      });
      if (skill === owner) continue;
      reportTo(diagnostics, mainFile(skill.location)).warn(
        `The name ${
          quote(plain)
        } is also used by ${ownerFile}, so this skill is served as ${name}`,
        "Rename one of the two.",
      );
    }
  }
  return names;
}

/** Puts the live skill before backups and archives, by the rules in docs/skills.md. */
function sortByClaim(
  name: string,
  rivals: readonly ParsedSkill[],
  roots: readonly string[],
  tables: Tables,
): ParsedSkill[] {
  const penaltiesOf = memoize((skill: ParsedSkill) => {
    const { root, key, folder } = skill.location;
    return [
      foldName(tables.get(skill)?.name ?? "") !== foldName(name),
      skill.title !== name,
      roots.indexOf(root),
      key.includes("/."),
      key.split("/").length,
      basename(folder) !== name,
    ].map(Number);
  });
  // The first penalty that differs decides. A tie goes to the skill found first.
  return rivals.toSorted((a, b) =>
    penaltiesOf(a).map((penalty, rule) => penalty - penaltiesOf(b)[rule])
      .find((difference) => difference !== 0) ?? 0
  );
}

async function groupCopies(
  rivals: readonly ParsedSkill[],
  tables: Tables,
): Promise<Copies[]> {
  const byDescription = Map.groupBy(rivals, ({ description }) => description);
  const groups = new Map<string | ParsedSkill, Copies>();
  for (const skill of rivals) {
    // Only skills that look the same are worth reading in full.
    const isUnique = byDescription.get(skill.description)?.length === 1;
    const key = isUnique ? skill : await checksumOfSkill(skill);
    const copies = groups.get(key);
    if (!copies) groups.set(key, [skill]);
    // A copy that has a table has grants of its own, so it stays a skill.
    else if (tables.has(skill)) groups.set(skill, [skill]);
    else copies.push(skill);
  }
  return [...groups.values()];
}

async function checksumOfSkill({ location }: ParsedSkill): Promise<string> {
  // Few libraries have copies, and loading `node:crypto` would delay every start.
  const { checksumOrUnique } = await import("../files/contents.ts");
  // Two single files are copies whatever they are called.
  const items = authoredItems(location).map((item) =>
    location.isSingleFile ? { ...item, name: "" } : item
  );
  return await checksumOrUnique(items, location);
}
