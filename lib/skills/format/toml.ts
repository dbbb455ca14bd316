/** This is the only file that imports smol-toml, the substitute for `@std/toml`. */

import { parse, TomlError } from "smol-toml";
import { type JsonObject, nestsDeeperThan } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { bareWord } from "../../util/spelling.ts";
import { messageOf } from "../../util/text.ts";
import { conflictIn, isLinkText, LINK_FIX, type SyntaxFault } from "./text.ts";

const TOO_DEEP = {
  problem: `it passes the limit of ${LIMITS.nesting} levels of nesting`,
  fix:
    "Nest its tables and lists less deeply. In a schema, $defs can hold the inner parts.",
  overLimit: true,
};

export function parseToml(text: string): { value: JsonObject } | SyntaxFault {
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
      : conflictIn(text) ?? { problem, fix: syntaxFix(text, line), line };
  }
}

/** A key, with the first line that sets it or anything inside it. */
interface KeyNode {
  readonly line?: number;
  readonly inner: Map<string, KeyNode>;
}

/**
 * Finds the line, from 1, that comes closest to setting a path. The parser does
 * not record lines, so the text is indexed when the first one is asked for.
 */
export function tomlLines(
  text: string,
): (path: readonly string[]) => number | undefined {
  let root: KeyNode | undefined;
  return (path) => {
    let node = root ??= indexKeys(text);
    for (const key of path) {
      const inner = node.inner.get(bareWord(key));
      if (!inner) break;
      node = inner;
    }
    return node.line;
  };
}

function indexKeys(text: string): KeyNode {
  const root: KeyNode = { inner: new Map() };
  let table = root;
  for (const [index, line] of text.split("\n").entries()) {
    const [, header, key = header] =
      /^(?:\[+([^[\]]+)\]|([^=#[]+)=)/.exec(line.trim()) ?? [];
    let node = header === undefined ? table : root;
    for (const part of key?.match(/"[^"]*"|'[^']*'|[^.\s"']+/g) ?? []) {
      node = node.inner.getOrInsert(bareWord(part).replace(/["']/g, ""), {
        line: index + 1,
        inner: new Map(),
      });
    }
    if (line.trim().startsWith("[[")) {
      // Each entry of a list of tables is known by its index.
      const entry = { line: index + 1, inner: new Map() };
      node = node.inner.getOrInsert(`${node.inner.size}`, entry);
    }
    if (header !== undefined) table = node;
  }
  return root;
}

/**
 * Says how to fix a syntax error. It names the causes that are invisible, or
 * that editors bring in.
 */
function syntaxFix(text: string, lineNumber = 0): string {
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
  if (/^\s*[\w-]+\s*:/.test(line)) return "Write key = value, with no colon.";
  return "Correct the line. Text goes in double quotes, and each bracket that opens above must close.";
}
