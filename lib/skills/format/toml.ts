/** This is the only file that imports smol-toml, which stands in for `@std/toml`. */

import { parse, TomlError } from "smol-toml";
import { type JsonObject, nestsDeeperThan } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { bareWord } from "../../util/spelling.ts";
import { messageOf } from "../../util/text.ts";
import { isLinkText, LINK_FIX } from "./link_text.ts";

export type TomlResult = { value: JsonObject } | {
  problem: string;
  line?: number;
  /** The text may be valid, but passes a limit. */
  overLimit?: boolean;
};

const TOO_DEEP = {
  problem: `it passes the limit of ${LIMITS.nesting} levels of nesting`,
  overLimit: true,
};

export function parseToml(text: string): TomlResult {
  try {
    const value = parse(text, {
      maxDepth: LIMITS.nesting,
      unsafeKeyBehaviour: "keep",
    });
    // `maxDepth` counts brackets, but not the parts of a dotted key.
    return nestsDeeperThan(value, LIMITS.nesting) ? TOO_DEEP : { value };
  } catch (error) {
    const problem = messageOf(error).split("\n")[0].replace(
      "Invalid TOML document: ",
      "",
    );
    const line = error instanceof TomlError ? error.line : undefined;
    return problem.includes("excessively nested")
      ? { ...TOO_DEEP, line }
      : { problem, line };
  }
}

/**
 * Finds the line, from 1, that comes closest to setting `path`. The parser does
 * not record lines.
 */
export function lineOfKey(
  text: string,
  path: readonly string[],
): number | undefined {
  const wanted = path.map(bareWord);
  let table: string[] = [];
  let best: { line?: number; depth: number } = { depth: 0 };
  for (const [index, line] of text.split("\n").entries()) {
    const [, header, key] =
      /^(?:\[+([^[\]]+)\]|([^=#[]+)=)/.exec(line.trim()) ?? [];
    if (header === undefined && key === undefined) continue;
    const parts = (header ?? key).split(".").map((part) =>
      bareWord(part).replace(/["']/g, "")
    );
    if (header !== undefined) table = parts;
    const full = header === undefined ? [...table, ...parts] : parts;
    const differs = wanted.findIndex((part, position) =>
      part !== full[position]
    );
    if (differs < 0) return index + 1;
    if (differs > best.depth) best = { line: index + 1, depth: differs };
  }
  return best.line;
}

/**
 * Says how to fix a syntax error. It names the causes that are invisible, or
 * that editors bring in.
 */
export function syntaxFix(text: string, lineNumber = 0): string {
  const line = text.split("\n")[lineNumber - 1] ?? "";
  if (isLinkText(text)) {
    return `It holds only a path, as a link does when it is checked out without link support. ${LINK_FIX}`;
  }
  if (line.startsWith("```")) return "Remove the Markdown code fence.";
  if (/[‘’“”]/.test(line)) {
    return "Replace the curly quotes with straight ones.";
  }
  if (/[^\S \t]|[\u200b-\u200d\u2060]/.test(line)) {
    return "Remove the non-breaking or invisible space from this line.";
  }
  if (/\b(True|False|TRUE|FALSE)\b/.test(line)) {
    return "Write true and false in lower case.";
  }
  if (line.includes("\\")) {
    return "Write a path with / or put it in single quotes: a backslash starts an escape.";
  }
  return "Correct the line. Text goes in double quotes.";
}
