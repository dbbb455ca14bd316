/** What the server and its launcher say to each other, as lines of JSON. */

/** A compiled binary has no module to hand to Deno, so it starts itself with this. */
export const LAUNCHER_ARGUMENT = "--script-launcher";

/** Holds the workspace of each named caller. */
export const CALLERS_FOLDER = ".callers";

/** The first request to a launcher. */
export interface Setup {
  /** The hosts that its scripts may reach. `true` is any host. */
  readonly hosts: true | readonly string[];
  /** Ports of those hosts that Deno denies to the server. */
  readonly deniedPorts: readonly string[];
  /** The operator's workspace, as an absolute path. */
  readonly workspace?: string;
  /** Whether callers may get workspaces inside it. */
  readonly shared: boolean;
  /** The server's temporary folder, once a launcher has made it. */
  readonly scratch?: string;
}

/** Real paths that the launcher has settled. */
export interface Places {
  readonly scratch: string;
  readonly workspace: string;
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
export type Program =
  | { readonly file: string }
  | { readonly code: string; readonly language: Language };

export type InputFiles = Readonly<
  Record<string, string | { readonly base64: string }>
>;

export interface Job {
  readonly program: Program;
  readonly args: readonly string[];
  readonly stdin: string;
  readonly files: InputFiles;
  /** The skill's real folder. */
  readonly folder: string;
  /** The Python requirements that name the skill's prepared environment. */
  readonly packages: readonly string[];
  readonly workspace: Workspace;
  /** Declared paths and variables. */
  readonly read: readonly string[];
  readonly write: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Returns stdout whole, and looks for no changed files: for a code skill or a workflow's step. */
  readonly whole?: boolean;
}

export interface WorkspaceFile {
  readonly path: string;
  readonly bytes: number;
}

export interface ScriptResult {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
  /** The workspace file that holds all of a stream that was cut. */
  readonly stdoutFile?: string;
  readonly stderrFile?: string;
  readonly files: readonly WorkspaceFile[];
  readonly images: readonly { data: string; mimeType: string }[];
  /** Each `host:port` that the proxy refused. */
  readonly refusedHosts: readonly string[];
  /** Sentences on what else the caller should know. */
  readonly notes: readonly string[];
}

/** A file's bytes, or one page of the files under a folder. */
export type Reading =
  | { readonly base64: string }
  | { readonly files: readonly string[]; readonly total: number };

export interface Operations {
  /** Shows that the sandbox starts. */
  open(setup: Setup): Promise<Places>;
  run(job: Job, signal: AbortSignal): Promise<ScriptResult>;
  read(
    request: {
      workspace: Workspace;
      path: string;
      offset: number;
      limit: number;
    },
  ): Promise<Reading>;
  /** Builds an environment, unless it is there already. */
  prepare(
    packages: readonly string[],
    signal: AbortSignal,
  ): Promise<{ folder: string; built: boolean }>;
}

export interface Request {
  readonly id: number;
  readonly operation: keyof Operations | "cancel";
  readonly argument?: unknown;
}

export interface Reply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}
