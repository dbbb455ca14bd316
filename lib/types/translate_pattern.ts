/** Rewrites an ECMAScript pattern so that RE2 gives it the same meaning. */

import { count } from "../util/text.ts";

/** Matching takes time in proportion to the text's length times this many steps. */
export const MAX_STEPS = 5000;
/** RE2 refuses a larger count, and nested counts whose product is larger. */
const MAX_COUNT = 1000;
/** Listing the characters of a Unicode property takes tens of milliseconds. */
const MAX_PROPERTIES = 8;
const LAST_CHARACTER = 0x10ffff;

const ESCAPE =
  /\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\c.|\\./gsu;
const TOKEN = new RegExp(
  String
    .raw`${ESCAPE.source}|\[(?:\\.|[^\]])*\]|\((?:\?(?:<?[=!]|[^:>]*[:>]))?|(?:[*+?]|\{[\d,]+\})\??|.`,
  "gsu",
);

export function tooManySteps(): Error {
  return new Error(
    `the pattern's repeats pass the limit of ${count(MAX_STEPS, "step")}`,
  );
}

/** The least and most repeats that a token asks for, if it is a quantifier. */
function countsOf(token: string): [min: number, max: number] | undefined {
  if (/^[*+?]/.test(token)) {
    return [Number(token[0] === "+"), token[0] === "?" ? 1 : Infinity];
  }
  const [, min, max = min] = /^\{(\d+)(?:,(\d*))?\}/.exec(token) ?? [];
  return min === undefined
    ? undefined
    : [Number(min), max === "" ? Infinity : Number(max)];
}

/**
 * Whether a pattern is a bound on length, such as `^.{0,20000}$`: too large for
 * RE2, but anchored and with one choice to make, so it cannot backtrack badly.
 */
export function isLengthBound(source: string): boolean {
  const tokens = source.match(TOKEN) ?? [];
  const counts = tokens.map(countsOf).filter((counts) => counts !== undefined);
  return tokens[0] === "^" && !tokens.some((token) => /^[(|]/.test(token)) &&
    counts.length === 1 &&
    counts[0].some((bound) => bound > MAX_COUNT && bound < Infinity);
}

/** A part of a pattern, with the product of the counts that are nested in it. */
interface Piece {
  readonly text: string;
  readonly product: number;
  readonly steps: number;
}

/**
 * `source` must be valid with the `u` flag. RE2JS translates what is left as it
 * was.
 */
export function translatePattern(source: string): string {
  if (
    new Set(source.match(/\\p\{(?![LMNPSZ][a-z]?\})[^}]*\}/gi)).size >
      MAX_PROPERTIES
  ) {
    throw new Error(
      `the pattern passes the limit of ${MAX_PROPERTIES} named Unicode properties`,
    );
  }
  const outer: Piece[][] = [];
  let pieces: Piece[] = [];
  for (const token of source.match(TOKEN) ?? []) {
    const counts = countsOf(token);
    if (counts) pieces.push(repeat(join(pieces.splice(-1)), ...counts));
    else if (token === ")") {
      const group = join([...pieces, { text: ")", product: 1, steps: 0 }]);
      pieces = [...outer.pop() ?? [], group];
    } else if (token.startsWith("(")) {
      outer.push(pieces);
      // A group may be written out twice, and so cannot keep its name.
      pieces = [{
        text: /^\($|>$/.test(token) ? "(?:" : token,
        product: 1,
        steps: 0,
      }];
    } else {pieces.push({
        text: translateAtom(token, source),
        product: 1,
        steps: 1,
      });}
  }
  return join(pieces).text;
}

function join(pieces: readonly Piece[]): Piece {
  return {
    text: pieces.map(({ text }) => text).join(""),
    product: Math.max(1, ...pieces.map(({ product }) => product)),
    steps: pieces.reduce((sum, { steps }) => sum + steps, 0),
  };
}

/** Writes a large count as several that RE2 accepts. */
function repeat(
  { text, product, steps }: Piece,
  min: number,
  max: number,
): Piece {
  const times = Math.max(1, max === Infinity ? min : max);
  if (Math.max(1, steps) * times > MAX_STEPS) throw tooManySteps();
  const most = Math.floor(MAX_COUNT / product);
  let written = "";
  for (; (max === Infinity ? min : max) > most; max -= most) {
    written += `${text}{${Math.min(min, most)},${most}}`;
    min = Math.max(0, min - most);
  }
  return {
    text: `${written}${text}{${min},${max === Infinity ? "" : max}}`,
    product: product * Math.min(times, most),
    steps: Math.max(1, steps) * times,
  };
}

function translateAtom(token: string, source: string): string {
  // Under an inline `s` flag, a dot matches line ends too.
  if (token === "." && !/\(\?[im]*s/.test(source)) {
    return String.raw`[^\n\r\x{2028}\x{2029}]`;
  }
  if (token.startsWith("[")) {
    const inner = token.slice(1).replace(
      new RegExp(`${ESCAPE.source}|\\[`, "gsu"),
      (part) =>
        part === "["
          ? "\\["
          : part === "\\b"
          ? "\\x08"
          : membersOf(part) ?? part,
    );
    return `[${inner}`;
  }
  const members = membersOf(token);
  return members === undefined ? token : `[${members}]`;
}

type Range = readonly [first: number, last: number];

/** What an escape stands for inside a class, where RE2 would read it differently. */
function membersOf(escape: string): string | undefined {
  if (/^\\u\w{4}\\u/.test(escape)) {
    const character = JSON.parse(`"${escape}"`).codePointAt(0);
    return `\\x{${character.toString(16)}}`;
  }
  if (!/^\\[sp]/i.test(escape) || /^\\[pP]\{[LMNPSZ][a-z]?\}/.test(escape)) {
    return undefined;
  }
  return knownMembers.getOrInsertComputed(
    escape,
    () =>
      rangesOf(escape).map((range) =>
        range.map((code) => `\\x{${code.toString(16)}}`).join("-")
      ).join(""),
  );
}

const knownMembers = new Map<string, string>();

/** Asks the runtime's own engine which characters an escape matches. */
function rangesOf(escape: string): Range[] {
  const pattern = new RegExp(escape, "u");
  // No white space lies above U+FEFF, so the common escapes need not look further.
  const end = /^\\s/i.test(escape) ? 0xff00 : LAST_CHARACTER;
  const ranges: Range[] = [];
  let first: number | undefined;
  for (let code = 0; code <= end; code++) {
    if (pattern.test(String.fromCodePoint(code))) first ??= code;
    else if (first !== undefined) {
      ranges.push([first, code - 1]);
      first = undefined;
    }
  }
  return first === undefined ? ranges : [...ranges, [first, LAST_CHARACTER]];
}
