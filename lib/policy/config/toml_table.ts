import { type Diagnostic, reportTo } from "../../skills/diagnostic.ts";
import { readText } from "../../skills/format/text.ts";
import { parseToml, tomlLines } from "../../skills/format/toml.ts";
import { isObject, type JsonObject, own } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { type ValueKind, valueProblem } from "./values.ts";

/** A table in one of the operator's files. Each method throws a `UsageError` with the line. */
export interface TomlTable {
  readonly file: string;
  readonly values: JsonObject;
  line(...keys: string[]): number | undefined;
  fail(problem: string, ...keys: string[]): never;
  /** Refuses every key but these. */
  allowOnly(keys: readonly string[]): void;
  optional<T>(key: string, kind: ValueKind<T>): T | undefined;
  required<T>(key: string, kind: ValueKind<T>): T;
  table(key: string): TomlTable | undefined;
  /** The tables `[key.NAME]`, by name. */
  tables(key: string): [name: string, table: TomlTable][];
  /** The tables `[[key]]`. */
  array(key: string): TomlTable[];
}

/** @throws {UsageError} if the file cannot be read. */
export function readOperatorText(file: string): string {
  const problems: Diagnostic[] = [];
  const text = readText(file, LIMITS.skillFileBytes, reportTo(problems, file));
  if (text !== undefined) return text;
  throw new UsageError(`${file}: ${problems[0].cause}. ${problems[0].fix}`);
}

/** @throws {UsageError} if the file cannot be read, or is not TOML. */
export function readTomlFile(file: string): TomlTable {
  return parseTomlFile(file, readOperatorText(file));
}

/** The same, for the text that a file is about to have. */
export function parseTomlFile(file: string, text: string): TomlTable {
  const parsed = parseToml(text);
  if ("problem" in parsed) {
    throw new UsageError(
      `${
        place(file, parsed.line)
      }: The file is not TOML: ${parsed.problem}. ${parsed.fix}`,
    );
  }
  return tableAt(file, tomlLines(text), [], parsed.value);
}

function place(file: string, line: number | undefined): string {
  return line === undefined ? file : `${file}:${line}`;
}

function tableAt(
  file: string,
  lineOf: ReturnType<typeof tomlLines>,
  path: readonly string[],
  values: JsonObject,
): TomlTable {
  const line: TomlTable["line"] = (...keys) => lineOf([...path, ...keys]);
  const where = path.length > 0 ? ` of [${path.join(".")}]` : "";

  function fail(problem: string, ...keys: string[]): never {
    throw new UsageError(`${place(file, line(...keys))}: ${problem}`);
  }

  function optional<T>(key: string, kind: ValueKind<T>): T | undefined {
    const value = own(values, key);
    if (value === undefined || kind.accepts(value)) return value as T;
    fail(`${valueProblem(key, kind, value)}`, key);
  }

  function table(key: string): TomlTable | undefined {
    const value = own(values, key);
    if (value === undefined) return undefined;
    if (isObject(value)) return tableAt(file, lineOf, [...path, key], value);
    fail(`${quote(key)}${where} must be a table.`, key);
  }

  return {
    file,
    values,
    line,
    fail,
    optional,
    table,
    allowOnly(keys) {
      const key = Object.keys(values).find((key) => !keys.includes(key));
      if (key === undefined) return;
      const hint = didYouMean(key, keys) || ` Use ${keys.join(", ")}.`;
      fail(`${quote(key)} is not a key${where}.${hint}`, key);
    },
    required: (key, kind) =>
      optional(key, kind) ?? fail(`The key ${key}${where} is missing.`),
    array(key) {
      const items = own(values, key) ?? [];
      if (!Array.isArray(items) || !items.every(isObject)) {
        fail(`Start each entry of ${key} with [[${key}]].`, key);
      }
      return items.map((item, index) =>
        tableAt(
          file,
          (keys) => lineOf(keys.toSpliced(path.length + 1, 0, `${index}`)),
          [...path, key],
          item,
        )
      );
    },
    tables(key) {
      const parent = table(key);
      return Object.keys(parent?.values ?? {}).flatMap((name) => {
        const child = parent?.table(name);
        return child ? [[name, child]] : [];
      });
    },
  };
}
