/** The one place where a change is shown, agreed to, installed and written. */

import type { Lock } from "../install/lock/lock.ts";
import { sharedPackages } from "../install/packages/packages_of.ts";
import {
  currentPins,
  type PackageReport,
  planPackages,
  preparePackages,
  withPins,
} from "../install/packages/prepare_packages.ts";
import { defaultDeno } from "../mcp/create_core.ts";
import type { Settings } from "../policy/config/settings.ts";
import { openInstaller } from "../run/launcher/connection.ts";
import { prepareCommand } from "../run/missing/skill_lacks.ts";
import type { Skill } from "../skills/skill.ts";
import { log } from "../util/log.ts";
import { UserError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";
import { agreeTo } from "./ask.ts";
import { planLines, reportLines, withBar } from "./output/package_report.ts";
import { print, printJson } from "./output/terminal.ts";

export interface Change {
  /** As they will be. */
  readonly settings: Settings;
  readonly lock?: Lock;
  /** The skills whose packages to install. */
  readonly skills: readonly Skill[];
  /** The user named them, so no limit on size holds. */
  readonly areNamed?: boolean;
  /** What the user must agree to, once the packages have been shown. */
  readonly question?: string;
  /** With all the skills that will be served, the lock forgets the versions of any other. */
  readonly served?: readonly Skill[];
  /** Writes the result, which has the versions that were chosen. */
  save(lock: Lock | undefined, hasFailed: boolean): void;
}

/** Returns whether a package has failed. Under `--json`, the report is JSON. */
export async function applyPlan(
  plan: Change,
  args: Arguments,
): Promise<boolean> {
  const { settings, skills, areNamed, question, served } = plan;
  await using installer = await installerFor(settings);
  const planned = await withBar(
    "Resolving",
    (onProgress) =>
      planPackages(installer, skills, sharedPackages(settings, plan.lock), {
        areNamed,
        onProgress,
        upgrade: args.has("upgrade"),
        hasLock: plan.lock !== undefined,
      }),
  );
  planLines(planned).forEach(args.has("json") ? log : print);
  if (question) agreeTo(question, args);

  const done = await withBar(
    "Installing",
    (onProgress) => preparePackages(installer, planned, onProgress),
  );
  const reports = [done.shared ?? [], done.skills].flat();
  if (args.has("json")) {
    printJson({
      shared: done.shared && withError(done.shared),
      skills: done.skills.map(withError),
    });
  } else if (reports.length > 0) {
    reportLines(done, (name) => prepareCommand({ settings }, name)).forEach(
      print,
    );
  }

  let lock = plan.lock && withPins(plan.lock, done.pins);
  if (lock && served) {
    lock = {
      ...lock,
      resolved: await currentPins(
        installer.find,
        served,
        sharedPackages(settings, lock),
      ),
    };
  }
  const hasFailed = reports.some(({ status }) => status === "failed");
  plan.save(lock, hasFailed);
  return hasFailed;
}

function withError(report: PackageReport): PackageReport & { error?: string } {
  const causes = report.failures.map(({ what, reason }) =>
    `${what}: ${reason}`
  );
  return { ...report, error: causes.join("; ") || undefined };
}

/** Declare it with `await using`. */
export function installerFor(
  { deno = defaultDeno() }: Settings,
): ReturnType<typeof openInstaller> {
  return openInstaller(deno).catch((error) => {
    throw new UserError(`The installer cannot run: ${error.message}.`);
  });
}
