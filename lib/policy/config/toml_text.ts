/** Writes values as TOML. No text can break out of its string or comment. */

import { isObject, isString, type JsonObject } from "../../util/json.ts";
import { printable } from "../../util/text.ts";

/** A TOML string. What a reader could not see is written as an escape. */
export function tomlString(text: string): string {
  return JSON.stringify(text.toWellFormed()).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) =>
      `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`,
  );
}

export function tomlKey(key: string): string {
  return /^[\w-]+$/.test(key) ? key : tomlString(key);
}

export function tomlComment(text: string): string {
  return `# ${printable(text.toWellFormed())}`;
}

/** A value on one line. */
export function tomlValue(value: unknown): string {
  if (isString(value)) return tomlString(value);
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(", ")}]`;
  if (value instanceof Date) return value.toISOString();
  if (!isObject(value)) return String(value);
  const pairs = tomlPairs(value).join(", ");
  return pairs ? `{ ${pairs} }` : "{}";
}

/** A line for each key that has a value. */
export function tomlPairs(table: JsonObject): string[] {
  return Object.entries(table).filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${tomlKey(key)} = ${tomlValue(value)}`);
}
