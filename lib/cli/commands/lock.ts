import {
  EMPTY_LOCK,
  type Lock,
  lockText,
  readLock,
} from "../../install/lock/lock.ts";
import { updateLock } from "../../install/lock/update_lock.ts";
import { sharedPackages } from "../../install/packages/packages_of.ts";
import { currentPins } from "../../install/packages/prepare_packages.ts";
import { defaultDeno } from "../../mcp/create_core.ts";
import type { Settings } from "../../policy/config/settings.ts";
import { replaceFiles } from "../../policy/replace_files.ts";
import { openInstaller } from "../../run/launcher/connection.ts";
import { RunError } from "../../run/runner.ts";
import type { Library } from "../../skills/skill.ts";
import { count, printable } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { openCore, skillNamed } from "../open_core.ts";
import { describeChanges } from "../output/lock_changes.ts";
import { logErrors } from "../output/summary.ts";
import { placeOf, print, printJson } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.has("check") && args.has("update")) {
    throw new UsageError(
      "--check changes nothing, so it cannot go with --update.",
    );
  }
  const { library, settings } = await openCore(args, { ignoreLock: true });
  const file = settings.lock;
  if (file === undefined) {
    throw new UsageError(
      "The lock lies beside the operator's file, so lock needs --config=FILE. `effector-serve audit --propose` prints one.",
    );
  }
  logErrors(library.diagnostics);
  const before = readLock(file);
  if (!before && (args.has("check") || args.has("update"))) {
    throw new UserError(
      `There is no ${file}. Write it with \`effector-serve lock\`.`,
    );
  }
  const isCheck = args.has("check");
  const { lock, changes } = updateLock(
    before ?? EMPTY_LOCK,
    library,
    settings,
    {
      // A name that is only in the lock is that of a skill that has gone.
      names: args.has("update")
        ? args.uses("update").map((name = "") =>
          before?.skills.has(name) ? name : skillNamed(library, name).name
        )
        : undefined,
      onlyChanges: isCheck,
    },
  );
  if (!isCheck) {
    const resolved = await resolvedFor(library, settings, lock);
    replaceFiles([[file, lockText({ ...lock, resolved })]]);
  }

  const refused = changes.filter(({ problem }) => problem);
  const lines = describeChanges(before ? changes : refused);
  const skills = lock.skills.size;
  if (args.has("json")) printJson({ file, skills, changes: lines });
  else {
    for (const { message } of lines) print(printable(message));
    const place = placeOf({ file });
    print(
      !isCheck
        ? `Wrote ${place}, with ${count(skills, "skill")}.`
        : changes.length === 0
        ? `${place} is up to date, with ${count(skills, "skill")}.`
        : `${place} is out of date for ${
          count(changes.length, "skill")
        }. Accept one with --update=NAME.`,
    );
  }
  return (isCheck ? changes : refused).length > 0 ? 1 : 0;
}

/** Pins what is prepared, and forgets the lists that no skill has any more. */
function resolvedFor(
  { skills }: Library,
  settings: Settings,
  lock: Lock,
): Promise<Lock["resolved"]> {
  return currentPins(
    async (lists) => {
      try {
        await using installer = await openInstaller(
          settings.deno ?? defaultDeno(),
        );
        return await installer.find(lists);
      } catch (error) {
        // What may not start the launcher has prepared nothing.
        if (error instanceof RunError) return [];
        throw error;
      }
    },
    skills,
    sharedPackages(settings, lock),
  );
}
