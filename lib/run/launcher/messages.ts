/** What the server asks of its launcher, and the answers. All paths are absolute. */

import type { PackageLocations } from "../../install/packages/cache.ts";
import type { Installer } from "../../install/packages/installer.ts";
import type { RunPackages } from "../../install/packages/packages_of.ts";
import type { RefusedHost } from "../../sandbox/open_sandboxes.ts";
import type { ProbeResult } from "../../sandbox/probe.ts";
import type { NetworkRules } from "../../sandbox/proxy/rules.ts";
import type { ChangeReport } from "../../workspace/changes.ts";
import type { FileState } from "../../workspace/safe_files.ts";
import type { SaveRequest, SaveResult } from "../../workspace/save.ts";
import type {
  InputFiles,
  Reading,
  ReadRequest,
  Workspace,
  WorkspaceFile,
} from "../../workspace/workspace.ts";
import type { SkillView } from "../access/view.ts";
import type { Lack } from "../missing/lack.ts";
import type { FailedImports } from "./failed_imports.ts";

/** The first request to a launcher. */
export interface Setup {
  readonly workspace?: string;
  /** The option `project`. */
  readonly projects: readonly string[];
  /** The server's working directory, if `auto` is to look for a project. */
  readonly cwd?: string;
  /** The served folders, and the operator's file, the lock and the call log, as they were written. */
  readonly servedFolders: readonly string[];
  readonly operatorFiles: readonly string[];
  /** Whether callers may get workspaces inside the operator's. */
  readonly hasCallers: boolean;
  /** The places of a launcher that has died, which this one takes over. */
  readonly before?: Places;
}

/** The real paths that the launcher has chosen. */
export interface Places {
  readonly scratch: string;
  readonly workspace: string;
  readonly projects: readonly string[];
  readonly locations: PackageLocations;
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

/** One skill of a run. */
export interface RunSkill {
  readonly folder: string;
  readonly pluginRoot: string;
  /** The entries are sent only when the launcher has no copy with that key. */
  readonly view: Pick<SkillView, "key" | "root"> & Partial<SkillView>;
}

/**
 * A skill has one home folder for each of these, so that no run with network finds
 * what a run that saw the workspace or a project has put aside.
 */
export const HOME_KINDS = ["offline", "online", "online-project"] as const;

export interface HomeName {
  /** A hash of the caller, the skill and whose code it is. */
  readonly owner: string;
  readonly kind: typeof HOME_KINDS[number];
}

/** Which lasting folders a run gets. Each is a name, for which the launcher has a place. */
export interface SandboxChoice {
  readonly home: HomeName;
  readonly tmp: string;
  /** Takes the workspace's place. */
  readonly isolatedFolder?: string;
  /** How it sees the caller's projects, if it does. */
  readonly project?: "read" | "write";
}

/** The paths that a skill's permissions grant, with links resolved. */
export interface GrantedPaths {
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** Those of `write` that the operator's table names. */
  readonly namedByTable: readonly string[];
  /** Both kinds, with their links as written. */
  readonly spelled: readonly string[];
  /** The folders of skills that these paths, or the run's `/tmp`, may touch. */
  readonly skills: readonly string[];
}

/** The files that a call brings to a run. */
export interface CallFiles {
  readonly files: InputFiles;
  readonly inputs: readonly string[];
}

export interface RunRequest extends CallFiles {
  readonly program: ScriptProgram | DenoProgram;
  readonly args: readonly string[];
  readonly stdin: string;
  /** Default: the workspace. */
  readonly cwd?: string;
  /** Modules are looked for in this order. A script's own skill is the first. */
  readonly skills: readonly RunSkill[];
  readonly packages: RunPackages;
  readonly workspace: Workspace;
  readonly sandbox: SandboxChoice;
  /** An outer call fills and empties the isolated folder, so this run names no file of the caller's. */
  readonly isInnerRun?: boolean;
  readonly paths: GrantedPaths;
  readonly rules: NetworkRules;
  readonly env: Readonly<Record<string, string>>;
  readonly memoryBytes?: number;
  /** The option of that name, which bounds how much output the result holds. */
  readonly maxReply: number;
  /** Returns stdout whole, and lists no changed files: for a code skill or a workflow's step. */
  readonly whole?: boolean;
  /** It is a job, and lasts until its last process ends. */
  readonly background?: boolean;
}

/** What a run has done. Its output and pictures are those since the last look. */
export interface ScriptResult extends ChangeReport {
  /** It is `null` while the run lasts, and for one that the server stopped. */
  readonly exitCode: number | null;
  readonly stdout: string;
  readonly stderr: string;
  /** A stdout that was asked for whole is not UTF-8. */
  readonly isBinary?: boolean;
  /** The workspace file that holds all of a stream that was cut. */
  readonly stdoutFile?: string;
  readonly stderrFile?: string;
  /** The workspace's path, for a client that can open it. */
  readonly workspace?: string;
  readonly refusedHosts: readonly RefusedHost[];
  readonly failedImports?: FailedImports;
  /** What the notes say is missing, for a question to the user. The server adds this, and `retry`. */
  readonly lacks?: readonly Lack[];
  /** A package that it lacked is being installed, so the same call may now succeed. */
  readonly retry?: true;
}

/** The result of a run that has nothing to report. */
export const EMPTY_RESULT: ScriptResult = {
  exitCode: null,
  stdout: "",
  stderr: "",
  files: [],
  images: [],
  refusedHosts: [],
  notes: [],
};

type InWorkspace<Request> = Request & { readonly workspace: Workspace };

/** A number names what an earlier request has opened. The field `chunk` travels as raw bytes. */
export interface Operations {
  /** Shows that the sandbox starts. */
  open(setup: Setup): Promise<Places>;
  /** Takes a new value of `Setup.projects`, and returns its real paths. */
  setProjects(named: readonly string[]): Promise<readonly string[]>;
  /** Gives each of these its older home folder, if it has one of no kind yet. */
  adoptHomes(homes: readonly HomeName[]): Promise<void>;
  /** The owners of such home folders. */
  homesOfNoKind(): Promise<string[]>;

