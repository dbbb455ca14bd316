import { flushLog, log } from "../util/log.ts";
import { count, messageOf } from "../util/text.ts";
import { listsFor } from "../protocol/changed_lists.ts";
import { serve } from "../transport/serve.ts";
import type { Arguments } from "./arguments.ts";
import { openCore } from "./open_core.ts";
import { diagnosticLines, startUpSummary } from "./summary.ts";
import { oneLine } from "./terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const core = await openCore(args, { runsSkills: true });
  const faults = new AbortController();
  try {
    const serving = await serve(core);
    logUncaughtFaults({ signal: faults.signal });
    // On stdio a signal just ends the process: children notice, and follow.
    if (serving.url) drainOnSignal(serving.stop);
    startUpSummary(core, serving.url).forEach(log);

    let shown = core.library.diagnostics;
    core.onReload((changes) => {
      const { skills, diagnostics } = core.library;
      const known = new Set(shown.map(oneLine));
      if (listsFor(changes).length > 0) {
        log(`Reloaded: ${count(skills.length, "skill")}`);
      }
      diagnosticLines(
        diagnostics.filter((diagnostic) => !known.has(oneLine(diagnostic))),
      ).forEach(log);
      shown = diagnostics;
    });
    return await serving.finished ? 0 : 1;
  } finally {
    faults.abort();
    await core.close();
    await flushLog();
  }
}

/** A fault that escapes one request must not end the server for all the others. */
function logUncaughtFaults(options: { signal: AbortSignal }): void {
  function survive(event: Event, fault: unknown): void {
    event.preventDefault();
    const details = fault instanceof Error && fault.stack || messageOf(fault);
    log(`Internal error: ${details}`);
  }
  addEventListener("error", (event) => survive(event, event.error), options);
  addEventListener(
    "unhandledrejection",
    (event) => survive(event, event.reason),
    options,
  );
}

/** The first signal drains; a second one ends the process at once. */
function drainOnSignal(drain: () => void): void {
  let draining = false;
  for (
    const signal of [
      "SIGINT",
      Deno.build.os === "windows" ? "SIGBREAK" : "SIGTERM",
    ] as const
  ) {
    Deno.addSignalListener(signal, () => {
      if (draining) Deno.exit(1);
      draining = true;
      log("Draining: answering the requests in progress.");
      drain();
    });
  }
}
