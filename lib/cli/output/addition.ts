/** What `add` shows before it asks. */

import { describeFinding, ownFindings } from "../../audit/evidence.ts";
import { grantsFor } from "../../audit/grants.ts";
import { skillsElsewhere } from "../../install/sources/fetch_source.ts";
import type {
  AdditionPlan,
  Candidate,
} from "../../install/sources/plan_addition.ts";
import { AUTO_PROJECT, type Options } from "../../policy/config/options.ts";
import { grantFlag, grantsIn } from "../../policy/grants.ts";
import { plainName } from "../../skills/names.ts";
import { printable, truncate } from "../../util/text.ts";
import { details } from "./audit_report.ts";
import { table } from "./terminal.ts";

/** One line for each skill, with what it is granted. With `verbose`, all that its files show. */
export function additionLines(
  { candidates, unserved, passedOver }: AdditionPlan,
  verbose: boolean,
): string[] {
  const rows = candidates.map((
    one,
  ) => [`  ${one.skill.name}`, printable(truncate(summaryOf(one), 150))]);
  const findings = candidates.flatMap(({ skill, audit }) =>
    ownFindings(audit).slice(0, 3).map((finding) =>
      printable(`Finding in ${skill.name}: ${describeFinding(finding)}`)
    )
  );
  return [
    ...verbose ? candidates.map(detailsOf) : [],
    ...rows.length > 0 ? [table(rows)] : [],
    ...findings,
    ...candidates.flatMap(notesOn),
    ...unserved.map(({ name }) =>
      `${name} is not added: the same skill is served already, or include or exclude leaves it out.`
    ),
    ...passedOver.length > 0
      ? [
        `Copies for other agents, test fixtures and internal skills come only by --skill: ${
          truncate(passedOver.map(({ name }) => name).join(", "), 300)
        }`,
      ]
      : [],
  ];
}

function summaryOf({ skill, audit }: Candidate): string {
  const parts = Object.entries({
    hosts: ownFindings(audit).length > 0 || skill.table
      ? []
      : grantsFor(audit, skill.declared).hosts.filter(({ doubt }) => !doubt)
        .map(({ value }) => value),
    packages: audit.needs.packages,
    programs: audit.evidence.filter(({ kind, isExample }) =>
      kind === "command" && !isExample
    ).map(({ value }) => value),
  }).filter(([, values]) => values.length > 0);
  return parts.map(([kind, values]) => `${kind}: ${values.join(", ")}`).join(
    "; ",
  ) || "no hosts or packages";
}

function detailsOf({ skill, audit }: Candidate): string {
  const { declared, location } = skill;
  // A checkout's own path is long, and says nothing.
  const folder = location.source ? `.${location.key}` : location.folder;
  return [
    details({
      ...audit,
      undeclared: [],
      skill: { ...skill, location: { ...location, folder } },
    }),
    ...declared
      ? [
        printable(
          `  It declares ${
            grantsIn({ permissions: declared }).map(grantFlag).join(" ")
          }`,
        ),
      ]
      : [],
    "",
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

function firstTen(lines: readonly string[]): string[] {
  return [
    ...lines.slice(0, 10),
    ...lines.length > 10 ? [`${lines.length - 10} more`] : [],
  ];
}

export function leftOutLines(leftOut: readonly string[]): string[] {
  return firstTen(leftOut).map((what) =>
    printable(`Left out of the checkout: ${what}.`)
  );
}

export function elsewhereLines(
  root: string,
  url: string | undefined,
): string[] {
  const commands = firstTen(skillsElsewhere(root, url));
  if (commands.length === 0) return [];
  return [
    "It points to other repositories, whose skills are added apart:",
    ...commands.map((one) => `  ${printable(one)}`),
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
