import { basename, extname } from "node:path";
import { quote } from "../../util/text.ts";

const BY_EXTENSION = new Map([
  [".py", "python3"],
  ...[".sh", ".bash"].map((name) => [name, "bash"] as const),
  ...[".js", ".mjs", ".cjs"].map((name) => [name, "node"] as const),
  ...[".ts", ".mts"].map((name) => [name, "deno"] as const),
]);

/** Whether to list a file as a script. Only a likely one is opened to look for `#!`. */
export function isScript(path: string, file: string): boolean {
  const extension = extname(path).toLowerCase();
  if (BY_EXTENSION.has(extension)) return basename(path) !== "__init__.py";
  try {
    return /^(|\.rb|\.pl|\.php|\.r|\.zsh)$/.test(extension) &&
      shebangOf(file) !== undefined;
  } catch {
    return false;
  }
}

function shebangOf(file: string): string[] | undefined {
  using opened = Deno.openSync(file);
  const head = new Uint8Array(512);
  const text = new TextDecoder().decode(
    head.subarray(0, opened.readSync(head) ?? 0),
  );
  return /^#!(.*)/.exec(text)?.[1].match(/\S+/g) ?? undefined;
}

/** The program and options that a script's extension or `#!` line asks for. */
export function interpreterOf(file: string): string[] {
  const known = BY_EXTENSION.get(extname(file).toLowerCase());
  if (known) return [known];
  const words = shebangOf(file);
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
