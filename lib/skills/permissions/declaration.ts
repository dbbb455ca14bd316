import { isObject, isString, type JsonObject } from "../../util/json.ts";
import { didYouMean } from "../../util/spelling.ts";
import { kebabCase, quote } from "../../util/text.ts";
import { type Kind, scopeProblem } from "./scope.ts";

/** What a skill declares that it needs. Whatever is absent is not needed. */
export interface Permissions {
  /** Uses the network. */
  readonly network?: boolean;
  /** The only hosts it reaches, each with an optional port. */
  readonly networkHosts?: readonly string[];
  /** Starts other programs. */
  readonly subprocess?: boolean;
  /** The only programs it starts. */
  readonly subprocessCommands?: readonly string[];
  /** How it uses files. */
  readonly filesystem?: readonly ("read" | "write")[];
  /** Where it uses files. The default is the working directory. */
  readonly filesystemPaths?: readonly string[];
  /** Paths that it only reads, whatever `filesystem` says. */
  readonly readPaths?: readonly string[];
  /** Paths that it reads and writes, whatever `filesystem` says. */
  readonly writePaths?: readonly string[];
  /** Variables it reads; `"*"` is all of them. */
  readonly envRead?: readonly string[];
  /** Variables it sets; `"*"` is all of them. */
  readonly envWrite?: readonly string[];
  /** System information it reads: all of it, or some of Deno's `sys` kinds. */
  readonly system?: boolean | readonly string[];
  /** Secrets it handles. These are reported, not checked. */
  readonly secrets?: readonly string[];
}

export interface DeclarationProblem {
  readonly key: string;
  readonly cause: string;
  readonly fix: string;
}

export interface Declaration {
  readonly permissions: Permissions;
  /** The keys, and `read` and `write`, that the text turns on or off. */
  readonly settled: readonly string[];
  /** With any of these, `permissions` must not be trusted. */
  readonly problems: readonly DeclarationProblem[];
}

class WrongValue extends Error {}

function flag(value: unknown): boolean {
  if (typeof value === "boolean") return value;
  throw new WrongValue("must be true or false, without quotes");
}

function list(value: unknown, kind?: Kind): string[] {
  const items = [value].flat();
  if (!items.every(isString)) {
    throw new WrongValue("must be a list of quoted texts");
  }
  const trimmed = items.map((item) => item.trim());
  for (const item of trimmed) {
    const problem = kind && !(kind === "env" && item === "*") &&
      scopeProblem(kind, item);
    if (problem) throw new WrongValue(`has ${quote(item)}, which ${problem}`);
  }
  return [...new Set(trimmed)];
}

function modes(value: unknown): ("read" | "write")[] {
  if (typeof value === "boolean") return value ? ["read", "write"] : [];
  const named = isObject(value) ? Object.keys(value) : list(value);
  const unknown = named.find((name) =>
    !["read", "write", "read-write"].includes(name)
  );
  if (unknown !== undefined) {
    throw new WrongValue(
      `has ${quote(unknown)}, which is not read, write or read-write`,
    );
  }
  const chosen = isObject(value)
    ? named.filter((name) => flag(value[name]))
    : named;
  return (["read", "write"] as const).filter((mode) =>
    chosen.some((name) => name.includes(mode))
  );
}

const variables = (value: unknown): string[] =>
  value === false ? [] : list(value, "env");

/** For each key: how to read its value, and an example of a right one. */
const KEYS: {
  [K in keyof Permissions]-?: [
    read: (value: unknown) => Permissions[K],
    example: string,
  ];
} = {
  network: [flag, `network = true, or network-hosts = ["api.example.com"]`],
  networkHosts: [
    (value) => list(value, "net"),
    `network-hosts = ["api.example.com", "localhost:8080"]`,
  ],
  subprocess: [flag, `subprocess = true, or subprocess-commands = ["git"]`],
  subprocessCommands: [
    (value) => list(value, "run"),
    `subprocess-commands = ["git"]`,
  ],
  filesystem: [
    modes,
    `filesystem = ["read", "write"]; paths go in filesystem-paths`,
  ],
  filesystemPaths: [
    (value) => list(value, "read"),
    `filesystem-paths = ["./out"]`,
  ],
  readPaths: [(value) => list(value, "read"), `read-paths = ["~/notes"]`],
  writePaths: [(value) => list(value, "write"), `write-paths = ["./out"]`],
  envRead: [
    variables,
    `env-read = ["GITHUB_TOKEN"], or ["*"] for every variable`,
  ],
  envWrite: [variables, `env-write = ["BUILD_ID"]`],
  system: [
    (value) => typeof value === "boolean" ? value : list(value, "sys"),
    `system = true, or system = ["hostname"]`,
  ],
  secrets: [
    (value) => value === false ? [] : list(value),
    `secrets = ["DEPLOY_KEY"]`,
  ],
};

/** The keys as a manifest spells them. */
export const PERMISSION_KEYS: readonly string[] = Object.keys(KEYS).map(
  kebabCase,
);

const SPELLINGS = new Map(
  (Object.keys(KEYS) as (keyof Permissions)[]).flatMap((name) =>
    [[name, name], [kebabCase(name), name]] as const
  ),
);

/** Reads a permissions table, in kebabCase-case or camelCase. */
export function parseDeclaration(table: JsonObject): Declaration {
  const problems: DeclarationProblem[] = [];
  const read: JsonObject = {};
  for (const [key, value] of Object.entries(table)) {
    if (value === undefined) continue;
    const name = SPELLINGS.get(key);
    const report = (cause: string, fix: string) =>
      problems.push({ key, cause, fix });
    if (name === undefined) {
      const hint = didYouMean(key, PERMISSION_KEYS);
      report(
        `${quote(key)} is not a permission`,
        `Use only ${PERMISSION_KEYS.join(", ")}.${hint}`,
      );
    } else if (name in read) {
      report(
        `${kebabCase(name)} is given in two spellings`,
        "Keep one of them.",
      );
    } else {
      const [readValue, example] = KEYS[name];
      try {
        read[name] = readValue(value);
      } catch (error) {
        if (!(error instanceof WrongValue)) throw error;
        report(`${key} ${error.message}`, `Write it like ${example}.`);
      }
    }
  }
  const permissions = withImplied(read, problems);
  const settledModes = isObject(table.filesystem)
    ? Object.keys(table.filesystem)
    : "filesystem" in read
    ? ["read", "write"]
    : [];
  return {
    permissions,
    settled: [...Object.keys(permissions), ...settledModes],
    problems,
  };
}

const SCOPED = [
  ["networkHosts", "network", true],
  ["subprocessCommands", "subprocess", true],
  ["filesystemPaths", "filesystem", ["read"]],
] as const;

/** A scope list implies its permission, and must not contradict it. */
function withImplied(
  written: Permissions,
  problems: DeclarationProblem[],
): Permissions {
  let permissions = written;
  for (const [listKey, flagKey, implied] of SCOPED) {
    const scope = written[listKey];
    if (scope === undefined) continue;
    const value = written[flagKey];
    const key = kebabCase(listKey);
    const on = typeof value === "object" ? value.length > 0 : value;
    if (on === undefined && scope.length > 0) {
      permissions = { [flagKey]: implied, ...permissions };
    } else if (on === false && scope.length > 0) {
      const cause = `${key} is set, but ${flagKey} is turned off`;
      problems.push({ key, cause, fix: "Remove one of the two." });
    } else if (on && scope.length === 0) {
      const cause = `${flagKey} is on, but ${key} is empty`;
      problems.push({ key, cause, fix: `Fill in ${key}, or remove it.` });
    }
  }
  return permissions;
}
