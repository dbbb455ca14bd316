import type { SandboxRun } from "../../sandbox/open_sandboxes.ts";
import type { ScriptResult } from "../script/messages.ts";
import type { OpenRun } from "./open_run.ts";

/** A run that the server talks to while it lasts. Its results hold only notes and refusals. */
export function pipedRun(run: SandboxRun, held: DisposableStack): OpenRun {
  const chunks = {
    stdout: run.stdout[Symbol.asyncIterator](),
    stderr: run.stderr[Symbol.asyncIterator](),
  };
  function report(exitCode: number | null): ScriptResult {
    const refusedHosts = [...run.refusedHosts];
    run.refusedHosts.clear();
    return {
      ...{ exitCode, stdout: "", stderr: "", files: [], images: [] },
      ...{ refusedHosts, notes: run.notes.splice(0) },
    };
  }
  return {
    finished: run.ended.then(({ exitCode }) => report(exitCode))
      .finally(() => held.dispose()),
    look: () => Promise.resolve(report(null)),
    stop: () => run.end(),
    pipes: {
      send: (text) => void (text ? run.stdin.write(text) : run.stdin.end()),
      receive: async (stream) =>
        (await chunks[stream].next()).value?.toString("base64"),
    },
  };
}
