import type { ResourceUse } from "../back_end.ts";

/** Adds up the processes in the `/proc` of the run whose first process is `pid`. */
export function resourceUse(
  pid: number,
  memoryLimit: number,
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
  const resident = 1024 * sum("status", /^Rss(?:Anon|Shmem):\s*(\d+)/gm);
  return {
    // The first is the sandbox's own.
    processes: ids.length - 1,
    // That counts a page once for each process that shares it. The true share is slow to read.
    memoryBytes: resident > memoryLimit
      ? 1024 * sum("smaps_rollup", /^Pss_(?:Anon|Shmem):\s*(\d+)/gm) || resident
      : resident,
    writtenBytes: sum("io", /^wchar: (\d+)/gm),
  };
}
