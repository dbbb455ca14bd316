/** What is asked of the process that may write the cache and start uv and npm. */

import { formatBytes } from "../../util/limits.ts";
import type {
  Installation,
  PackageFailure,
  PackageList,
} from "./package_list.ts";

export interface ResolveRequest {
  readonly list: PackageList;
  /** The versions of the lists beneath it, which are taken where they fit. */
  readonly beneath: readonly string[];
  /** The most bytes that it may add. */
  readonly limit?: number;
  /** Its failures are tried again, and the rest is kept. */
  readonly previous?: Installation;
  /** Every run that has packages may see these. */
  readonly isCommon?: boolean;
}

export interface Wheel {
  /** Its name and exact version. */
  readonly requirement: string;
  readonly hashes: readonly string[];
  /** What is still to be downloaded, if the index tells. */
  readonly bytes?: number;
}

/** Versions that fit together. */
export interface Solution {
  readonly versions: readonly string[];
  readonly wheels: readonly Wheel[];
  /** For npm, the files that `npm ci` reads. */
  readonly project?: Readonly<Record<string, string>>;
}

export interface Resolution extends ResolveRequest, Solution {
  readonly failures: readonly PackageFailure[];
  readonly notes: readonly string[];
}

/** Arguments and results are JSON. A method rejects if an index or a program is out of reach. */
export interface Installer {
  find(lists: readonly PackageList[]): Promise<(Installation | null)[]>;
  /** The names of the packages that the system's Python has. */
  systemPackages(): Promise<readonly string[]>;
  /** Downloads no package. Gives `null` if it can add nothing to `previous`. */
  resolve(request: ResolveRequest): Promise<Resolution | null>;
  download(
    request: { wheel: Wheel } & Pick<ResolveRequest, "limit" | "isCommon">,
  ): Promise<PackageFailure | null>;
  /** Installs what is npm's, and records the list, which runs then find. */
  finish(resolution: Resolution): Promise<Installation>;
}

/** Why some requirements cannot be had. */
export type Obstacle = Omit<PackageFailure, "what">;

export function tooLarge(limit: number): Obstacle {
  return {
    reason: `it passes the limit of ${formatBytes(limit)}`,
    fix: "Ask for less.",
    isTooLarge: true,
  };
}

export function bytesOf(wheels: readonly Wheel[]): number {
  return wheels.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
}
