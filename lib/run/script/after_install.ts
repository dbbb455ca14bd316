import { RunError } from "../run_error.ts";
import type { StartedRun } from "./jobs.ts";
import type { ScriptResult } from "./messages.ts";

const WAITING: ScriptResult = {
  ...{ exitCode: null, stdout: "", stderr: "" },
  ...{ files: [], images: [], refusedHosts: [] },
  notes: ["Its packages are still being installed."],
};

/** A job that starts once its packages are there. Stopping it leaves the install to the others who wait. */
export function afterInstall(
  installed: Promise<void>,
  start: () => Promise<StartedRun>,
): StartedRun {
  const stopped = Promise.withResolvers<void>();
  let run: StartedRun | undefined;
  async function finish(): Promise<ScriptResult> {
    const isStopped = await Promise.race([
      installed,
      stopped.promise.then(() => true),
    ]);
    if (isStopped) {
      throw new RunError("it was not wanted before its packages were there");
    }
    run = await start();
    void stopped.promise.then(run.stop);
    return await run.finished;
  }
  return {
    finished: finish(),
    look: () => run?.look() ?? Promise.resolve(WAITING),
    stop: stopped.resolve,
  };
}
