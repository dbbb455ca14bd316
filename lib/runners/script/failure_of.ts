import type { ScriptResult } from "./messages.ts";

/** A failed run in a few lines: its exit code, the end of its stderr, and the known causes. */
export function failureOf({ exitCode, stderr, notes }: ScriptResult): string {
  return [
    `it ended with exit code ${exitCode}.`,
    stderr.trim().slice(-2000).toWellFormed(),
    ...notes,
  ].filter(Boolean).join("\n");
}
