import { existsSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { quote } from "../../../util/text.ts";
import type { Job } from "../messages.ts";
import type { System } from "./find_system.ts";
import type { Environment } from "./python_environment.ts";

const BY_EXTENSION = new Map([
  [".py", "python3"],
  ...[".sh", ".bash"].map((name) => [name, "bash"] as const),
  ...[".js", ".mjs", ".cjs"].map((name) => [name, "node"] as const),
  ...[".ts", ".mts"].map((name) => [name, "deno"] as const),
]);

/** The program and options that a script's extension or `#!` line asks for. */
export function interpreterOf(file: string): string[] {
  const known = BY_EXTENSION.get(extname(file).toLowerCase());
  if (known) return [known];
  using opened = Deno.openSync(file);
  const head = new Uint8Array(512);
  const text = new TextDecoder().decode(
    head.subarray(0, opened.readSync(head) ?? 0),
  );
  const words = /^#!(.*)/.exec(text)?.[1].match(/\S+/g);
  if (!words) {
    throw new Error(
      `${
        quote(basename(file))
      } is not a script: it has no #! line, and does not end in ${
        [...BY_EXTENSION.keys()].join(", ")
      }`,
    );
  }
  const [program = "", ...options] = basename(words[0]) === "env"
    ? words.slice(words[1] === "-S" ? 2 : 1)
    : words;
  const name = basename(program);
  // `uv run` would install packages, which only `prepare` does.
  if (name === "uv") return ["python3"];
  if (/^python3?$/.test(name)) return ["python3", ...options];
  return name === "node" || name === "deno" ? [name] : [program, ...options];
}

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
