import { LIMITS } from "./limits.ts";
import { count, messageOf, truncate } from "./text.ts";

/** A JSON object whose fields have not been looked at yet. */
export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `value` if it is an object, else an empty one: for reading optional tables. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function asList(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

export function isString(value: unknown): value is string {
  return typeof value === "string";
}

export function isStrings(value: unknown): value is string[] {
  return Array.isArray(value) && value.every(isString);
}

/** The strings in a list, or the one string given in place of a list. */
export function textsIn(value: unknown): string[] {
  return isString(value) ? [value] : asList(value).filter(isString);
}

/** Reads a field by an outsider's name, which may be `constructor`. */
export function own<T>(
  object: Readonly<Record<string, T>>,
  key: string,
): T | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

export function mapValues<T, U>(
  object: Readonly<Record<string, T>>,
  map: (value: T, key: string) => U,
): Record<string, U> {
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, map(value, key)]),
  );
}

/** A copy without some fields. On parsed objects this is several times as fast as a rest pattern. */
export function without(
  object: JsonObject,
  keys: readonly string[],
): JsonObject {
  const copy: JsonObject = {};
  for (const key of Object.keys(object)) {
    if (key !== "__proto__" && !keys.includes(key)) copy[key] = object[key];
  }
  return copy;
}

/** The JSON Schema name of a value's type. */
export function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Parses JSON text, or gives `undefined`, which no JSON text stands for. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  if (!isObject(value)) {
    return asList(value).some((item) => nestsDeeperThan(item, levels - 1));
  }
  return Object.keys(value).some((key) =>
    nestsDeeperThan(value[key], levels - 1)
  );
}

/**
 * Weighs a value: one for each value inside it and for each 64 characters of
 * text. Stops once past `cap`, so shared and cyclic structure is safe to pass.
 */
export function weigh(value: unknown, cap = Infinity): number {
  const pending = [value];
  let weight = 1;
  while (pending.length > 0 && weight <= cap) {
    const next = pending.pop();
    if (isString(next)) weight += next.length >> 6;
    if (typeof next !== "object" || next === null) continue;
    for (
      const child of Array.isArray(next) ? next : Object.entries(next).flat()
    ) {
      if (++weight > cap) break;
      pending.push(child);
    }
  }
  return weight;
}

/** A value where text is wanted. */
export function asText(value: unknown): string {
  return isString(value) ? value : JSON.stringify(value);
}

/** A replacer for `JSON.stringify`, with which equal values give equal text. */
export function withSortedKeys(_key: string, value: unknown): unknown {
  return isObject(value)
    ? Object.fromEntries(
      Object.keys(value).sort().map((key) => [key, value[key]]),
    )
    : value;
}

/** Why an outsider's JSON is not taken. `problem` completes "The message ...". */
export interface JsonFault {
  readonly kind: "syntax" | "number" | "limit";
  readonly problem: string;
}

const LONG_NUMBER = /\d{16}|\de\+?\d{3}/i;

/**
 * Parses an outsider's JSON. It refuses what `JSON.parse` would alter, and a
 * text with so many values that parsing it would hold up everyone else.
 */
export function readJson(
  text: string,
  maxValues: number = LIMITS.messageValues,
): { value: unknown } | JsonFault {
  const { values = 0, altered } =
    text.length > maxValues || LONG_NUMBER.test(text)
      ? scan(text, maxValues)
      : {};
  if (values > maxValues) {
    const problem = `passes the limit of ${count(maxValues, "value")}`;
    return { kind: "limit", problem };
  }
  try {
    const value = JSON.parse(text);
    return altered === undefined ? { value } : {
      kind: "number",
      problem: `has the number ${
        truncate(altered, 40)
      }, which would be altered, since a number holds about 16 digits. Put it in quotes`,
    };
  } catch (error) {
    return { kind: "syntax", problem: `is not JSON: ${messageOf(error)}` };
  }
}

/** Counts the values up to a bound, and finds the first number that would be altered. */
function scan(
  text: string,
  maxValues: number,
): { values?: number; altered?: string } {
  // A value follows a comma, or is the first in a list or an object.
  const token = /[",]|[[{](?!\s{0,80}[\]}])|-?\d[\d.e+-]*/gi;
  let values = 0;
  let altered: string | undefined;
  for (let found; values <= maxValues && (found = token.exec(text)?.[0]);) {
    if (found === '"') token.lastIndex = endOfString(text, token.lastIndex);
    else if ("[{,".includes(found)) values++;
    else if (LONG_NUMBER.test(found) && isAltered(found)) altered ??= found;
  }
  return { values, altered };
}

function endOfString(text: string, start: number): number {
  let at = start;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** Rounding a fraction is what a sender expects. Rounding an integer is not. */
function isAltered(typed: string): boolean {
  const digits = (number: string): string =>
    number.replace(/e.*|\D/g, "").replace(/(?<=[1-9])0+$/, "");
  const number = Number(typed);
  const whole = /^(-?\d+)(\.0+)?$/.exec(typed)?.[1];
  return Math.abs(number) === Infinity ||
    (whole !== undefined && digits(whole) !== digits(String(number)));
}
