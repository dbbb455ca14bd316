/** Measures a run many times a second, for the limits that the kernel cannot enforce for it. */

import { formatBytes, LIMITS } from "../util/limits.ts";
import { infoOf } from "../util/paths.ts";
import type { ConfinedCommand, ResourceUse } from "./back_end.ts";
import fs from "node:fs";

/** Returns the limit that a run has passed, if any, to complete "It was ended, because". */
export type LimitCheck = (
  use: ResourceUse | undefined,
  facts: { ranAloneSinceLastCheck: boolean },
) => string | undefined;

/** Calls `measure`, more often at first, until the result is disposed of. */
export function keepMeasuring(measure: () => void): Disposable {
  const since = performance.now();
  let timer = setTimeout(function again() {
    measure();
    timer = setTimeout(again, performance.now() - since < 2000 ? 25 : 100);
  }, 25);
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}

/** What all runs of a server may take together: half of what the machine or its container has. */
export function sharedMemoryLimit(): number {
  const ofContainer = ["memory.max", "memory/memory.limit_in_bytes"]
    .map((name) => `/sys/fs/cgroup/${name}`)
    .map((file) =>
      infoOf(file) && Number(Deno.readTextFileSync(file)) || Infinity
    );
  return Math.floor(
    Math.min(Deno.systemMemoryInfo().total, ...ofContainer) / 2 ** 21,
  ) * 2 ** 20;
}

const exactMemory = (use: ResourceUse): number =>
  use.exactMemoryBytes() || use.memoryBytes;

/** The latest use of each run of a server, and the memory that they may take together. */
export interface AllRuns {
  readonly uses: Map<LimitCheck, ResourceUse>;
  readonly memoryBytes: number;
}

function isLargestPastLimit(
  use: ResourceUse,
  { uses, memoryBytes }: AllRuns,
): boolean {
  const all = [...uses.values()];
  const total = (of: (use: ResourceUse) => number): number =>
    all.reduce((sum, one) => sum + of(one), 0);
  return total((one) => one.memoryBytes) > memoryBytes &&
    all.every((other) => other.memoryBytes <= use.memoryBytes) &&
    total(exactMemory) > memoryBytes;
}

/** Create it before the run starts, since it notes the free space of each disk. Its last call has no `use`. */
export function createLimitCheck(
  { mounts, memoryBytes }: ConfinedCommand,
  all: AllRuns,
): LimitCheck {
  const disks = [...mounts.values()].flatMap((mount) =>
    mount.mode === "write" ? diskAt(mount.source ?? mount.path) ?? [] : []
  );
  let written = 0;

  return function check(use, { ranAloneSinceLastCheck }) {
    if (use) all.uses.set(check, use);
    else all.uses.delete(check);

    if (use && isLargestPastLimit(use, all)) {
      return `it was the largest run when all of them together passed the limit of ${
        all.memoryBytes / 2 ** 20
      } MB of memory, which is half of the machine's`;
    }
    if (
      use && use.memoryBytes > memoryBytes && exactMemory(use) > memoryBytes
    ) {
      const megabytes = memoryBytes / 2 ** 20;
      return `it passed the limit of ${megabytes} MB of memory (--max-memory)`;
    }
    if (use && use.processes > LIMITS.runProcesses) {
      return `it passed the limit of ${LIMITS.runProcesses} processes`;
    }
    const wrote = (use?.writtenBytes ?? written) - written;
    written += wrote;
    // A run that frees space goes on, and so does one that is idle while another fills the disk.
    for (const disk of disks) {
      const { free } = diskAt(disk.path) ?? disk;
      const taken = disk.free - free;
      disk.free = free;
      if (free >= disk.floor) disk.overdrawn = 0;
      else if (ranAloneSinceLastCheck || wrote > taken / 10) {
        disk.overdrawn += taken;
      }
      if (disk.overdrawn > disk.floor / 64) {
        const floor = formatBytes(disk.floor);
        return `it left less than the floor of ${floor} of free disk space`;
      }
    }
  };
}

interface Disk {
  readonly path: string;
  readonly floor: number;
  readonly used: number;
  free: number;
  /** What the run has taken of it while it was below the floor. */
  overdrawn: number;
}

export function diskAt(path: string): Disk | undefined {
  try {
    const { bavail, bfree, blocks, bsize } = fs.statfsSync(path);
    const share = Math.ceil(blocks * bsize / 20 / 2 ** 20) * 2 ** 20;
    const floor = Math.min(LIMITS.freeDiskBytes, share);
    return {
      path,
      free: bavail * bsize,
      used: (blocks - bfree) * bsize,
      floor,
      overdrawn: 0,
    };
  } catch {
    return undefined;
  }
}
