/** The steps that `add` and `sync` share: the packages, and the list of what is still missing. */

import type { Lock } from "../install/lock/lock.ts";
import { prepareCommand } from "../install/packages/missing_packages.ts";
import { sharedPackages } from "../install/packages/packages_of.ts";
import {
  planPackages,
  preparePackages,
  withPins,
} from "../install/packages/prepare_packages.ts";
import type { Settings } from "../policy/config/settings.ts";
import { installCommand } from "../sandbox/install_command.ts";
import type { Skill } from "../skills/skill.ts";
import type { Arguments } from "./arguments.ts";
import type { OpenInstaller } from "./installer_for.ts";
import { coreFor, settingsFrom } from "./open_core.ts";
import { stillMissingLines } from "./output/missing.ts";
import { planLines, reportLines, withBar } from "./output/package_report.ts";
import { print } from "./output/terminal.ts";
import { readinessOf } from "./readiness.ts";

/** Installs what was shown, and gives the lock with the versions. */
export type Install = (
  lock: Lock,
) => Promise<{ lock: Lock; hasFailed: boolean }>;

/** Shows the packages that would be installed. */
export async function planInstall(
  installer: OpenInstaller,
  { settings, skills, lock }: {
    settings: Settings;
    skills: readonly Skill[];
    lock: Lock;
  },
  areNamed = false,
): Promise<Install> {
  const plan = await withBar(
    "Resolving",
    (onProgress) =>
      planPackages(installer, skills, sharedPackages(settings, lock), {
        areNamed,
        onProgress,
      }),
  );
  const lines = planLines(plan);
  if (lines.length > 0) print(`\n${lines.join("\n")}`);
  return async (lock) => {
    const done = await withBar(
      "Installing",
      (draw) => preparePackages(installer, plan, draw),
    );
    const reports = [done.shared ?? [], done.skills].flat();
    if (reports.length > 0) {
      reportLines(done, (name) => prepareCommand(settings, name)).forEach(
        print,
      );
    }
    return {
      lock: withPins(lock, done.pins),
      hasFailed: reports.some(({ status }) => status === "failed"),
    };
  };
}

/** Looks at these skills as a server would that started now. */
export async function printMissing(
  installer: OpenInstaller,
  args: Arguments,
  skills: readonly Skill[],
): Promise<void> {
  const core = await coreFor(await settingsFrom(args, []), {});
  const served = skills.flatMap(({ name }) =>
    core.library.findSkill(name) ?? []
  );
  const all = await readinessOf(core, served, installer);
  const needsSandbox = core.settings.scripts && Deno.build.os === "linux";
  const absent = needsSandbox
    ? await installer.absent(["bwrap", "nsenter"])
    : [];
  if (absent.length > 0) {
    const what = "the server does not start without it";
    const fix = `Run: ${installCommand(absent)}`;
    all.unshift({ name: "sandbox", missing: [{ what, fix, isNeeded: true }] });
  }
  stillMissingLines(all).forEach(print);
}
