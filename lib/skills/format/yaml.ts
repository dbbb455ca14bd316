/**
 * This is the only file that imports js-yaml, the substitute for
 * `@std/front-matter`. Version 4 reads what PyYAML reads, and authors test with
 * that. Version 5 refuses brackets and quotes whose lines are not indented.
 */

import { dump, FAILSAFE_SCHEMA, load, Type, types } from "js-yaml";
import { type JsonObject, nestsDeeperThan, weigh } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { count } from "../../util/text.ts";
import { conflictIn, lineAt, type SyntaxFault } from "./text.ts";

/**
 * A few aliases can stand for gigabytes, or for a value that holds itself, so
 * values are counted.
 */
const MAX_WEIGHT = 100_000;
const TOO_DEEP = `it passes the limit of ${LIMITS.nesting} levels of nesting`;
const SIMPLIFY =
  "Use fewer aliases and less nesting, or move the data into a supporting file.";

/**
 * What would lose digits as a number is text: `01234`, which the versions of
 * YAML read differently, a long id, and `.inf`, which JSON cannot hold.
 */
const NUMBERS = [types.int, types.float].map((type) =>
  new Type(type.tag, {
    ...type.options,
    resolve: (text: string) =>
      type.resolve(text) && !/^[-+]?0[\db]/.test(text) &&
      Math.abs(type.construct(text)) <=
        (/[.e]/i.test(text) ? Number.MAX_VALUE : Number.MAX_SAFE_INTEGER),
  })
);
const SCALARS = [types.null, types.bool, ...NUMBERS];
const SCHEMA = FAILSAFE_SCHEMA.extend({ implicit: [...SCALARS, types.merge] });
const AS_TYPED = FAILSAFE_SCHEMA.extend({
  implicit: [types.merge],
  explicit: SCALARS,
});

/**
 * Matches the part of a line that gives it its structure: the indent, and then
 * a list's dash, a key, or both.
 */
const LAYOUT =
  /^[ \u00a0]*(?:(?:-[ \u00a0]+)?[\w<-]+[ \u00a0]*:|-(?=[ \u00a0]))[ \u00a0]*|^\u00a0[ \u00a0]*/gm;

/** Text copied from a web page has no-break spaces, which YAML takes for letters. */
export function withPlainLayout(text: string): string {
  return /^( *(-|[\w-]+:)?|[\w-]+)\u00a0/m.test(text)
    ? text.replace(LAYOUT, (layout) => layout.replaceAll("\u00a0", " "))
    : text;
}

