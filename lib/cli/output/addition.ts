/** What `add` shows and asks. */

import type { AskedItem } from "../../audit/grants.ts";
import type { FetchedSource } from "../../install/sources/fetch_source.ts";
import type {
  AdditionPlan,
  Candidate,
} from "../../install/sources/plan_addition.ts";
import { AUTO_PROJECT, type Options } from "../../policy/config/options.ts";
import { plainName } from "../../skills/names.ts";
import { inlineTable } from "../../skills/permissions/declaration.ts";
import type { Skill } from "../../skills/skill.ts";
import { count, printable, shellWord, truncate } from "../../util/text.ts";
import { details } from "./audit_report.ts";

const ASKS_TO: Readonly<Record<string, string>> = {
  "env-read": "read the variable",
  secrets: "send, without seeing it, the key in",
  env: "have the variable",
  "env-write": "set the variable",
  "filesystem-paths": "use the path",
  system: "read the system's",
};

export function additionLines(
  { entry, choice, leftOut }: FetchedSource,
  { candidates, unserved }: AdditionPlan,
): string[] {
  const { needy = [], plain = [] } = Object.groupBy(
    candidates,
    ({ audit, skill }) =>
      audit.evidence.length + audit.findings.length > 0 || skill.declared
        ? "needy"
        : "plain",
  );
  const names = plain.map(({ skill }) => skill.name).join(", ");
  return [
    printable(
      choice.pin
        ? `${entry.url} at ${choice.pin.commit.slice(0, 7)}, in ${choice.root}`
        : entry.path,
    ),
    ...leftOutLines(leftOut),
    ...needy.map(needsOf),
    ...plain.length > 0
      ? [
        `\nThe files of ${count(plain.length, "skill")} show no needs: ${
          truncate(names, 1000)
        }`,
      ]
      : [],
    ...candidates.flatMap(notesOn),
    ...unserved.map(({ name }) =>
      `${name} is not added: the same skill is served already, or include or exclude leaves it out.`
    ),
    ...needy.length > 0
      ? [
        "\nPackages, programs and hosts are granted to that skill alone, unless they are broad or local, or it has a finding.",
        "A variable, a secret or a path is granted only if you answer yes to it.",
      ]
      : [],
  ];
}

export function leftOutLines(leftOut: readonly string[]): string[] {
  const more = leftOut.length - 10;
  return [...leftOut.slice(0, 10), ...more > 0 ? [`${more} more`] : []]
    .map((what) => printable(`Left out of the checkout: ${what}.`));
}

function needsOf({ skill, audit }: Candidate): string {
  const { declared, location } = skill;
  // A checkout's own path is long, and says nothing.
  const folder = location.source ? `.${location.key}` : location.folder;
  return [
    "",
    details({
      ...audit,
      undeclared: [],
      skill: { ...skill, location: { ...location, folder } },
    }),
    ...declared ? [printable(`  It declares ${inlineTable(declared)}`)] : [],
  ].join("\n");
}

function notesOn({ skill }: Candidate): string[] {
  const { name, table } = skill;
  const plain = plainName(skill);
  return [
    ...name === plain
      ? []
      : [`Another skill is called ${plain}, so this one is served as ${name}.`],
    ...table
      ? [
        printable(
          `${name} gets what its table at ${table.file}:${table.line} grants already.`,
        ),
      ]
      : [],
  ];
}

export function itemQuestion(
  { name }: Skill,
  key: string,
  { value, source, doubt, toml }: AskedItem,
): string {
  const note = doubt ? `${source}: ${doubt}` : source;
  return `Let ${name} ${ASKS_TO[key] ?? `have ${key}`} ${
    toml ? `${value} = ${toml}` : value
  } (${note})?`;
}

/** @param config The operator's file, unless it is the default one. */
export function connectLines(config: string | undefined): string[] {
  const flag = config ? ` ${shellWord(`--config=${config}`)}` : "";
  return [
    "\nA server that is running needs a restart for new sources and grants. To connect a client:",
    printable(`  claude mcp add skills -- effector-serve${flag}`),
  ];
}

export function folderLines({ workspace, project = [] }: Options): string[] {
  const lines = project.map((folder) =>
    folder === AUTO_PROJECT
      ? `project = ["auto"]: scripts without network can read the project that your client has open.`
      : `project: scripts without network can read ${folder}.`
  );
  if (workspace) lines.push(`workspace: scripts write in ${workspace}.`);
  return lines.map(printable);
}
