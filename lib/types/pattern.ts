import { RE2JS } from "re2js";
import { LIMITS } from "../util/limits.ts";
import { isPattern } from "./keywords.ts";
import {
  isLengthBound,
  MAX_STEPS,
  tooManySteps,
  translatePattern,
} from "./translate_pattern.ts";

export interface Pattern {
  test(text: string): boolean;
}

/**
 * Compiles an outsider's regular expression to one that runs in linear time.
 *
 * @throws if it is malformed, too large, or needs backtracking to match.
 */
export function compilePattern(
  source: string,
  { ignoreCase = false } = {},
): Pattern {
  if (source.length > LIMITS.patternLength) {
    throw new Error(
      `the pattern passes the limit of ${LIMITS.patternLength} characters`,
    );
  }
  // A search may use RE2's own syntax. A schema's pattern is always ECMAScript.
  const isEcmaScript = isPattern(source);
  if (isEcmaScript && isLengthBound(source)) {
    return new RegExp(source, ignoreCase ? "iu" : "u");
  }
  const pattern = RE2JS.compile(
    RE2JS.translateRegExp(isEcmaScript ? translatePattern(source) : source),
    ignoreCase ? RE2JS.CASE_INSENSITIVE : 0,
  );
  if (pattern.programSize() > MAX_STEPS) throw tooManySteps();
  return pattern;
}
