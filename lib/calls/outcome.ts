import type { Denial } from "../permissions/enforcer.ts";
import type { Ending } from "../runners/runner.ts";

/** One value that was held against its type. */
export interface TypeCheck {
  readonly direction: "input" | "output";
  readonly typeName: string;
  readonly valid: boolean;
  readonly missingFields: readonly string[];
  readonly errors: readonly string[];
}

/** An ending, with what the call path found on the way to it. */
export type CheckedEnding<Output = unknown> = Ending<Output> & {
  /** Nothing of the skill ran or was handed out. */
  readonly refused?: boolean;
  /** The JSON-RPC error that a whole request was answered with. */
  readonly rpcCode?: number;
  readonly denied?: readonly Denial[];
  readonly typeChecks?: readonly TypeCheck[];
  /** What was wrong with an input that was let through. */
  readonly warning?: string;
  /** Further text for the reply, such as how to go on with a chain. */
  readonly notes?: readonly string[];
};

/** Who used what, and for how long. */
export interface Use {
  readonly caller: string;
  /** A served skill or a built-in tool. It is never a name that a client made up. */
  readonly skill?: string;
  readonly script?: string;
  readonly durationMs: number;
}

/** How a use ended, as plain data. Only `protocol/` turns it into an MCP reply. */
export type Outcome<Output = unknown> = CheckedEnding<Output> & Use;
