/** Starts the programs that install packages. */

import type { Python, System } from "../../sandbox/find_system.ts";
import type { Sandboxes } from "../../sandbox/open_sandboxes.ts";
import { truncate } from "../../util/text.ts";

/** Enough to hide an index's delay, and few enough for a small machine. */
const CONCURRENCY = 6;

/** What installing needs of the machine. */
export interface Tools {
  readonly system: System;
  /** Ends the programs that were started. */
  readonly signal: AbortSignal;
  /** Opens the sandbox, which only a build needs. */
  sandboxes(): Promise<Sandboxes>;
}

export interface PythonTools extends Tools {
  readonly python: Python;
}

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

/** The bytes that some folders take. `du` fails on one that is changing, and still gives a sum. */
export async function diskUse(...folders: string[]): Promise<number> {
  const { stdout } = await new Deno.Command("du", {
    args: ["-skc", ...folders],
  }).output();
  return parseInt(new TextDecoder().decode(stdout).trim().split("\n").at(-1)!) *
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
