/** Starts the programs that install packages. */

import { truncate } from "../../util/text.ts";

/** Enough to hide an index's delay, and few enough for a small machine. */
const CONCURRENCY = 6;

export class ProgramError extends Error {
  constructor(readonly stderr: string) {
    super(truncate(stderr.replace(/\s+/g, " ").trim(), 500));
  }
}

/**
 * Gives a program's stdout. By default it runs in `/`, where it finds no project's settings.
 *
 * @throws {ProgramError} if it fails.
 */
export async function runProgram(
  [program, ...args]: readonly string[],
  signal?: AbortSignal,
  cwd = "/",
): Promise<string> {
  const options = { args, cwd, signal, env: { NO_COLOR: "1" } };
  const command = new Deno.Command(program, { ...options, stdin: "null" });
  const { success, stdout, stderr } = await command.output();
  signal?.throwIfAborted();
  const decoder = new TextDecoder();
  if (!success) throw new ProgramError(decoder.decode(stderr));
  return decoder.decode(stdout);
}

/** The bytes that a folder takes. `du` fails on one that is changing, and still gives a sum. */
export async function diskUse(folder: string): Promise<number> {
  const command = new Deno.Command("du", { args: ["-sk", folder] });
  return parseInt(new TextDecoder().decode((await command.output()).stdout)) *
    1024;
}

/** Maps a few items at a time. */
export async function inParallel<T, U>(
  items: readonly T[],
  work: (item: T) => Promise<U>,
): Promise<U[]> {
  const results: U[] = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: CONCURRENCY }, async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  }));
  return results;
}
