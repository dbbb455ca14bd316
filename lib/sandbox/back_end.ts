/** What each operating system provides. */

import type { Readable, Writable } from "node:stream";
import type { Mount, WantedMount } from "./mounts.ts";
import type { Proxy } from "./proxy/open_proxy.ts";
import type { NetworkRules } from "./proxy/rules.ts";

export interface BackEnd {
  /** The program that confines a run. */
  readonly program: string;
  /** The mounts that give a run its system, with this home folder and this folder for `/tmp`. */
  systemMounts(home: string, tmp: string): Mount[];
  /** Opens a loopback for some runs to share, and their proxy. */
  openNetwork(rules: NetworkRules, folder: string): Promise<Network>;
  close(): Promise<void>;
}

export interface Network {
  readonly proxy: Proxy;
  /** What its runs need mounted. */
  readonly mounts: readonly Mount[];
  /** Where the proxy is, on the runs' loopback. */
  readonly proxyPort: number;
  /** Whether the runs' loopback is the host's, or stands for it. */
  readonly sendsLoopbackToProxy: boolean;
  isAlive(): boolean;
  start(command: ConfinedCommand): Promise<Confined>;
  close(): Promise<void>;
}

export interface ConfinedCommand {
  readonly mounts: ReadonlyMap<string, Mount>;
  readonly cwd: string;
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly memoryBytes: number;
  /** It lasts until its last process ends, and not only its first. */
  readonly waitsForAll: boolean;
}

export interface ResourceUse {
  readonly processes: number;
  /** This counts a page once for each process that shares it. */
  readonly memoryBytes: number;
  /** The true share, which is slow to read. It is 0 if it cannot be. */
  exactMemoryBytes(): number;
  readonly writtenBytes: number;
}

/** A command that has started, with all that it starts. */
export interface Confined {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves once nothing is left of it. */
  readonly ended: Promise<{ exitCode: number; leftProcesses: boolean }>;
  kill(signal: "SIGTERM" | "SIGKILL"): void;
  usage(): ResourceUse | undefined;
}

export interface OwnCommand {
  readonly argv: readonly string[];
  readonly mounts?: readonly WantedMount[];
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
}

/** Runs one of the server's own commands to its end, with no network and a new home folder. */
export type RunToEnd = (
  command: OwnCommand,
) => Promise<{ exitCode: number; stdout: string; stderr: string }>;
