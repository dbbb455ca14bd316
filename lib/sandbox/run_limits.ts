/** Measures a run many times a second, for the limits that the kernel cannot enforce for it. */

import fs from "node:fs";
import { formatBytes, LIMITS } from "../util/limits.ts";
import type { ConfinedCommand, ResourceUse } from "./back_end.ts";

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

/** Create it before the run starts, since it notes the free space of each disk. */
export function createLimitCheck(
  { mounts, memoryBytes }: ConfinedCommand,
): LimitCheck {
  const disks = [...mounts.values()].flatMap((mount) =>
    mount.mode === "write" ? diskAt(mount.source ?? mount.path) ?? [] : []
  );
  let written = 0;

  return (use, { ranAloneSinceLastCheck }) => {
    if (use && use.memoryBytes > memoryBytes) {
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
  free: number;
  /** What the run has taken of it while it was below the floor. */
  overdrawn: number;
}

export function diskAt(path: string): Disk | undefined {
  try {
    const { bavail, blocks, bsize } = fs.statfsSync(path);
    const share = Math.ceil(blocks * bsize / 20 / 2 ** 20) * 2 ** 20;
    const floor = Math.min(LIMITS.freeDiskBytes, share);
    return { path, free: bavail * bsize, floor, overdrawn: 0 };
  } catch {
    return undefined;
  }
}
