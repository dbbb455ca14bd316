import { existsSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import type { PackageEnvironment } from "../../install/packages/environment.ts";
import type { System } from "../../sandbox/find_system.ts";
import { isWithin } from "../../util/paths.ts";

/** Deno's own test for CommonJS overlooks an `await` inside a top-level block. */
const isLoneModule = (source: string): boolean =>
  /\bawait\b/.test(source) &&
  !/\b(require|exports|__dirname|__filename)\b|^\s*import\b[^(]/m.test(source);

/** The words before a script's path. That path is absolute, so no option can follow it. */
export function commandFor(
  [program, ...options]: readonly string[],
  folders: readonly string[],
  { node, deno, read }: System,
  { python, nodeModules }: PackageEnvironment,
  online: boolean,
  source: () => string,
): string[] {
  const missing = (name: string): never => {
    throw new Error(
      `it needs ${name}, which is not on the server's PATH. The operator can install it`,
    );
  };
  if (program === "python3") {
    return [python ?? missing(program), ...options];
  }
  if (program !== "node" && program !== "deno") {
    // A #! line gives the place that the program has on its author's machine.
    const isHere = isAbsolute(program) && existsSync(program) &&
      [...folders, ...read].some((path) => isWithin(path, program));
    return [isHere ? program : basename(program), ...options];
  }
  // The proxy is the only way out, and the `fetch` of an older Node ignores it.
  if (program === "node" && node && (node.usesProxy || !online || !deno)) {
    return [node.executable];
  }
  const [folder] = folders;
  const has = (name: string): boolean =>
    folder !== undefined && existsSync(join(folder, name));
  const config = ["deno.json", "deno.jsonc"].find(has);
  return [
    deno ?? missing(program),
    ...["run", "--allow-all", "--quiet", "--no-lock", "--cached-only"],
    // Most scripts are written for Node, Bun or tsx.
    "--sloppy-imports",
    ...isLoneModule(source()) ? [] : ["--unstable-detect-cjs"],
    `--node-modules-dir=${
      nodeModules || has("node_modules") ? "manual" : "none"
    }`,
    config ? `--config=${join(folder, config)}` : "--no-config",
  ];
}
