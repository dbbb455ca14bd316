import { RE2JS } from "re2js";
import { LIMITS } from "../util/limits.ts";

/** Matching costs text length times program size, and `{1000}` multiplies that. */
const MAX_PROGRAM_SIZE = 5000;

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
  const pattern = RE2JS.compile(
    RE2JS.translateRegExp(source),
    ignoreCase ? RE2JS.CASE_INSENSITIVE : 0,
  );
  if (pattern.programSize() > MAX_PROGRAM_SIZE) {
    throw new Error(
      `the pattern's repeats pass the limit of ${MAX_PROGRAM_SIZE} steps`,
    );
  }
  return pattern;
}
