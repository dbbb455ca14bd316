/** The text that `add` puts in the operator's file. It holds no path that is true of one machine only. */

import { dirname, relative, sep } from "node:path";
import type { Audit } from "../../audit/evidence.ts";
import { type Decide, grantsFor } from "../../audit/grants.ts";
import { sourceLines, tableLines } from "../../audit/propose.ts";
import { addToList, setKey } from "../../policy/config/edit_file.ts";
import { AUTO_PROJECT, type Options } from "../../policy/config/options.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import { plainName, secondName } from "../../skills/names.ts";
import { type Skill, skillPath, type SkillTable } from "../../skills/skill.ts";
import { absolutePath, isWithin } from "../../util/paths.ts";

export const NEW_FILE =
  `# The operator's file of effector-serve. Commit it together with effector.lock,
# and \`effector-serve sync\` sets up another machine from the two.
scripts = "any" # the skills' scripts and the agent's own code run, confined
common-packages = true # the usual libraries for data, plots, images and documents
deny-by-default = true # a skill gets only what this file grants
`;

/** Saves `--workspace` and `--project`. A new file gets the client's project by default. */
export function withFolders(
  text: string,
  { workspace, project = [] }: Options,
  config: string,
): string {
  if (workspace) {
    text = setKey(text, ["workspace"], portable(workspace, config));
  }
  for (const folder of project) {
    const path = folder === AUTO_PROJECT
      ? folder
      : portable(folder, config).replace(/^auto$/, "./auto");
    text = addToList(text, ["project"], path);
  }
  return text;
}

export function entryLines(entry: SourceEntry, config: string): string[] {
  const path = entry.url ? entry.path : portable(entry.path, config);
  return sourceLines({ ...entry, path });
}

/** What an entry's `skills` calls a skill: its name, or its path where another has the name too. */
export function labelOf(skill: Skill, folder: string): string {
  return skill.aliases
    ? `./${slashed(relative(folder, skillPath(skill.location)))}`
    : plainName(skill);
}

/** The table for a skill, or no lines if it has one or needs none. */
export function newTableLines(
  { skill, audit }: { readonly skill: Skill; readonly audit: Audit },
  { config, tables }: { config: string; tables: readonly SkillTable[] },
  decide?: Decide,
): string[] {
  if (skill.table) return [];
  const { aliases, declared, location, location: { source, key } } = skill;
  // A table of that name may be left from a source that has gone.
  const isTaken = tables.some(({ name }) => name === skill.name);
  const name = isTaken ? secondName(skill) : skill.name;
  // Without a path, the table follows a skill that moves within its repository.
  const path = source
    ? aliases && `.${key}`
    : portable(skillPath(location), config);
  const kept = new Set(
    tables.flatMap(({ secrets = {} }) => Object.keys(secrets)),
  );
  const grants = grantsFor(audit, declared, { decide, kept });
  return tableLines({ name, source, path }, audit, grants);
}

/** From the operator's file if the path lies near that, and else from the home folder. */
function portable(path: string, config: string): string {
  const [home, near] = [absolutePath("~"), dirname(dirname(config))];
  return !isWithin(near, path) && isWithin(home, path)
    ? `~/${slashed(relative(home, path))}`
    : slashed(relative(dirname(config), path)) || ".";
}

function slashed(path: string): string {
  return path.replaceAll(sep, "/");
}
