import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Job } from "../messages.ts";
import type { System } from "./find_system.ts";
import type { Environment } from "./python_environment.ts";

/** The words before a script's path. That path is absolute, so no option can follow it. */
export function commandFor(
  [program, ...options]: readonly string[],
  { folder }: Job,
  { node, deno }: System,
  python: Environment,
  online: boolean,
): string[] {
  const missing = (name: string): never => {
    throw new Error(
      `it needs ${name}, which is not on the server's PATH. The operator can install it`,
    );
  };
  if (program === "python3") {
    return [python.executable ?? missing(program), ...options];
  }
  if (program !== "node" && program !== "deno") return [program, ...options];
  // The proxy is the only way out, and the `fetch` of an older Node ignores it.
  if (program === "node" && node && (node.usesProxy || !online || !deno)) {
    return [node.executable];
  }
  const has = (name: string): boolean => existsSync(join(folder, name));
  const config = ["deno.json", "deno.jsonc"].find(has);
  return [
    deno ?? missing(program),
    ...["run", "--allow-all", "--quiet", "--no-lock", "--cached-only"],
    "--unstable-detect-cjs",
    `--node-modules-dir=${has("node_modules") ? "manual" : "none"}`,
    config ? `--config=${join(folder, config)}` : "--no-config",
  ];
}
