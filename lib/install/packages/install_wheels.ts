/** Installs each wheel once, in a folder of its own. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Python } from "../../sandbox/find_system.ts";
import { makeOnce, packagesFolder } from "./cache.ts";
import {
  type Installation,
  type Obstacle,
  type PackageFailure,
  type Resolution,
  shortHash,
  tooLarge,
  type Wheel,
} from "./package_list.ts";
import {
  diskUse,
  ProgramError,
  type PythonTools,
  runProgram,
} from "./programs.ts";
import { uvPip } from "./uv.ts";

export interface WheelRequest
  extends Pick<Resolution, "limit" | "isShared" | "python"> {
  readonly wheel: Wheel;
}
export function wheelFolder(
  { wheel, isShared }: WheelRequest,
  python: Python,
): string {
  const name = wheel.requirement.replace("==", "-");
  const [common, own] = ["common", "parts"].map((kind) =>
    join(packagesFolder(python), kind, `${name}-${shortHash(wheel.hashes)}`)
  );
  return isShared || existsSync(common) ? common : own;
}
export async function installWheels(
  { wheels, limit, isShared }: Resolution,
  tools: PythonTools,
): Promise<Pick<Installation, "versions" | "parts" | "failures">> {
  const versions: string[] = [];
  const parts: string[] = [];
  const failures: PackageFailure[] = [];
  for (const wheel of wheels) {
    const part = await installWheel({ wheel, limit, isShared }, tools);
    if (typeof part === "string") {
      versions.push(wheel.requirement);
      parts.push(part);
    } else failures.push({ what: wheel.requirement, ...part });
  }
  return { versions, parts, failures };
}
/** Gives the wheel's folder. */
export async function installWheel(
  request: WheelRequest,
  tools: PythonTools,
): Promise<string | Obstacle> {
  const { wheel: { requirement, hashes, bytes }, limit } = request;
  const { python, signal } = tools;
  try {
    return await makeOnce(wheelFolder(request, python), async (draft) => {
      const line = [requirement, ...hashes].join(" --hash=");
      Deno.writeTextFileSync(join(draft, "wanted.txt"), line);
      // A run cannot follow a symbolic link into uv's cache, whatever the operator's link mode is.
      const options = [
        "--no-deps",
        "--only-binary=:all:",
        "--link-mode=hardlink",
        "--prefix=.",
      ];
      const args = ["install", ...options, "-r", "wanted.txt"];
      await uvPip(args, draft, tools);
      if (limit && bytes === undefined && await diskUse(draft) > limit) {
        throw new RangeError();
      }
      rewriteShebangs(join(draft, "bin"));
      // A run cannot write here, so it is compiled now. A file that is not Python 3 is no fault.
      const compileAll = [python.executable, "-I", "-S", "-m", "compileall"];
      await runProgram(
        [...compileAll, "-qq", "-x", "site-packages/.*/tests/", draft],
        signal,
      ).catch(() => signal.throwIfAborted());
    });
  } catch (error) {
    if (error instanceof RangeError) return tooLarge(limit!);
    if (!(error instanceof ProgramError)) throw error;
    return error.stderr.includes("Hash mismatch")
      ? {
        reason: "the download does not have the hash that is asked for",
        fix: "Find out which of the two is wrong.",
      }
      : { reason: error.message, fix: "Run prepare again." };
  }
}
/** Makes a wheel's programs start the run's Python, since the system's lacks their packages. */
function rewriteShebangs(bin: string): void {
  for (const { name, isFile } of existsSync(bin) ? Deno.readDirSync(bin) : []) {
    const file = join(bin, name);
    if (!isFile || Deno.statSync(file).size > 1e6) continue;
    const text = Deno.readTextFileSync(file);
    const start = /^#!(.*python.*|\/bin\/sh\n'''exec' .*\n' ''')\n/.exec(text);
    if (!start) continue;
    // The file may be a hard link into uv's cache.
    Deno.removeSync(file);
    const rewritten = `#!/usr/bin/env python3\n${text.slice(start[0].length)}`;
    Deno.writeTextFileSync(file, rewritten, { mode: 0o755 });
  }
}