  /** Returns the run's number, or nothing if the entries of a view are needed. */
  start(request: RunRequest, signal: AbortSignal): Promise<number | undefined>;
  /** Waits for a run's end, and forgets it. It is asked once for each run. */
  finish(run: number): Promise<ScriptResult>;
  /** Returns nothing once the run has ended. */
  look(run: number): Promise<ScriptResult | undefined>;
  stop(request: { run: number; gently?: boolean }): Promise<void>;
  /** Writes to the stdin of a `DenoProgram`, or without text closes it. */
  send(request: { run: number; text?: string }): Promise<void>;
  /** Waits for its next output. The chunk is empty at the stream's end. */
  receive(
    request: { run: number; stream: "stdout" | "stderr" },
  ): Promise<{ chunk: Uint8Array }>;

  /** Brings a call's files into the workspace, and runs nothing. */
  write(request: InWorkspace<CallFiles>): Promise<ChangeReport>;
  /** Copies inputs into an isolated folder, for the inner runs that follow. */
  copyIn(
    request: InWorkspace<{ folder: string; inputs: readonly string[] }>,
  ): Promise<number>;
  /** Copies out what those runs wrote, and returns the notes on both copies. */
  copyOut(call: number): Promise<string[]>;
  read(request: InWorkspace<ReadRequest & { tmp: string }>): Promise<Reading>;
  save(request: InWorkspace<SaveRequest>): Promise<SaveResult>;

  openUpload(request: InWorkspace<{ path: string }>): Promise<number>;
  writeChunk(request: { transfer: number; chunk: Uint8Array }): Promise<void>;
  commitUpload(transfer: number): Promise<WorkspaceFile>;
  openDownload(
    request: InWorkspace<{ path: string }>,
  ): Promise<FileState & { transfer: number }>;
  readChunk(transfer: number): Promise<{ chunk: Uint8Array }>;
  closeTransfer(transfer: number): Promise<void>;

  /** Probes the sandbox again, whatever verdict is stored. */
  probe(): Promise<ProbeResult[]>;
  /** Calls the installer. This needs no `open`. */
  packages(
    call: { method: keyof Installer; argument: unknown },
    signal: AbortSignal,
  ): Promise<unknown>;
}

export interface LauncherRequest {
  readonly id: number;
  readonly operation: keyof Operations | "cancel";
  readonly value?: unknown;
}

export interface LauncherReply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}
