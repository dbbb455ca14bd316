import { truncate } from "../../../util/text.ts";

export interface ProgramOptions {
  /** Default: the root, where a program finds the operator's settings and no project's. */
  readonly cwd?: string;
  readonly signal?: AbortSignal;
}

/** A program ended with an error. */
export class ProgramError extends Error {
  constructor(readonly stderr: string) {
    super(truncate(stderr.replace(/\s+/g, " ").trim(), 500));
  }
}

/** Gives a program's stdout. @throws {ProgramError} if it fails. */
export async function runProgram(
  [program, ...args]: readonly string[],
  { cwd = "/", signal }: ProgramOptions = {},
): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(program, {
    args,
    cwd,
    signal,
    stdin: "null",
    env: { NO_COLOR: "1" },
  }).output();
  signal?.throwIfAborted();
  const decoder = new TextDecoder();
  if (!success) throw new ProgramError(decoder.decode(stderr));
  return decoder.decode(stdout);
}

/** The bytes that a folder takes, which may be changing. */
export async function diskUse(folder: string): Promise<number> {
  const { stdout } = await new Deno.Command("du", { args: ["-sk", folder] })
    .output();
  return parseInt(new TextDecoder().decode(stdout)) * 1024;
}
