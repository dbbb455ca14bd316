/** What the server and its launcher say to each other, as lines of JSON. */

import type { Stock } from "../../install/packages/cache.ts";
import type { Installer } from "../../install/packages/installer.ts";
import type { RunPackages } from "../../install/packages/packages_of.ts";
import type { Reach } from "../../sandbox/mounts_for.ts";
import type { NetworkRules } from "../../sandbox/proxy/rules.ts";
import type { Listed } from "../../util/paging.ts";
import type { SkillView } from "../access/view.ts";

/** Holds the workspace of each named caller. */
export const CALLERS_FOLDER = ".callers";

/** The first request to a launcher. */
export interface Setup {
  /** The operator's workspace, as an absolute path. */
  readonly workspace?: string;
  /** Whether callers may get workspaces inside it. */
  readonly shared: boolean;
  /** What a launcher that has died had settled. */
  readonly before?: Places;
}

/** Real paths that the launcher has settled. */
export interface Places {
  readonly scratch: string;
  readonly workspace: string;
  /** The product's folders of settings, state, checkouts and packages, and `scratch`. */
  readonly ownFolders: readonly string[];
  readonly stock: Stock;
}

/** One caller's workspace. All paths are real. */
export interface Workspace {
  readonly folder: string;
  /** What is neither read nor written, but for the paths granted inside it. */
  readonly closed: readonly string[];
  /** What is never written, even inside a writable folder. */
  readonly readOnly: readonly string[];
}

export type Language = "python" | "bash" | "javascript";

/** A real path in the skill's folder, or code that the caller wrote. */
export type ScriptProgram =
  | { readonly file: string }
  | { readonly code: string; readonly language: Language };

/** The `deno` that holds a TypeScript skill, and that the server talks to while it runs. */
export interface DenoProgram {
  readonly deno: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Links to make where the run sees none, each with its target. */
  readonly links: Readonly<Record<string, string>>;
}

export type InputFiles = Readonly<
  Record<string, string | { readonly base64: string }>
>;

/** One skill of a run. */
export interface RunSkill {
  readonly folder: string;
  readonly pluginRoot: string;
  /** The entries are sent only when the launcher has no copy with that key. */
  readonly view: Pick<SkillView, "key" | "root"> & Partial<SkillView>;
}

export interface RunRequest
  extends Pick<Reach, "read" | "write" | "unguarded"> {
  readonly program: ScriptProgram | DenoProgram;
  readonly args: readonly string[];
  readonly stdin: string;
  readonly files: InputFiles;
  /** Modules are looked for in this order. A script's own skill is the first. */
  readonly skills: readonly RunSkill[];
  readonly packages: RunPackages;
  readonly workspace: Workspace;
  /** The names of its sandbox's home folder and `/tmp`. */
  readonly home: string;
  readonly tmp: string;
  readonly rules: NetworkRules;
  readonly env: Readonly<Record<string, string>>;
  readonly memoryBytes: number;
  /** Returns stdout whole, and looks for no changed files: for a code skill or a workflow's step. */
  readonly whole?: boolean;
  /** It is a job, and lasts until its last process ends. */
  readonly background?: boolean;
}

export interface FileState {
  readonly bytes: number;
  /** It changes whenever the file does. */
  readonly version: string;
}

/** Its path is relative, unless it is in `/tmp`. */
export interface WorkspaceFile extends FileState {
  readonly path: string;
}

/** A file that may be streamed. One that is to be read has been `found`. */
export interface Located {
  readonly folder: string;
  readonly parts: readonly string[];
  readonly found?: FileState;
}

/** How an upload ended. */
export type Stored = WorkspaceFile | { readonly error: string };

/** An upload is sent in frames, each after its length. */
export const FRAME_HEADER_BYTES = 4;

/** What a run has done. Its output and pictures are those since the last look. */
export interface ScriptResult {
  /** It is `null` while the run lasts, and for one that the server stopped. */
  readonly exitCode: number | null;
  readonly stdout: string;
  readonly stderr: string;
  /** A stdout that was asked for whole is not UTF-8. */
  readonly isBinary?: boolean;
  /** The workspace file that holds all of a stream that was cut. */
  readonly stdoutFile?: string;
  readonly stderrFile?: string;
  readonly files: readonly WorkspaceFile[];
  /** The workspace's path, for a client that can open it. */
  readonly workspace?: string;
  /** The skill in whose own `/tmp` it ran, if it did not share one. */
  readonly tmpOwner?: string;
  readonly images: readonly { data: string; mimeType: string }[];
  /** Each `host:port` that the proxy refused. */
  readonly refusedHosts: readonly string[];
  /** The modules that its own Python code did not find, even if it went on. */
  readonly failedImports?: readonly string[];
  /** Sentences on what else the caller should know. */
  readonly notes: readonly string[];
}

/** A file, with its bytes unless it is too large, or one page of a folder's listing. */
export type Reading =
  | WorkspaceFile & { readonly base64?: string }
  | { readonly lines: readonly Listed[]; readonly total: number };

export interface Operations {
  /** Shows that the sandbox starts. */
  open(setup: Setup): Promise<Places>;
  /** Gives the run's number, or nothing if the entries of a view are needed. */
  start(request: RunRequest, signal: AbortSignal): Promise<number | undefined>;
  /** Waits for a run's end, and forgets it. It is asked once for each run. */
  finish(run: number): Promise<ScriptResult>;
  /** Gives nothing once the run has ended. */
  look(run: number): Promise<ScriptResult | undefined>;
  stop(run: number): Promise<void>;
  /** Writes to the stdin of a `DenoProgram`, or without text closes it. */
  send(request: { run: number; text?: string }): Promise<void>;
  /** Waits for its next output, as Base64. Gives nothing at the stream's end. */
  receive(
    request: { run: number; stream: "stdout" | "stderr" },
  ): Promise<string | undefined>;
  write(
    request: { workspace: Workspace; files: InputFiles },
  ): Promise<WorkspaceFile[]>;
  /** Judges a path as `read` or `write` would. */
  locate(
    request: { workspace: Workspace; path: string; writes: boolean },
  ): Promise<Located>;
  read(
    request: {
      workspace: Workspace;
      tmp: string;
      path: string;
      offset: number;
      limit: number;
    },
  ): Promise<Reading>;
  /** Calls the installer. This and `absent` need no `open`. */
  packages(
    call: { method: keyof Installer; argument: unknown },
    signal: AbortSignal,
  ): Promise<unknown>;
  /** Those of some programs that are not on PATH. */
  absent(programs: readonly string[]): Promise<string[]>;
}

export interface LauncherRequest {
  readonly id: number;
  readonly operation: keyof Operations | "cancel";
  readonly argument?: unknown;
}

export interface LauncherReply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}
