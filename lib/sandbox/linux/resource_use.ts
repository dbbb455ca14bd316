import type { ResourceUse } from "../back_end.ts";
import { diskAt } from "../run_limits.ts";

/** Adds up the processes in the `/proc` of the run whose first process is `pid`. */
export function resourceUse(
  pid: number,
): ResourceUse | undefined {
  const proc = `/proc/${pid}/root/proc`;
  let ids: string[];
  try {
    ids = [...Deno.readDirSync(proc)].map(({ name }) => name).filter(Number);
  } catch {
    return undefined;
  }
  function sum(file: string, fields: RegExp): number {
    let total = 0;
    for (const id of ids) {
      try {
        const text = Deno.readTextFileSync(`${proc}/${id}/${file}`);
        for (const [, amount] of text.matchAll(fields)) total += Number(amount);
      } catch { /* It has ended. */ }
    }
    return total;
  }
  /** A file in `/dev/shm` takes memory whether or not a process has it mapped. */
  function memoryIn(file: string, anonymous: RegExp, shared: RegExp): number {
    const inFiles = diskAt(`/proc/${pid}/root/dev/shm`)?.used ?? 0;
    return 1024 * sum(file, anonymous) +
      Math.max(1024 * sum(file, shared), inFiles);
  }
  return {
    // The first is the sandbox's own.
    processes: ids.length - 1,
    memoryBytes: memoryIn(
      "status",
      /^RssAnon:\s*(\d+)/gm,
      /^RssShmem:\s*(\d+)/gm,
    ),
    exactMemoryBytes: () =>
      memoryIn("smaps_rollup", /^Pss_Anon:\s*(\d+)/gm, /^Pss_Shmem:\s*(\d+)/gm),
    writtenBytes: sum("io", /^wchar: (\d+)/gm),
  };
}
