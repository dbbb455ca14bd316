/** Each wheel is unpacked and compiled once, in a folder of its own. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Installer, tooLarge, type Wheel } from "../installer.ts";
import { type PackageFailure, shortHash } from "../package_list.ts";
import { type Interpreter, makeOnce, packagesFolder } from "./cache.ts";
import { diskUse, ProgramError, runProgram } from "./run_program.ts";
import { uvPip } from "./uv.ts";

function folderOf(wheel: Wheel, python: Interpreter, isCommon = false): string {
  return join(
    packagesFolder(python),
    isCommon ? "common" : "parts",
    `${wheel.requirement.replace("==", "-")}-${shortHash(wheel.hashes)}`,
  );
}

export function installedWheel(
  wheel: Wheel,
  python: Interpreter,
): string | undefined {
  return [folderOf(wheel, python, true), folderOf(wheel, python)]
    .find((folder) => existsSync(folder));
}

export async function installWheel(
  { wheel, limit, isCommon }: Parameters<Installer["download"]>[0],
  python: Interpreter,
  signal: AbortSignal,
): Promise<PackageFailure | null> {
  if (!isCommon && installedWheel(wheel, python)) return null;
  const what = wheel.requirement;
  try {
    await makeOnce(folderOf(wheel, python, isCommon), async (draft) => {
      const wanted = join(draft, "wanted.txt");
      Deno.writeTextFileSync(wanted, [what, ...wheel.hashes].join(" --hash="));
      const args = ["--no-deps", `--prefix=${draft}`, "-r", wanted];
      await uvPip("install", args, python, signal);
      if (limit && wheel.bytes === undefined && await diskUse(draft) > limit) {
        throw new RangeError();
      }
      followPath(join(draft, "bin"));
      // A run cannot write here, so it is compiled now. A file that is not Python 3 is no fault.
      await runProgram([
        ...[python.executable, "-I", "-S", "-m", "compileall", "-qq"],
        ...["-x", "site-packages/.*/tests/", draft],
      ], { signal }).catch(() => signal.throwIfAborted());
    });
    return null;
  } catch (error) {
    if (error instanceof RangeError) return { what, ...tooLarge(limit!) };
    if (!(error instanceof ProgramError)) throw error;
    return error.stderr.includes("Hash mismatch")
      ? {
        what,
        reason: "the download does not have the hash that is asked for",
        fix: "Find out which of the two is wrong.",
      }
      : { what, reason: error.message, fix: "Run prepare again." };
  }
}

/** Makes a wheel's programs start the run's Python, in place of the bare one. */
function followPath(bin: string): void {
  for (const { name, isFile } of existsSync(bin) ? Deno.readDirSync(bin) : []) {
    const file = join(bin, name);
    if (!isFile || Deno.statSync(file).size > 1e6) continue;
    const text = Deno.readTextFileSync(file);
    const start = /^#!(.*python.*|\/bin\/sh\n'''exec' .*\n' ''')\n/.exec(text);
    if (!start) continue;
    // The file may be a link into uv's cache.
    Deno.removeSync(file);
    Deno.writeTextFileSync(
      file,
      `#!/usr/bin/env python3\n${text.slice(start[0].length)}`,
      { mode: 0o755 },
    );
  }
}
