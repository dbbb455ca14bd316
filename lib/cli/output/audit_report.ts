/** An audit as text for a terminal. */

import { join } from "node:path";
import {
  type Audit,
  describeFinding,
  type Evidence,
  type Finding,
} from "../../audit/evidence.ts";
import { type Skill, skillPath } from "../../skills/skill.ts";
import { compareText, count, printable, truncate } from "../../util/text.ts";
import { paint, placeOf, table } from "./terminal.ts";

export interface Audited extends Audit {
  readonly skill: Skill;
  readonly undeclared: readonly Evidence[];
}

/** Each list in the overview is cut to this many rows. */
const ROWS = 25;
const LISTS = ["hosts", "env", "commands", "packages", "paths"] as const;

/** Everything about one skill. */
export function details(
  { skill, evidence, undeclared, findings }: Audited,
): string {
  const missing = new Set(undeclared);
  const rows = evidence.map((found) => [
    "",
    found.kind,
    printable(
      found.kind === "network" ? `host unknown (${found.value})` : found.value,
    ),
    printable(`${found.file}:${found.line}`),
    missing.has(found) ? paint("yellow", "undeclared") : "",
  ]);
  return [
    `${skill.name} (${placeOf({ file: skillPath(skill.location) })})`,
    rows.length > 0 ? table(rows) : "  Its files show no needs.",
    ...findings.map((finding) => findingLine(skill, finding)),
  ].join("\n");
}

/** About two screens, whatever the size of the library. */
export function overview(audited: readonly Audited[]): string {
  const needy = audited.filter(({ evidence }) => evidence.length > 0)
    .sort((a, b) => weight(b) - weight(a));
  const findings = audited.flatMap(({ skill, findings }) =>
    findings.map((finding) => ({ skill, finding }))
  )
    .sort((a, b) =>
      RULES.indexOf(a.finding.rule) - RULES.indexOf(b.finding.rule)
    );
  const having = (has: (one: Audited) => unknown): string =>
    String(audited.filter(has).length);
  return [
    needy.length > 0 && table([
        ["NAME", "NETWORK", "VARIABLES", "PROGRAMS"],
        ...needy.slice(0, ROWS).map(({ skill, needs }) => [
          skill.name,
          needs.network && needs.hosts.length === 0
            ? "host unknown"
            : brief(needs.hosts),
          brief(needs.env),
          brief(needs.commands),
        ]),
      ]) + more(needy.length, "skill"),
    needy.length > 0 && table([
      ["NEED", "SKILLS", "MOST OFTEN"],
      ["network", having(({ needs }) => needs.network), ""],
      ...LISTS.map((key) => [
        key,
        having(({ needs }) => needs[key].length),
        commonest(audited.flatMap(({ needs }) => needs[key])),
      ]),
    ]),
    findings.length > 0 && [
        "Findings:",
        ...findings.slice(0, ROWS).map(({ skill, finding }) =>
          findingLine(skill, finding)
        ),
      ].join("\n") + more(findings.length, "finding"),
    `${count(audited.length, "skill")}, ${
      having(({ undeclared }) => undeclared.length)
    } with undeclared needs, ${
      count(findings.length, "finding")
    }.\nName skills after the folder to see their evidence. --json gives all of it, and --propose an operator's file.`,
  ].filter(Boolean).join("\n\n");
}

/** The most serious first, so that a long list cannot bury it. */
const RULES: readonly Finding["rule"][] = [
  "credential-file",
  "invisible-characters",
  "not-analysed",
  "download-to-shell",
];

/** Secrets and the network deserve a reviewer's time before the rest does. */
function weight({ needs }: Audited): number {
  return 4 * Number(needs.env.length > 0) + 2 * Number(needs.network) +
    Number(needs.commands.length > 0);
}

function findingLine(
  { location }: Skill,
  finding: Finding,
): string {
  const { rule, file, line, message } = finding;
  if (/^[./]+$/.test(file)) {
    return `  ${paint("red", rule)}: ${
      printable(describeFinding(finding))
    }, in ${placeOf({ file: location.folder })}`;
  }
  return `  ${placeOf({ file: join(location.folder, file), line })}: ${
    paint("red", rule)
  }: ${printable(message)}`;
}

function brief(values: readonly string[]): string {
  const shown = values.slice(0, values.slice(0, 2).join().length > 32 ? 1 : 2);
  const rest = values.length - shown.length;
  return printable(truncate(shown.join(", "), 40) || "-") +
    (rest > 0 ? ` +${rest}` : "");
}

function commonest(values: readonly string[]): string {
  return [...Map.groupBy(values, (value) => value)]
    .sort(([a, ofA], [b, ofB]) => ofB.length - ofA.length || compareText(a, b))
    .slice(0, 4)
    .map(([value, { length }]) =>
      `${printable(truncate(value, 40))} (${length})`
    )
    .join(", ");
}

function more(total: number, noun: string): string {
  return total > ROWS ? `\n... and ${count(total - ROWS, `more ${noun}`)}` : "";
}
