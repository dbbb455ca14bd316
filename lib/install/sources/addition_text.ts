/** The text that `add` puts in the operator's file. It holds no path that is true of one machine only. */

import type { Audit } from "../../audit/evidence.ts";
import { grantsWithoutAsking } from "../../audit/grants.ts";
import { sourceLines, tableLines } from "../../audit/propose.ts";
import { addToList, setKey } from "../../policy/config/edit_file.ts";
import { portablePath, tableHeadOf } from "../../policy/config/edit_grants.ts";
import { AUTO_PROJECT, type Options } from "../../policy/config/options.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import { plainName } from "../../skills/names.ts";
import { type Skill, skillPath, type SkillTable } from "../../skills/skill.ts";
import { relativeName } from "../../util/paths.ts";

export const NEW_FILE =
  `# Your settings for effector-serve. Commit it together with effector.lock,
# and \`effector-serve sync\` sets up another machine from the two.
scripts = "any" # the skills' scripts and the agent's own code run, confined
common-packages = "on-demand" # the usual libraries, each installed when first needed
deny-by-default = true # a skill gets only what this file grants
allow-run = ["deno"] # skills that are written in TypeScript run, confined
`;

/** Saves `--workspace` and `--project`. A new file gets the client's project by default. */
export function withFolders(
  text: string,
  { workspace, project = [] }: Options,
  config: string,
): string {
  if (workspace) {
    text = setKey(text, ["workspace"], portablePath(workspace, config));
  }
  for (const folder of project) {
    const path = folder === AUTO_PROJECT
      ? folder
      : portablePath(folder, config).replace(/^auto$/, "./auto");
    text = addToList(text, ["project"], path);
  }
  return text;
}

export function entryLines(entry: SourceEntry, config: string): string[] {
  const path = entry.url ? entry.path : portablePath(entry.path, config);
  return sourceLines({ ...entry, path });
}

/** What an entry's `skills` calls a skill: its name, or its path where another has the name too. */
export function labelOf(skill: Skill, folder: string): string {
  return skill.aliases
    ? `./${relativeName(folder, skillPath(skill.location))}`
    : plainName(skill);
}

/** The table for a skill, or no lines if it has one or needs none. */
export function newTableLines(
  { skill, audit }: { readonly skill: Skill; readonly audit: Audit },
  file: { config: string; tables: readonly SkillTable[] },
): string[] {
  if (skill.table) return [];
  return tableLines(
    tableHeadOf(skill, file),
    audit,
    grantsWithoutAsking(audit, skill.declared),
  );
}
