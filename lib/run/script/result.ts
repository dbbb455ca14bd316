import type { ScriptResult } from "../launcher/messages.ts";
import { RunError } from "../runner.ts";

/** A failed run in a few lines: its exit code, the end of its stderr, and the known causes. */
export function failureOf({ exitCode, stderr, notes }: ScriptResult): string {
  return [
    `it ended with exit code ${exitCode}.`,
    stderr.trim().slice(-2000).toWellFormed(),
    ...notes,
  ].filter(Boolean).join("\n");
}

/** A time-out, with what the run had done by then. */
export class TimedOut extends RunError {
  readonly result: ScriptResult;

  constructor(cause: string, result: ScriptResult) {
    super(cause, "timeout");
    const note =
      "For work that takes longer, call with background: true, and follow it with effector_job.";
    this.result = { ...result, notes: [...result.notes, note] };
  }
}
