/** The kinds of value that an option can have. */

import { isString, isStrings } from "../../util/json.ts";
import { quote } from "../../util/text.ts";

export interface ValueKind<T> {
  /** Completes the sentence "It must be ...". */
  readonly expected: string;
  /** Its name in `--help`, in `[brackets]` if the flag may stand alone. */
  readonly placeholder?: string;
  accepts(value: unknown): value is T;
  /** The value of a flag, from the text after each use of it. */
  fromFlag(uses: readonly (string | undefined)[]): unknown;
}

const lastUse: ValueKind<unknown>["fromFlag"] = (uses) => uses.at(-1) ?? true;
const items = (uses: readonly (string | undefined)[]): string[] =>
  uses.join(",").split(",").map((item) => item.trim()).filter(Boolean);
const isBoolean = (value: unknown): value is boolean =>
  typeof value === "boolean";

export const SWITCH: ValueKind<boolean> = {
  expected: "true or false",
  accepts: isBoolean,
  fromFlag: lastUse,
};

export function choice<const T extends string | boolean>(
  placeholder: string,
  ...choices: T[]
): ValueKind<T> {
  return {
    expected: choices.join(" or "),
    placeholder,
    accepts: (value): value is T => choices.includes(value as T),
    fromFlag: lastUse,
  };
}

export function anyText(placeholder: string): ValueKind<string> {
  return {
    expected: "text",
    placeholder,
    accepts: (value): value is string => isString(value) && value !== "",
    fromFlag: lastUse,
  };
}

export function switchOrText(placeholder: string): ValueKind<boolean | string> {
  return {
    expected: `true, false or ${placeholder}`,
    placeholder: `[${placeholder}]`,
    // A port may be given as a number.
    accepts: (value): value is boolean | string =>
      isBoolean(value) || isString(value) || Number.isInteger(value),
    fromFlag: lastUse,
  };
}

export function list(placeholder: string): ValueKind<readonly string[]> {
  return {
    expected: "a list of texts",
    placeholder,
    accepts: isStrings,
    fromFlag: items,
  };
}

/** Globs and requirements hold commas of their own, so the flag is given once for each. */
export function repeated(placeholder: string): ValueKind<readonly string[]> {
  return { ...list(placeholder), fromFlag: (uses) => uses };
}

/** All of something, none of it, or a list. */
export function scope(
  placeholder: string,
): ValueKind<boolean | readonly string[]> {
  return {
    expected: "true, false or a list of texts",
    placeholder: `[${placeholder}]`,
    accepts: (value) => isBoolean(value) || isStrings(value),
    fromFlag: (uses) => uses.includes(undefined) || items(uses),
  };
}

/** A timer cannot be set for much longer. */
const MAX_SECONDS = 2_000_000;

export const SECONDS: ValueKind<number> = {
  expected: `a number of seconds, above 0 and up to ${MAX_SECONDS}`,
  placeholder: "SECONDS",
  // A saved operator's file may hold the number as text.
  accepts: (value): value is number =>
    Number(value) > 0 && Number(value) <= MAX_SECONDS && !isBoolean(value),
  fromFlag: (uses) => asNumber(uses.at(-1)),
};

export function wholeNumber(
  placeholder: string,
  least: number,
): ValueKind<number> {
  return {
    expected: `a whole number, at least ${least}`,
    placeholder,
    accepts: (value): value is number =>
      Number.isSafeInteger(value) && Number(value) >= least,
    fromFlag: (uses) => asNumber(uses.at(-1)),
  };
}

export function orZero(kind: ValueKind<number>): ValueKind<number> {
  return {
    ...kind,
    expected: `${kind.expected}, or 0`,
    accepts: (value): value is number => value === 0 || kind.accepts(value),
  };
}

/** Text that is no number stays text, so that the error can show it. */
function asNumber(typed: string | undefined): unknown {
  return Number.isNaN(Number(typed)) ? typed : Number(typed);
}

/** Says what is wrong with a value, if anything is. */
export function valueProblem(
  name: string,
  kind: ValueKind<unknown>,
  value: unknown,
): string | undefined {
  if (kind.accepts(value)) return undefined;
  const shown = isString(value) ? quote(value) : JSON.stringify(value);
  return typeof value === "number" && kind.accepts(`${value}`)
    ? `${name} must be ${kind.expected}, in quotes.`
    : `${name} must be ${kind.expected}, not ${shown}.`;
}

export function isWebUrl(text: string): boolean {
  return /^https?:$/.test(URL.parse(text)?.protocol ?? "");
}
