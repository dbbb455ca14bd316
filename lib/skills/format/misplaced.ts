/**
 * Finds what an author plainly meant as a declaration but put where it is not
 * read. Serving such a skill would check less than its author asked for.
 */

import { FORMS } from "../../types/keywords.ts";
import {
  asObject,
  isObject,
  isStrings,
  type JsonObject,
} from "../../util/json.ts";
import { bareWord, editDistance } from "../../util/spelling.ts";
import { quote, withoutAccents } from "../../util/text.ts";
import { PERMISSION_KEYS } from "../permissions/declaration.ts";
import { INTERFACE_KEYS, type Reject } from "./contract.ts";

const PERMISSIONS = new Set(
  [...PERMISSION_KEYS, "env-vars", "allow-net", "allow-run"].map(bareWord),
);
/**
 * These are common words, so they count as permissions only in a table that
 * this server reads.
 */
const VAGUE = new Set(["system", "secrets"]);

/**
 * The tables in which `permissions` lists another host's scopes, such as
 * `read:repository`.
 */
const HOST_SCOPE_TABLES: readonly string[] = [
  "effector.resources",
  "runtime.openclaw.plugin",
];

/** Each key that is read, and the table it is read in. */
const HOMES: ReadonlyMap<string, string> = new Map([
  ["effector", ""],
  ["runtime", ""],
  ["permissions", "effector"],
  ["interface", "effector"],
  ["types", "effector"],
  ["generic", "runtime"],
  ["entry", "runtime.generic"],
  ...INTERFACE_KEYS.map((key) => [key, "effector.interface"] as const),
]);
const OUR_TABLES = new Set(HOMES.values());
/**
 * These keys are never taken for a misspelling, though `type` is one letter
 * from `types`.
 */
const ORDINARY = new Set(["name", "version", "description", "type", "tags"]);

/**
 * Gives the key that this server reads, if `key` is that key or a misspelling
 * of it.
 */
function meantAs(key: string): string | undefined {
  if (HOMES.has(key)) return key;
  if (ORDINARY.has(key)) return undefined;
  const word = bareWord(withoutAccents(key));
  if (word === "perms") return "permissions";
  if (word === "entrypoint") return "entry";
  return [...HOMES.keys()].find((known) =>
    editDistance(word, bareWord(known), known.length > 8 ? 2 : 1) < Infinity
  );
}

export function rejectMisplaced(manifest: JsonObject, reject: Reject): void {
  function visit(table: JsonObject, path: readonly string[]): void {
    const here = path.join(".");
    for (const key of Object.keys(table)) {
      const value = table[key];
      const home = HOMES.get(key) === here;
      if (
        key === "permissions" &&
        (home || (HOST_SCOPE_TABLES.includes(here) && isStrings(value)))
      ) continue;
      const problem = home ? undefined : misplacement(here, key, value);
      if (problem) {
        reject(
          [...path, key],
          `${quote([...path, key].join("."))} is not read`,
          problem,
        );
      } else if (here === "effector.types" || (home && /schema$/i.test(key))) {
        visitSchema(asObject(value), [...path, key]);
      } else if (isObject(value)) visit(value, [...path, key]);
      else if (Array.isArray(value)) {
        for (const child of value.filter(isObject)) {
          visit(child, [...path, key]);
        }
      }
    }
  }

  /** A schema's fields may have any name, but its keywords may not. */
  function visitSchema(schema: JsonObject, path: readonly string[]): void {
    for (const [key, value] of Object.entries(schema)) {
      const inner = key === "properties" || key === "$defs"
        ? Object.entries(asObject(value))
        : [];
      for (const [name, field] of inner) {
        visitSchema(asObject(field), [...path, key, name]);
      }
      if (
        !FORMS.has(key) &&
        (isPermission("", key, value) || meantAs(key) === "permissions")
      ) {
        reject(
          [...path, key],
          `${quote(key)} is inside a schema, where it is not read`,
          MOVE,
        );
      }
    }
  }

  visit(manifest, []);
}

const MOVE = "Move it under the header [effector.permissions].";

function misplacement(
  table: string,
  key: string,
  value: unknown,
): string | undefined {
  if (table === "effector.types") {
    return isObject(value) ? undefined : misplacement("", key, value);
  }
  if (ORDINARY.has(key)) return undefined;
  if (isPermission(table, key, value)) return MOVE;
  if (key.includes(".") && meantAs(key.split(".")[0])) {
    return "Remove the quotes around the dotted name.";
  }
  const meant = meantAs(key);
  if (meant === undefined) return undefined;
  // Other tools' tables have their own `entry` and `input`.
  if (meant !== "permissions" && !OUR_TABLES.has(table)) return undefined;
  const home = HOMES.get(meant);
  const isTable = home === "" || home === "effector" || home === "runtime";
  if (!isTable) return `Write it as ${meant} under the header [${home}].`;
  if (meant !== "permissions" && ![value].flat().some(isObject)) {
    return undefined;
  }
  return `Write the header as [${home && `${home}.`}${meant}].`;
}

function isPermission(table: string, key: string, value: unknown): boolean {
  const word = bareWord(key);
  if (!PERMISSIONS.has(word)) return false;
  return OUR_TABLES.has(table) ||
    (!VAGUE.has(word) &&
      (value === true || Array.isArray(value) ||
        isObject(value) && ("read" in value || "write" in value)));
}

/** Whether a key names a permission, or the table of them. */
export function isPermissionWord(key: string): boolean {
  return PERMISSIONS.has(bareWord(key)) || meantAs(key) === "permissions";
}
