import { isAbsolute, normalize } from "node:path";
import {
  asObject,
  isObject,
  isString,
  type JsonObject,
  without,
} from "../../util/json.ts";
import type { Report } from "../diagnostic.ts";
import {
  type Declaration,
  parseDeclaration,
} from "../permissions/declaration.ts";
import type { Reject } from "./contract.ts";
import { rejectMisplaced } from "./misplaced.ts";
import { parseToml, tomlLines } from "./toml.ts";

export interface Manifest {
  /** The plain keys of `[effector]`, and the tables beside it. */
  readonly fields: JsonObject;
  /** The `interface` and `types` tables, which `parseContract` reads. */
  readonly tables: JsonObject;
  readonly declaration?: Declaration;
  readonly entry?: string;
  /** The file with a workflow's steps. */
  readonly pipeline?: string;
  /** Reports an error at a path below `[effector]`. */
  readonly reject: Reject;
}

const MODULE = /\.([cm]?[jt]s|[jt]sx|py)$/i;

/** Reads an effector.toml. After any error, the result must not be served. */
export function parseManifest(
  text: string,
  report: Report,
): Manifest | undefined {
  const parsed = parseToml(text);
  if ("problem" in parsed) {
    const { problem, fix, line, overLimit } = parsed;
    const state = overLimit ? "too complex" : "not valid TOML";
    return void report.error(`The manifest is ${state}: ${problem}`, fix, line);
  }
  const lineOf = tomlLines(text);
  const rejectAt: Reject = (path, cause, fix) =>
    report.error(cause, fix, lineOf(path));
  const reject: Reject = (path, cause, fix) =>
    rejectAt(["effector", ...path], cause, fix);
  rejectMisplaced(parsed.value, rejectAt);
  warnOfUnreadKeys(
    parsed.value,
    (path, cause, fix) => report.warn(cause, fix, lineOf(path)),
  );

  const { effector, runtime } = parsed.value;
  const generic = asObject(runtime).generic;
  if (!isObject(effector) && !(effector === undefined && generic)) {
    return void report.error(
      "The manifest has no [effector] table",
      "Start it with the header [effector], or delete the file.",
      1,
    );
  }
  const { interface: contract, types, permissions } = asObject(effector);
  const fields = {
    ...without(parsed.value, ["effector"]),
    ...without(asObject(effector), ["interface", "types", "permissions"]),
  };
  for (const key of ["name", "description", "version"]) {
    if (fields[key] !== undefined && !isString(fields[key])) {
      fields[key] = asTyped(text, key);
    }
  }
  const pipeline = fields.type === "workflow"
    ? pipelineIn(asObject(runtime))
    : undefined;
  const entry = generic === undefined || pipeline
    ? undefined
    : readEntry(generic, rejectAt);
  const runs = entry !== undefined && MODULE.test(entry);
  const elsewhere = Object.entries(asObject(runtime)).find(
    ([name, table]) => {
      const { entry } = asObject(table);
      // Other hosts name the instructions as their entry. `mcp` has its own warning.
      return name !== "mcp" && isString(entry) && !/\.md$/i.test(entry);
    },
  )?.[0];
  if (entry !== undefined && !runs) {
    report.warn(
      "The entry is not JavaScript, TypeScript or Python, so the skill is served as instructions",
      "Name a module that exports execute. It can start other programs that the skill declares.",
      lineOf(["runtime", "generic", "entry"]),
    );
  } else if (generic === undefined && elsewhere && !pipeline) {
    report.warn(
      `[runtime.${elsewhere}] is not read, so the skill is served as instructions`,
      "To run its code, write the header as [runtime.generic].",
      lineOf(["runtime", elsewhere]),
    );
  }
  return {
    fields,
    tables: { interface: contract, types },
    declaration: permissions === undefined
      ? undefined
      : readPermissions(permissions, reject),
    entry: runs ? entry : undefined,
    pipeline,
    reject,
  };
}

/** A module under `[runtime.generic]` comes before another host's pipeline. */
function pipelineIn({ generic, openclaw }: JsonObject): string | undefined {
  const path = entryOf(generic ?? openclaw);
  return path && /\.ya?ml$/i.test(path) ? path : undefined;
}

function readPermissions(
  table: unknown,
  reject: Reject,
): Declaration | undefined {
  if (!isObject(table) || table instanceof Date) {
    return void reject(
      ["permissions"],
      "permissions must be one table",
      "Write the header [effector.permissions], then lines like network = true.",
    );
  }
  const declaration = parseDeclaration(table);
  for (const { key, cause, fix } of declaration.problems) {
    reject(["permissions", key], cause, fix);
  }
  return declaration;
}

/** A runtime's entry, if it lies inside the skill's folder. */
function entryOf(runtime: unknown): string | undefined {
  const { entry } = asObject(runtime);
  const path = isString(entry)
    ? normalize(entry.trim().replaceAll("\\", "/"))
    : ".";
  return path !== "." && !isAbsolute(path) && !/^\.\.($|[/\\])/.test(path)
    ? path
    : undefined;
}

function readEntry(generic: unknown, reject: Reject): string | undefined {
  const path = entryOf(generic);
  if (path !== undefined) return path;
  reject(
    ["runtime", "generic", "entry"],
    "entry must name a module inside the skill's folder",
    `Write it like entry = "main.ts".`,
  );
}

/**
 * Gives an unquoted value as it was typed, because TOML reads `1.0` as the
 * number 1.
 */
function asTyped(text: string, key: string): string | undefined {
  const line =
    text.split("\n")[(tomlLines(text)(["effector", key]) ?? 0) - 1] ?? "";
  return new RegExp(`${key}["']?\\s*=\\s*([\\w.:+-]+)`).exec(line)?.[1];
}

/** Reports a warning about the value at `path`. */
type Warn = (path: readonly string[], cause: string, fix: string) => void;

/**
 * The keys of the Effector specification that would change a tool, and that
 * this server does not act on.
 */
const UNREAD: readonly [path: string, effect: string, fix: string][] = [
  [
    "runtime.mcp.entry",
    "that server is not started",
    "To run code, name a module under [runtime.generic].",
  ],
  [
    "runtime.mcp.tool.input-schema",
    "calls are not checked against it",
    "Write the schema as a table under [effector.interface.input-schema].",
  ],
  [
    "runtime.mcp.tool.output-schema",
    "results are not checked against it",
    "Write the schema as a table under [effector.interface.output-schema].",
  ],
  [
    "effector.prompt.entry",
    "that file is not the skill's instructions",
    "Put the prompt in SKILL.md, or link to the file from there.",
  ],
];

function valueAt(table: JsonObject, path: string): unknown {
  return path.split(".").reduce<unknown>(
    (value, key) => asObject(value)[key],
    table,
  );
}

export function warnOfUnreadKeys(manifest: JsonObject, warn: Warn): void {
  if (!manifest.runtime && !asObject(manifest.effector).prompt) return;
  for (const [path, effect, fix] of UNREAD) {
    const value = valueAt(manifest, path);
    if (
      value === undefined ||
      (isString(value) && /^(\.\/)?skill\.md$/i.test(value))
    ) continue;
    warn(path.split("."), `${path} is not read, so ${effect}`, fix);
  }
}