/** A key and one line of text, neither of which YAML could take for anything else. */
const PLAIN_LINE = /([a-z][a-z_-]*): ([A-Za-z][ !"$-9;-~\u00a1-\u2027]*)\n/y;
const NOT_TEXT = /^(null|true|false)$| $/i;

/**
 * Most front matter has only plain lines, and reading those without the parser
 * takes about a tenth off the loading of a large library.
 */
function parsePlainLines(text: string): JsonObject | undefined {
  const fields: JsonObject = {};
  for (PLAIN_LINE.lastIndex = 0; PLAIN_LINE.lastIndex < text.length;) {
    const [, key, value] = PLAIN_LINE.exec(text) ?? [];
    if (
      key === undefined || key in fields || NOT_TEXT.test(key) ||
      NOT_TEXT.test(value)
    ) return undefined;
    fields[key] = value;
  }
  return fields;
}

/**
 * Parses YAML. With `asTyped` the value has the same shape, but each scalar is
 * the text that was typed, and an empty one is null.
 */
export function parseYaml(
  text: string,
  { asTyped = false } = {},
): { value: unknown } | SyntaxFault {
  const plain = parsePlainLines(text);
  if (plain) return { value: plain };
  const conflict = conflictIn(text);
  if (conflict) return conflict;
  const { value, error, nodes } = read(text, asTyped);
  if (error) {
    const { reason, mark } = error;
    const line = mark && mark.line + 1;
    return /maxDepth|maxTotalMergeKeys/.test(reason)
      ? {
        problem: reason.includes("maxDepth")
          ? TOO_DEEP
          : "it merges too many keys",
        fix: SIMPLIFY,
        line,
        overLimit: true,
      }
      : yamlFault(text, reason, line, nodes);
  }
  if (!text.includes("&")) return { value: value ?? {} };
  const problem = weigh(value, MAX_WEIGHT) > MAX_WEIGHT
    ? `with its aliases written out, it passes the limit of ${
      count(MAX_WEIGHT, "value")
    }`
    : nestsDeeperThan(value, LIMITS.nesting) && TOO_DEEP;
  return problem ? { problem, fix: SIMPLIFY, overLimit: true } : { value };
}

interface Reading {
  readonly value?: unknown;
  readonly error?: { reason: string; mark?: { line: number } };
  /** The parent of the document's node, then each node that an error left open. */
  readonly nodes: readonly YamlNode[];
}

function read(text: string, asTyped: boolean): Reading {
  const nodes: YamlNode[] = [{ start: 0, children: [] }];
  function listener(
    event: "open" | "close",
    { position, result }: { position: number; result: unknown },
  ): void {
    if (event === "open") {
      return void nodes.push({ start: position, children: [] });
    }
    // The parser turns a table that stands as a key into this text.
    if (Object.hasOwn(Object(result), "[object Object]")) {
      throw { reason: "{{ starts a table inside a table's key" };
    }
    const node = Object.assign(nodes.pop()!, { end: position, value: result });
    // A value is first tried as a key, and is then its own only child.
    const [first] = node.children;
    nodes.at(-1)!.children.push(first && first.value === result ? first : node);
  }
  try {
    const schema = asTyped ? AS_TYPED : SCHEMA;
    const value = load(text, { schema, maxDepth: LIMITS.nesting, listener });
    return { value, nodes };
  } catch (error) {
    return { error: error as Reading["error"], nodes };
  }
}

/** In valid YAML, finds the line, from 1, of a value or else of what holds it. */
export function yamlLines(
  text: string,
): (path: readonly (string | number)[]) => number {
  const [top] = read(text, true).nodes[0].children;
  return (path) => {
    let [node, start] = [top, 0];
    for (const part of path) {
      const { value, children = [] } = node ?? {};
      const isList = Array.isArray(value);
      const at = isList
        ? Number(part)
        : children.findIndex((key, i) => i % 2 === 0 && key.value === part);
      if (!children[at]) break;
      [node, start] = [children[isList ? at : at + 1], children[at].start];
    }
    return lineAt(text, start);
  };
}

export function stringifyYaml(value: JsonObject): string {
  return dump(value, { lineWidth: -1, noRefs: true });
}

/** A stretch of the text that the parser read as one value. */
export interface YamlNode {
  /** Where the parser began to look for it, which may be before white space. */
  readonly start: number;
  readonly end?: number;
  readonly value?: unknown;
  /** A list's items, or a table's keys and values in turn. */
  readonly children: YamlNode[];
}

const NOT_A_KEY = /multiline key|colon is missed|document separator/;

/**
 * The parser says where it gave up, which is often lines after the slip. This
 * finds the slip from `open`, the nodes that it was inside.
 */
export function yamlFault(
  text: string,
  reason: string,
  line: number | undefined,
  open: readonly YamlNode[],
): SyntaxFault {
  const startOf = ({ start }: YamlNode): number =>
    start + /^(\s|#.*|[&!]\S*)*/.exec(text.slice(start, start + 1000))![0]
      .length;
  const inner = open.at(-1)!;
  const opener = text[startOf(inner)];
  const opened = lineAt(text, startOf(inner));

  // A quote that is left open runs on to where the next quoted text starts.
  const runaway = open.flatMap(({ children }) => children).find((node) => {
    const source = text.slice(startOf(node), node.end! + 1);
    return /^["'].*\n/.test(source) && /[\s[{]["'][^\s,:\]}]$/.test(source);
  });
  if (runaway || /end of the (stream|document) within/.test(reason)) {
    const start = startOf(runaway ?? inner);
    return {
      problem: `the ${text[start]} on this line is never closed`,
      fix: "Close it.",
      line: lineAt(text, start),
    };
  }
  if (reason.startsWith("missed comma") && opened !== line) {
    return {
      problem:
        `the ${opener} on this line is not closed, or a comma is missing inside it`,
      fix: "Close it, and put a comma between its items.",
      line: opened,
    };
  }
  if (/hexadecimal character|unknown escape/.test(reason)) {
    return {
      problem: "a backslash in double quotes starts an escape",
      fix: "Use single quotes, or write it twice.",
      line,
    };
  }
  const key = inner.children.at(-1);
  if (key && NOT_A_KEY.test(reason)) {
    const start = startOf(key);
    const isFirstOnLine = /(^|\n) *$/.test(
      text.slice(Math.max(0, start - 200), start),
    );
    if (isFirstOnLine && key.children.length === 0) {
      return { ...notAKey(text.slice(start)), line: lineAt(text, start) };
    }
  }
  return {
    problem: reason,
    fix: reason.includes("non-printable")
      ? "Remove the control characters, such as a terminal's colour codes."
      : "Correct it. Indent with spaces, and quote any value that holds punctuation.",
    line: line ?? opened,
  };
}

/** Says what is wrong with a line that should be a key and its value. */
export function notAKey(line: string): SyntaxFault {
  const [, key, mark] = /^([\w-]+) *([:：=])/.exec(line) ?? [];
  if (line.startsWith("```")) {
    return { problem: "it holds a Markdown code fence", fix: "Remove it." };
  }
  if (key === undefined) {
    return {
      problem: "this line is not a key and a value",
      fix: "If it continues the line above, indent it.",
    };
  }
  return {
    problem: mark === ":"
      ? `a space is missing after the colon of ${key}`
      : `${key} is followed by ${mark} in place of a colon`,
    fix: `Write it like ${key}: value.`,
  };
}
