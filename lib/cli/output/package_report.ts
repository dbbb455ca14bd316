/** Draws what `prepare` plans, how far it is, and what came of it. */

import { downloadBytes } from "../../install/packages/package_list.ts";
import {
  type ListPlan,
  type OnProgress,
  type PackagePlan,
  type PackageReport,
  type PreparedPackages,
  SHARED_NAME,
} from "../../install/packages/prepare_packages.ts";
import { showProgress } from "../../util/log.ts";
import { count, printable, truncate } from "../../util/text.ts";
import { paint, table } from "./terminal.ts";

/** A longer listing is cut, but never a failure. */
const ROWS = 20;

function size(plans: readonly ListPlan[]): { bytes: number; text: string } {
  const resolutions = plans.flatMap(({ resolution }) => resolution ?? []);
  const wheels = new Map(
    resolutions.flatMap(({ wheels }) => wheels).map((
      one,
    ) => [one.requirement, one]),
  );
  const bytes = downloadBytes([...wheels.values()]);
  const inNpm = new Set(
    resolutions.flatMap(({ project, versions }) => project ? versions : []),
  );
  const parts = [
    wheels.size > 0 &&
    `${count(wheels.size, "wheel")} (${Math.ceil(bytes / 1e6)} MB to download)`,
    inNpm.size > 0 && count(inNpm.size, "npm package"),
  ];
  return { bytes, text: parts.filter(Boolean).join(" and ") };
}

/** What is to be installed, largest first. It is empty if nothing is. */
export function planLines({ shared, skills }: PackagePlan): string[] {
  const rows = [
    { name: SHARED_NAME, lists: shared },
    ...skills,
  ].map(({ name, lists }) => ({
    name,
    ...size(lists),
    names: lists.flatMap(({ list, resolution }) =>
      resolution ? list.requirements : []
    ),
  })).filter(({ text }) => text).sort((a, b) => b.bytes - a.bytes);
  if (rows.length === 0) return [];
  const cells = rows.slice(0, ROWS).map(({ name, names, text }) =>
    [`  ${name}`, truncate(names.join(", "), 44), text].map(printable)
  );
  return [
    `To install: ${
      size([...shared, ...skills.flatMap(({ lists }) => lists)]).text
    }`,
    ...table(cells).split("\n"),
    ...rows.length > ROWS
      ? [`  and ${count(rows.length - ROWS, "smaller skill")}`]
      : [],
  ];
}

/** While a task lasts, draws a bar on a terminal, and elsewhere logs a line every ten seconds. */
export function withBar<T>(
  verb: string,
  work: (onProgress: OnProgress) => Promise<T>,
): Promise<T> {
  return work((done, total, what) => {
    const bar = Deno.stderr.isTerminal()
      ? ` ${"█".repeat(20 * done / total).padEnd(20, "░")}`
      : "";
    showProgress(`${verb}${bar} ${done}/${total} ${truncate(what, 36)}`);
  }).finally(() => showProgress(""));
}

/** @param commandFor Gives the command that prepares one skill by name. */
export function reportLines(
  { shared, skills }: PreparedPackages,
  commandFor: (skill: string) => string,
): string[] {
  const all = shared ? [shared, ...skills] : skills;
  const having = (status: PackageReport["status"]): PackageReport[] =>
    all.filter((report) => report.status === status);
  const [failed, leftOut] = [having("failed"), having("left out")];
  const fine = all.filter(({ failures }) => failures.length === 0);
  const details = ({ name, status, failures }: PackageReport): string[] => [
    `${printable(name)}: ${
      paint(status === "failed" ? "red" : "yellow", status)
    }`,
    ...Map.groupBy(
      failures,
      ({ reason, fix, isTooLarge }) =>
        `${reason}. ${
          isTooLarge
            ? `To install it all the same, run: ${commandFor(name)}`
            : fix
        }`,
    ).entries().map(([text, some]) =>
      printable(`  ${some.map(({ what }) => what).join(", ")}: ${text}`)
    ),
  ];
  const notes = Map.groupBy(
    all.flatMap(({ name, notes }) => notes.map((note) => ({ name, note }))),
    ({ note }) => note,
  );
  return [
    ...fine.length > ROWS
      ? []
      : fine.map(({ name, status }) => printable(`${name}: ${status}`)),
    ...notes.entries().map(([note, some]) =>
      printable(
        `${truncate(some.map(({ name }) => name).join(", "), 60)}: ${note}`,
      )
    ),
    ...[...leftOut, ...failed].flatMap(details),
    `${count(skills.length, "skill")} with packages, ${failed.length} failed${
      leftOut.length > 0 ? `, ${leftOut.length} left out` : ""
    }`,
  ];
}
