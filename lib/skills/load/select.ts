import { basename } from "node:path";
import { pace } from "../../util/pace.ts";
import type { Diagnostic } from "../diagnostic.ts";
import { foldName, plainName } from "../names.ts";
import type { ParsedSkill, SkillTable } from "../skill.ts";
import { assignNames, type Copies, type Names } from "./assign_names.ts";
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
      const { loose, document: path = "" } = skill.location;
      const files = loose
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
