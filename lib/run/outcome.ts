import type { Ending } from "./runner.ts";

/** Who used what, and for how long. */
export interface Use {
  readonly caller: string;
  /** A served skill or a built-in tool. It is never a name that a client made up. */
  readonly skill?: string;
  readonly script?: string;
  readonly durationMs: number;
}

/** How a use ended, as plain data. Only `protocol/` turns it into an MCP reply. */
export type Outcome<Output = unknown> = Ending<Output> & Use;
