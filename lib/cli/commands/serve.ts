import { flushLog, log } from "../../util/log.ts";
import { count, messageOf } from "../../util/text.ts";
import { listsFor } from "../../mcp/protocol/changed_lists.ts";
import { serve } from "../../transport/serve.ts";
import type { Arguments } from "../arguments.ts";
import { openCore } from "../open_core.ts";
import { diagnosticLines, startUpSummary } from "../output/summary.ts";
import { oneLine } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const core = await openCore(args, { runsSkills: true });
  const faults = new AbortController();
  try {
    const serving = await serve(core);
    logUncaughtFaults({ signal: faults.signal });
    let signalCode: number | undefined;
    if (serving.url) {
      onSignal(() => {
        log("Draining: answering the requests in progress.");
        serving.stop();
      });
    } else if (core.settings.callLog !== undefined) {
      // On stdio a signal ends the calls at once, but their lines are written first.
      onSignal((signal) => {
        signalCode = signal === "SIGINT" ? 130 : 143;
        serving.stop();
        void core.close();
      });
    }
    startUpSummary(core, serving.url).forEach(log);

    let shown = core.library;
    core.onReload((changes) => {
      const { skills, diagnostics } = core.library;
      const known = new Set(shown.diagnostics.map(oneLine));
      // A skill keeps its location until it is loaded anew.
      const isEdited = skills.some(({ location }, index) =>
        location !== shown.skills[index]?.location
      );
      if (isEdited || listsFor(changes).length > 0) {
        log(`Reloaded: ${count(skills.length, "skill")}`);
      }
      diagnosticLines(
        diagnostics.filter((diagnostic) => !known.has(oneLine(diagnostic))),
      ).forEach(log);
      shown = core.library;
    });
    const isClean = await serving.finished;
    return signalCode ?? (isClean ? 0 : 1);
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

/** The first signal calls `stop`; a second one ends the process at once. */
function onSignal(stop: (signal: Deno.Signal) => void): void {
  let stopping = false;
  for (
    const signal of [
      "SIGINT",
      Deno.build.os === "windows" ? "SIGBREAK" : "SIGTERM",
    ] as const
  ) {
    Deno.addSignalListener(signal, () => {
      if (stopping) Deno.exit(1);
      stopping = true;
      stop(signal);
    });
  }
}
