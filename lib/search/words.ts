/** Cuts text into words. Skills and queries go through the same steps. */

import { withoutAccents } from "../util/text.ts";

const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:(?:\+\+|#)(?![\p{L}\p{N}]))?/gu;
const UNSPACED =
  /([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]+)/u;
/** Finds the boundaries in `getURLTool`, but none in `APIs`. */
const CASE_BOUNDARY =
  /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** Anything longer is a hash or encoded data. */
const MAX_WORD_LENGTH = 64;

/** Unicode does not split these into a letter and an accent, but people type them so. */
// deno-fmt-ignore
const PLAIN: Record<string, string> = {
  ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i",
};
const UNSPLIT = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");

const STOP_WORDS = new Set(
  `a about after again all also am an and any anything are as at be because been before being both
  but by can could d did do does doing don each for from further had has have having he her
  here hers him his how i if in into is it its itself just kindly let ll m may me might more
  most much must my myself need no nor not of on once only or other our ours out own please re s
  same shall she should so some something such t than thank thanks that the their theirs them then
  there these they this those through to too up us use ve very want was we were what when where
  which while who whom why will with would you your yours yourself`.split(
    /\s+/,
  ),
);

/** A word to index or look up, in lower case. */
export interface Word {
  readonly text: string;
  /** Whether it is only a piece of what was written, and so says less. */
  readonly partial: boolean;
}

/**
 * The stretches of letters and digits in a text, without accents or stop words.
 * `C++` and `C#` stay whole.
 */
export function tokensOf(text: string): string[] {
  const tokens = withoutAccents(text).normalize().match(WORD) ?? [];
  return tokens.filter((token) => !isStopWord(token));
}

/**
 * The words in one token. `camelCase` gives itself and its parts. Scripts that
 * have no spaces give each character and each pair of characters.
 */
export function wordsOf(token: string): Word[] {
  return token.split(UNSPACED).flatMap((part, position) => {
    // `split` puts what the pattern matched at the odd positions.
    if (position % 2 === 1) {
      return [...part].flatMap((character, at, all) => [
        { text: character, partial: all.length > 1 },
        ...at > 0 ? [{ text: all[at - 1] + character, partial: false }] : [],
      ]);
    }
    if (part === "" || part.length > MAX_WORD_LENGTH) return [];
    const pieces = part.split(CASE_BOUNDARY);
    const texts = pieces.length > 1 ? [part, ...pieces] : [part];
    return texts.map((text, at) => ({
      text: text.toLowerCase().replace(UNSPLIT, (letter) => PLAIN[letter]),
      partial: at > 0,
    }));
  });
}

/** A name as prose: `getUser_info` is `get User info`. */
export function spacedOut(name: string): string {
  return name.split(CASE_BOUNDARY).join(" ").replace(/[-_]+/g, " ");
}

/** Whether a token says nothing about a topic. `IT` and `WHO` in capitals do. */
function isStopWord(token: string): boolean {
  return STOP_WORDS.has(token.toLowerCase()) &&
    (token.length === 1 || token !== token.toUpperCase());
}
