/**
 * Other hosts let a skill declare permissions in its front matter, each in
 * words of its own. This translates them into a manifest's.
 */

import {
  parseDeclaration,
  PERMISSION_KEYS,
  type Permissions,
} from "../permissions/declaration.ts";
import { mergePermissions } from "../permissions/merge_permissions.ts";
import {
  asObject,
  asText,
  isObject,
  isString,
  type JsonObject,
} from "../../util/json.ts";
import { bareWord } from "../../util/spelling.ts";

/** Each entry is merged with all before it, so their number is bounded. */
const MAX_ENTRIES = 50;

type Entry = readonly [word: string, value: unknown];

/** For each word, the manifest's table that says the same of a value. */
const MEANINGS: readonly [RegExp, (value: unknown) => JsonObject][] = [
  [
    /^(allow)?(net|network|internet|web|https?)(access|outbound)?$/,
    (value) => isOn(value) ? { network: true } : { networkHosts: value },
  ],
  [
    /^(allow)?(shell|bash|exec|execute|run|subprocess|commands)(exec)?$/,
    (value) =>
      isOn(value) ? { subprocess: true } : { subprocessCommands: value },
  ],
  [/^(fs|files?|filesystem)?read(files?)?$/, files("read")],
  [/^(fs|files?|filesystem)?write(files?)?$/, files("write")],
  [/^(fs|files?|filesystem)$/, (filesystem) => ({ filesystem })],
  // A bare `env` is not taken for every variable of the server.
  [/^(env|environment)(vars)?$/, (envRead) => ({ envRead })],
];

function files(mode: string): (value: unknown) => JsonObject {
  return (value) => ({
    filesystem: [mode],
    filesystemPaths: isOn(value) ? undefined : value,
  });
}

const isOn = (value: unknown): boolean =>
  /^(true|yes|on|required|all|full|\*)$/i.test(asText(value));
const isOff = (value: unknown): boolean =>
  /^(false|no|off|none|null|\[\]|\{\}|)$/i.test(asText(value));

const OWN_KEYS = new Map(PERMISSION_KEYS.map((key) => [bareWord(key), key]));

function tableOf([word, value]: Entry): JsonObject | undefined {
  const bare = bareWord(word).replace(/[:.]/g, "");
  const own = OWN_KEYS.get(bare);
  return MEANINGS.find(([pattern]) => pattern.test(bare))?.[1](value) ??
    (own === undefined ? undefined : { [own]: value });
}

/** Takes `a, b`, `[a, b]`, `{a: true}` and `[{a: true}]` alike. */
function entriesIn(written: unknown): Entry[] {
  const items = isString(written) ? written.split(",") : [written].flat();
  return items.filter((item) => !isOff(item)).flatMap((item): Entry[] =>
    isObject(item) ? Object.entries(item) : [[asText(item).trim(), true]]
  );
}

/** Tables below the top are other tools', so theirs counts only if it has a word of ours. */
function entriesBelow(table: JsonObject, depth: number): Entry[] {
  return Object.keys(table).flatMap((key): Entry[] => {
    const value = table[key];
    if (/^perm(s|is+ions?)$/i.test(key)) {
      const entries = entriesIn(value);
      return depth === 0 || entries.some(tableOf) ? entries : [];
    }
    const isStray = depth === 0 && !isString(value) &&
      !/^(system|secrets)$/.test(key) && OWN_KEYS.has(bareWord(key));
    if (isStray) return [[key, value]];
    return depth < 3 ? entriesBelow(asObject(value), depth + 1) : [];
  });
}

/** `unclear` has the entries that could not be understood, as text. */
export function permissionsInFrontMatter(
  fields: JsonObject,
): { permissions?: Permissions; unclear: readonly string[] } {
  const unclear: string[] = [];
  let permissions: Permissions | undefined;
  const written = new Set<string>();
  const entries = entriesBelow(fields, 0).filter(([, value]) => !isOff(value));
  for (const [word, value] of entries.slice(0, MAX_ENTRIES)) {
    const table = tableOf([word, value]);
    const declaration = table && parseDeclaration(table);
    if (declaration?.problems.length === 0) {
      permissions = mergePermissions(permissions, declaration.permissions);
      const { filesystem, filesystemPaths = ["."] } = declaration.permissions;
      if (filesystem?.includes("write")) {
        filesystemPaths.forEach((path) => written.add(path));
      }
    } else unclear.push(value === true ? word : `${word}: ${asText(value)}`);
  }
  // A declaration has one list of paths, so what is only read would be written too.
  if (
    written.size > 0 &&
    permissions?.filesystemPaths?.some((path) => !written.has(path))
  ) {
    unclear.push("one path to read and another to write");
    permissions = {
      ...permissions,
      filesystem: undefined,
      filesystemPaths: undefined,
    };
  }
  if (entries.length > MAX_ENTRIES) unclear.push(`over ${MAX_ENTRIES} things`);
  return { permissions, unclear };
}
