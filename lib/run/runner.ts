import type { Settings } from "../policy/config/settings.ts";
import type { Denial } from "../policy/permissions/enforcer.ts";
import { isPythonName } from "../skills/file_names.ts";
import type { Skill } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";
import type { JsonObject } from "../util/json.ts";
import type { Access } from "./access/access.ts";

/** How the use of a skill ended. */
export type Ending<Output = unknown> =
  & Remarks
  & (
    | { readonly status: "ok"; readonly output: Output }
    | {
      readonly status: "instructions";
      readonly body: string;
      /** What an agent needs to know to follow the body: types, folder and files. */
      readonly about: string;
    }
    | {
      readonly status:
        | "denied"
        | "invalid"
        | "failed"
        | "timeout"
        | "cancelled";
      readonly message: string;
      /** The same for a program to read: what is not granted, or not valid. */
      readonly details?: JsonObject;
    }
  );

/** What the call path found on the way to an ending. */
interface Remarks {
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
}

/** One value that was held against its type. */
export interface TypeCheck {
  readonly direction: "input" | "output";
  readonly typeName: string;
  readonly valid: boolean;
  readonly missingFields: readonly string[];
  readonly errors: readonly string[];
}

/** What one request's workflows share, however they nest. */
export interface WorkflowRun {
  /** What expressions may still cost. */
  cost: number;
  /** How many more steps may start. */
  calls: number;
  /** How many more branches may run beside those that do. */
  branches: number;
  report(message: string): void;
}

/** What a runner knows of the request. */
export interface RunContext {
  readonly access: Access;
  readonly settings: Settings;
  readonly signal?: AbortSignal;
  /** The run of a workflow, if the call is one of its steps. */
  readonly run?: WorkflowRun;
  /** The files of a project, or for a run with network of the workspace too, that the caller has named. */
  readonly inputs?: readonly string[];
  /** The isolated folder in which all steps work, if the call is a step of a served workflow with network. */
  readonly workflowFolder?: string;
  /** The client cannot see this machine's files. */
  readonly remote?: boolean;
  /** Over HTTP: how the caller can fetch a file of its workspace with no token. */
  readonly fileUrls?: FileUrls;
}

export interface FileUrls {
  /** Where the client reached the server. */
  readonly origin: string;
  /** A URL that begins with its path. */
  urlOf(path: string, version: string): string;
}

/** One way of running a skill. A skill that no runner accepts gives its instructions. */
export interface Runner<Context = RunContext> {
  accepts(skill: Skill): boolean;
  /** The skill and its input have been admitted. Deferred work may reject with a `RunError`. */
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

/** Why code gave no output. The message follows `Skill "x" failed: `. */
export class RunError extends Error {
  readonly status: "failed" | "denied" | "timeout" | "cancelled";

  constructor(cause: string, status: RunError["status"] = "failed") {
    super(cause);
    this.status = status;
  }
}

export function isDenoSkill({ entry }: Skill): boolean {
  return entry !== undefined && !isPythonName(entry);
}
