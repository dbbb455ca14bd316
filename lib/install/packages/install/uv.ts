import { ProgramError, runProgram } from "./run_program.ts";
import type { Interpreter } from "./cache.ts";

/** Runs `uv pip`. It takes wheels only, so no code of a package runs. */
export function uvPip(
  command: "compile" | "install" | "list",
  args: readonly string[],
  { executable }: Interpreter,
  signal: AbortSignal,
): Promise<string> {
  return runProgram([
    ...["uv", "pip", command, "--quiet"],
    ...command === "list" ? [] : ["--only-binary=:all:"],
    ...["--python", executable, ...args],
  ], { signal }).catch((error) => {
    if (error instanceof Deno.errors.NotFound) {
      throw new Error("uv is not on PATH. Install it with: pip install uv");
    }
    if (
      error instanceof ProgramError &&
      /unexpected argument|invalid value/.test(error.stderr)
    ) {
      throw new Error(
        "this uv is too old. Upgrade it with: pip install --upgrade uv",
      );
    }
    throw error;
  });
}
