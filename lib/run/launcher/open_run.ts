import type { ScriptResult } from "../script/messages.ts";

export interface OpenRun {
  /** Resolves with all that no look has taken. */
  readonly finished: Promise<ScriptResult>;
  /** Gives nothing once the run has ended. */
  look(): Promise<ScriptResult | undefined>;
  stop(): void;
  /** For a run that the server talks to. */
  readonly pipes?: {
    send(text?: string): void;
    receive(stream: "stdout" | "stderr"): Promise<string | undefined>;
  };
}
