import { lockText, readLock } from "../../install/lock/lock.ts";
import { prepareCommand } from "../../install/packages/missing_packages.ts";
import { sharedPackages } from "../../install/packages/packages_of.ts";
import {
  type PackageReport,
  planPackages,
  type PreparedPackages,
  preparePackages,
  withPins,
} from "../../install/packages/prepare_packages.ts";
import { replaceFiles } from "../../policy/replace_files.ts";
import { log } from "../../util/log.ts";
import { UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { installerFor } from "../installer_for.ts";
import { openNamed } from "../open_named.ts";
import { logErrors } from "../output/log_errors.ts";
import { planLines, reportLines, withBar } from "../output/package_report.ts";
import { print, printJson } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const { core: { library, settings }, named } = await openNamed(args);
  logErrors(library.diagnostics);
  const lock = settings.lock === undefined
    ? undefined
    : readLock(settings.lock);
  await using installer = await installerFor(settings);

  const plan = await withBar("Resolving", (onProgress) =>
    planPackages(
      installer,
      named.length > 0 ? named : library.skills,
      sharedPackages(settings, lock),
      { areNamed: named.length > 0, upgrade: args.has("upgrade"), onProgress },
    ));
  planLines(plan).forEach(args.has("json") ? log : (line) => print(line));
  const prepared = await withBar(
    "Installing",
    (onProgress) => preparePackages(installer, plan, onProgress),
  );

  const { shared, skills } = prepared;
  if (args.has("json")) {
    printJson({
      shared: shared && withError(shared),
      skills: skills.map(withError),
    });
  } else {
    print(
      reportLines(prepared, (name) => prepareCommand(settings, name)).join(
        "\n",
      ),
    );
  }
  if (lock) record(settings.lock!, prepared);
  return [shared, ...skills].some((one) => one?.status === "failed") ? 1 : 0;
}

function withError(report: PackageReport): PackageReport & { error?: string } {
  const causes = report.failures.map(({ what, reason }) =>
    `${what}: ${reason}`
  );
  return { ...report, error: causes.join("; ") || undefined };
}

/** The lock is read again, since installing takes long. */
function record(file: string, { pins }: PreparedPackages): void {
  const lock = readLock(file);
  const text = lock && lockText(withPins(lock, pins));
  if (!text || text === lockText(lock)) return;
  try {
    replaceFiles([[file, text]]);
    log(`Recorded the versions in ${file}.`);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    log(`warning: The versions are not in the lock yet. ${error.message}`);
  }
}
