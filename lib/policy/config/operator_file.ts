import { dirname, join, resolve } from "node:path";
import { INTERFACE_KEYS, parseContract } from "../../skills/format/contract.ts";
import { grantProblem, KINDS } from "../../skills/permissions/scope.ts";
import type { SkillTable } from "../../skills/skill.ts";
import { isStrings } from "../../util/json.ts";
import { absolutePath } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import {
  type NamedOption,
  OPTIONS,
  type Options,
  resolvePaths,
} from "./options.ts";
import { GRANT_KEYS, readGrants } from "./read_grants.ts";
import {
  GIT_URL,
  PATH_IN_REPOSITORY,
  readSourceEntries,
  type SourceEntry,
} from "./source_entries.ts";
import { readTeam, type Team, TEAM_KEYS } from "./team.ts";
import { parseTomlFile, readTomlFile, type TomlTable } from "./toml_table.ts";
import { anyText, list } from "./values.ts";

/** What an operator's file says. Its paths are absolute. */
export interface OperatorFile {
  readonly folders?: readonly string[];
  readonly sources: readonly SourceEntry[];
  readonly options: Options;
  readonly tables: readonly SkillTable[];
  readonly team?: Team;
  /** Where its lock is, or would be. */
  readonly lock: string;
  /** Throws a `UsageError` with the line on which the file sets an option. */
  fail(problem: string, option: keyof Options): never;
}

const FILE_OPTIONS = OPTIONS.filter(({ name, group }) =>
  group !== "api" && name !== "config"
);
const KEYS = [
  "folders",
  "sources",
  ...FILE_OPTIONS.flatMap(({ flag, alias }) => alias ? [flag, alias] : flag),
  "skills",
  ...TEAM_KEYS,
];

/**
 * @param draft Is read in place of the file's text.
 * @throws {UsageError} with the line, for an unknown key or a wrong value.
 */
export function readOperatorFile(file: string, draft?: string): OperatorFile {
  const root = draft === undefined
    ? readTomlFile(file)
    : parseTomlFile(file, draft);
  root.allowOnly(KEYS);
  return {
    folders: root.optional("folders", list("DIR"))?.map(pathIn(root)),
    sources: readSourceEntries(root, pathIn(root)),
    options: readOptions(root),
    tables: root.tables("skills").map(([name, table]) =>
      readSkillTable(name, table)
    ),
    team: readTeam(root),
    lock: lockBeside(file),
    fail: (problem, option) =>
      root.fail(
        problem,
        ...FILE_OPTIONS.filter(({ name }) => name === option).flatMap((found) =>
          keysOf(found, root)
        ),
      ),
  };
}

export function lockBeside(file: string): string {
  return join(dirname(file), "effector.lock");
}

/** Resolves a path from the folder that holds the file. */
export function pathFromFile(file: string, path: string): string {
  return /^~($|[/\\])/.test(path)
    ? absolutePath(path)
    : resolve(dirname(file), path);
}

function pathIn({ file }: TomlTable): (path: string) => string {
  return (path) => pathFromFile(file, path);
}

/** The keys under which the file sets an option. */
function keysOf({ flag, alias }: NamedOption, root: TomlTable): string[] {
  return [flag, alias ?? []].flat().filter((key) => key in root.values);
}

function readOptions(root: TomlTable): Options {
  return Object.fromEntries(
    FILE_OPTIONS.flatMap((option) => {
      const { name, kind, isNegated, isPath } = option;
      const keys = keysOf(option, root);
      if (keys.length === 0) return [];
      if (keys.length > 1) {
        root.fail(`${keys.join(" and ")} are one option. Keep one.`, keys[1]);
      }
      const value = root.optional(keys[0], kind);
      const granted = KINDS.find((kind) => option.flag === `allow-${kind}`);
      if (granted && isStrings(value)) {
        for (const item of value) {
          const problem = grantProblem(granted, item);
          if (!problem) continue;
          root.fail(
            `${keys[0]} has ${quote(item)}, which ${problem}.`,
            keys[0],
          );
        }
      }
      // A bare `deno` is a name to look up on PATH.
      const holdsPath = isPath || (name === "deno" && /[/\\]/.test(`${value}`));
      return [[
        name,
        isNegated
          ? !value
          : holdsPath
          ? resolvePaths(name, value, pathIn(root))
          : value,
      ]];
    }),
  );
}

function readSkillTable(name: string, table: TomlTable): SkillTable {
  table.allowOnly(["source", "path", ...GRANT_KEYS, "packages", "interface"]);
  const source = table.optional("source", GIT_URL);
  const path = table.optional(
    "path",
    source ? PATH_IN_REPOSITORY : anyText("DIR"),
  );
  table.table("interface")?.allowOnly([...INTERFACE_KEYS, "idempotent"]);
  return {
    name,
    source,
    path: source ? path : path && pathIn(table)(path),
    ...readGrants(table, pathIn(table)),
    packages: table.optional("packages", list("NAMES")),
    contract: parseContract(
      name,
      table.values,
      (keys, cause, fix) => table.fail(`${cause}. ${fix}`, ...keys),
    ),
    file: table.file,
    get line() {
      return table.line();
    },
  };
}
