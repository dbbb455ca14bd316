import { basename } from "node:path";
import { pace } from "../../util/pace.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import {
  foldName,
  nameSeed,
  plainName,
  RESERVED,
  secondName,
  withHash,
} from "../names.ts";
import {
  mainFile,
  type ParsedSkill,
  type SkillSummary,
  type SkillTable,
} from "../skill.ts";
import { MAX_CLIENT_NAME } from "../specification.ts";
import { authoredItems, digestFiles } from "./digest_files.ts";

export interface SelectOptions {
  /** The served folders, in the order in which they were given. */
  readonly roots: readonly string[];
  readonly tables: ReadonlyMap<ParsedSkill, SkillTable>;
  readonly diagnostics: Diagnostic[];
}

/** Folds identical copies into one skill, and names the skills that remain. */
export async function select(
  skills: readonly ParsedSkill[],
  options: SelectOptions,
): Promise<Map<ParsedSkill, Names>> {
  const { diagnostics } = options;
  const groups = new Map<string, ParsedSkill[]>();
  for (const skill of skills) {
    await pace();
    groups.getOrInsert(plainName(skill), []).push(skill);
  }
  const rivals = new Map<string, readonly Copies[]>();
  for (const [name, group] of groups) {
    await pace();
    rivals.set(
      name,
      group.length === 1
        ? [[group[0]]]
        : await foldCopies(byClaim(name, group, options), options),
    );
  }
  return await assignNames(rivals, diagnostics);
}

/** Puts the live skill before backups and archives. A tie goes to the first found. */
function byClaim(
  name: string,
  group: readonly ParsedSkill[],
  { roots, tables }: SelectOptions,
): ParsedSkill[] {
  return group.map((skill) => {
    const { root, key, folder } = skill.location;
    const faults = [
      foldName(tables.get(skill)?.name ?? "") !== foldName(name),
      skill.title !== name,
      roots.indexOf(root),
      key.includes("/."),
      key.split("/").length,
      basename(folder) !== name,
    ].map(Number);
    return { skill, faults };
  }).sort((a, b) =>
    a.faults.map((fault, index) => fault - b.faults[index]).find(Boolean) ?? 0
  ).map(({ skill }) => skill);
}

/**
 * A reload parses a skill again when any file in its folder changes, so this
 * cannot go stale.
 */
const digests = new WeakMap<ParsedSkill, string>();

async function foldCopies(
  group: readonly ParsedSkill[],
  { tables }: SelectOptions,
): Promise<Copies[]> {
  const alike = Map.groupBy(group, ({ description }) => description);
  const originals = new Map<
    string | ParsedSkill,
    [ParsedSkill, ...ParsedSkill[]]
  >();
  for (const skill of group) {
    // Only skills that look the same are worth the reading of all their files.
    if (alike.get(skill.description)?.length !== 1 && !digests.has(skill)) {
      const { isSingleFile, document: path = "" } = skill.location;
      const files = isSingleFile
        ? [{ name: "", path, kind: "file" } as const]
        : authoredItems(skill.location);
      digests.set(skill, await digestFiles(files));
    }
    const digest = digests.get(skill) ?? skill;
    const copies = originals.get(digest);
    if (copies && !tables.has(skill)) copies.push(skill);
    else originals.set(copies ? skill : digest, [skill]);
  }
  return [...originals.values()];
}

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
