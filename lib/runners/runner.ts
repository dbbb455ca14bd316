import type { Access } from "../access/access.ts";
import type { Settings } from "../config/settings.ts";
import type { Skill } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";
import type { JsonObject } from "../util/json.ts";

/** How the use of a skill ended. */
export type Ending<Output = unknown> =
  | { readonly status: "ok"; readonly output: Output }
  | {
    readonly status: "instructions";
    readonly body: string;
    /** What an agent needs to know to follow the body: types, folder and files. */
    readonly about: string;
  }
  | {
    readonly status: "denied" | "invalid" | "failed" | "timeout" | "cancelled";
    readonly message: string;
    /** The same for a program to read: what is not granted, or not valid. */
    readonly details?: JsonObject;
  };

/** What a runner knows of the request. */
export interface RunContext {
  readonly access: Access;
  readonly settings: Settings;
  readonly signal?: AbortSignal;
  /** The client cannot see this machine's files. */
  readonly remote?: boolean;
}

/** One way of running a skill. A skill that no runner accepts gives its instructions. */
export interface Runner<Context = RunContext> {
  accepts(skill: Skill): boolean;
  /** The skill and its input have been admitted. A job may reject with a `RunError`. */
  run(skill: Skill, input: unknown, context: Context): Answer<Ending>;
  /** The server is waiting to exit, so code that has stopped responding must end. */
  windDown?(): void;
  close?(): void | Promise<void>;
}

export function hasRunner(
  runners: readonly Pick<Runner, "accepts">[],
  skill: Skill,
): boolean {
  return runners.some(({ accepts }) => accepts(skill));
}
