/** Reads `effector.lock`. */

import {
  tomlKey,
  tomlPairs,
  tomlString,
} from "../../policy/config/toml_text.ts";
import { diskReason } from "../../skills/diagnostic.ts";
import { decodeText } from "../../skills/format/text.ts";
import { parseToml } from "../../skills/format/toml.ts";
import {
  isObject,
  isString,
  isStrings,
  type JsonObject,
} from "../../util/json.ts";
import { packageName } from "../../util/requirement.ts";
import { compareText } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";

export const LOCK_VERSION = 1;

/** One `[[package]]`. `declared` is the skill's own permissions table. */
export interface LockedSkill extends JsonObject {
  readonly name: string;
  readonly checksum: string;
}

/** One `[[source]]`: the commit at which a repository is pinned. */
export interface PinnedSource extends JsonObject {
  readonly url: string;
  readonly ref?: string;
  readonly commit: string;
}

export interface Lock {
  readonly skills: ReadonlyMap<string, LockedSkill>;
  readonly sources: readonly PinnedSource[];
  /** The versions that `prepare` chose for each list of packages, by the list's key. */
  readonly resolved: Readonly<Record<string, readonly string[]>>;
  /** The other top-level keys, which are written back as they are. */
  readonly others: JsonObject;
}

export const EMPTY_LOCK: Lock = {
  skills: new Map(),
  sources: [],
  resolved: {},
  others: {},
};

/**
 * Gives `undefined` only if there is no such file.
 *
 * @throws {UsageError} if the lock is damaged, or is from a later version.
 */
export function readLock(file: string): Lock | undefined {
  function refuse(cause: string, line?: number): never {
    throw new UsageError(
      `${file}${line ? `:${line}` : ""}: The lock cannot be used: ${cause}. ` +
        "Restore it, or delete it and run `effector-serve lock` again.",
    );
  }
  let text: string | undefined;
  try {
    // A link that leads nowhere is a lock that went missing, not the lack of one.
    Deno.lstatSync(file);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
  }
  try {
    text = decodeText(Deno.readFileSync(file));
  } catch (error) {
    refuse(diskReason(error));
  }
  if (text === undefined) refuse("it is not UTF-8 text");
  const parsed = parseToml(text.replace(/\r\n?/g, "\n"));
  if ("problem" in parsed) {
    refuse(`${parsed.problem}. ${parsed.fix.slice(0, -1)}`, parsed.line);
  }
  const {
    version,
    package: packages = [],
    source: sources = [],
    resolved = {},
    ...others
  } = parsed.value;
  if (typeof version === "number" && version > LOCK_VERSION) {
    throw new UsageError(
      `${file}: The lock has version ${version}, and this effector-serve reads version ${LOCK_VERSION}. Upgrade effector-serve.`,
    );
  }
  if (version !== LOCK_VERSION) refuse(`it lacks version = ${LOCK_VERSION}`);
  if (!Array.isArray(packages) || !packages.every(isLockedSkill)) {
    refuse("a [[package]] lacks its name or its checksum");
  }
  if (!Array.isArray(sources) || !sources.every(isPinnedSource)) {
    refuse("a [[source]] lacks its url or its commit");
  }
  if (!isResolved(resolved)) {
    refuse("[resolved] holds more than names with versions");
  }
  const skills = new Map(packages.map((entry) => [entry.name, entry]));
  if (skills.size < packages.length) refuse("it names one skill twice");
  return { skills, sources, resolved, others };
}

function isResolved(table: unknown): table is Lock["resolved"] {
  return isObject(table) &&
    Object.values(table).every((list) =>
      isStrings(list) && list.every(packageName)
    );
}

function isPinnedSource(entry: unknown): entry is PinnedSource {
  return isObject(entry) && isString(entry.url) && isString(entry.ref ?? "") &&
    isString(entry.commit) && /^[\da-f]{40}([\da-f]{24})?$/.test(entry.commit);
}

function isLockedSkill(entry: unknown): entry is LockedSkill {
  return isObject(entry) && isString(entry.name) && isString(entry.checksum) &&
    /^sha256:[\da-f]{64}$/.test(entry.checksum);
}

export function lockText({ skills, sources, resolved, others }: Lock): string {
  const tables = <T extends JsonObject>(
    name: string,
    entries: Iterable<T>,
    keyOf: (entry: T) => string,
  ): string[] =>
    [...entries].sort((a, b) => compareText(keyOf(a), keyOf(b)))
      .flatMap((entry) => ["", `[[${name}]]`, ...tomlPairs(entry)]);
  const lists = Object.keys(resolved).sort().flatMap((key) => [
    `${tomlKey(key)} = [`,
    ...resolved[key].map((version) => `  ${tomlString(version)},`),
    "]",
  ]);
  return [
    "# Written by `effector-serve lock`. A skill that differs from it is blocked.",
    ...tomlPairs({ version: LOCK_VERSION, ...others }),
    ...tables("source", sources, ({ url }) => url),
    ...tables("package", skills.values(), ({ name }) => name),
    ...lists.length > 0 ? ["", "[resolved]", ...lists] : [],
    "",
  ].join("\n");
}
