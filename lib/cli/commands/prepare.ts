import { openFiles } from "../../install/sources/open_files.ts";
import { log } from "../../util/log.ts";
import { UserError } from "../../util/user_error.ts";
import { applyPlan } from "../apply_plan.ts";
import type { Arguments } from "../arguments.ts";
import { openNamed } from "../open_core.ts";
import { logErrors } from "../output/summary.ts";
import { print } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const { core: { library, settings }, named } = await openNamed(args);
  logErrors(library.diagnostics);
  const files = settings.config ? openFiles(settings.config) : undefined;

  const hasFailed = await applyPlan({
    settings,
    lock: files?.lock,
    skills: named.length > 0 ? named : library.skills,
    areNamed: named.length > 0,
    save(lock) {
      try {
        if (lock && files!.save(lock)) {
          log(`Recorded the versions in ${files!.lockFile}.`);
        }
      } catch (error) {
        // An image is often prepared where its lock is read-only.
        if (!(error instanceof UserError)) throw error;
        log(`warning: The versions are not in the lock yet. ${error.message}`);
      }
    },
  }, args);
  if (!hasFailed && !args.has("json")) print("The packages are ready.");
  return Number(hasFailed);
}
