/**
 * This is the only file that imports js-yaml, which stands in for
 * `@std/front-matter`.
 */

import {
  CORE_SCHEMA,
  dump,
  EVENT_ID,
  FAILSAFE_SCHEMA,
  getScalarValue,
  load,
  parseEvents,
  YAMLException,
} from "js-yaml";
import { type JsonObject, nestsDeeperThan, weigh } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { count, messageOf } from "../../util/text.ts";

export type YamlResult = { value: unknown } | {
  problem: string;
  line?: number;
  /** The text is valid, but passes a limit. */
  overLimit?: boolean;
};

/**
 * A few aliases can stand for gigabytes, or for a value that holds itself, so
 * values are counted.
 */
const MAX_WEIGHT = 100_000;
const TOO_DEEP = {
  problem: `it passes the limit of ${LIMITS.nesting} levels of nesting`,
  overLimit: true,
};

/** A key and one line of text, neither of which YAML could take for anything else. */
const PLAIN_LINE = /([a-z][a-z_-]*): ([A-Za-z][ !"$-9;-~\u00a1-\u2027]*)\n/y;
const NOT_TEXT = /^(null|true|false)$| $/i;

/**
 * Most front matter has only plain lines, and reading those without the parser
 * shortens start-up.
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

/** Parses YAML; with `asTyped`, every scalar stays text. Lines count from 0. */
export function parseYaml(text: string, { asTyped = false } = {}): YamlResult {
  const plain = parsePlainLines(text);
  if (plain) return { value: plain };
  if (!/^[ \t]*[^#\s]/m.test(text)) return { value: {} };
  try {
    const value = load(text, {
      schema: asTyped ? FAILSAFE_SCHEMA : CORE_SCHEMA,
      maxDepth: LIMITS.nesting,
    });
    if (!text.includes("&")) return { value };
    if (weigh(value, MAX_WEIGHT) > MAX_WEIGHT) {
      return {
        problem: `with its aliases written out, it passes the limit of ${
          count(MAX_WEIGHT, "value")
        }`,
        overLimit: true,
      };
    }
    return nestsDeeperThan(value, LIMITS.nesting) ? TOO_DEEP : { value };
  } catch (error) {
    if (!(error instanceof YAMLException)) return { problem: messageOf(error) };
    const line = error.mark?.line;
    return error.reason.includes("maxDepth")
      ? { ...TOO_DEEP, line }
      : { problem: error.reason, line };
  }
}

/** In valid YAML, finds the line, from 1, of a value or else of what holds it. */
export function yamlLines(
  text: string,
): (path: readonly (string | number)[]) => number {
  const starts = new Map<string, number>();
  const open: { path: string; isMap: boolean; seen: number; key: string }[] =
    [];
  for (const event of parseEvents(text, { maxDepth: LIMITS.nesting })) {
    if (event.type === EVENT_ID.POP) open.pop();
    if (event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) {
      continue;
    }
    const parent = open.at(-1);
    if (parent) {
      const index = parent.seen++;
      if (!parent.isMap) parent.key = String(index);
      else if (index % 2 === 0 && event.type === EVENT_ID.SCALAR) {
        parent.key = getScalarValue(text, event);
      }
    }
    const path = parent ? `${parent.path}\n${parent.key}` : "";
    if (event.type === EVENT_ID.ALIAS) continue;
    starts.getOrInsert(path, "start" in event ? event.start : event.valueStart);
    if (event.type === EVENT_ID.SCALAR) continue;
    const isMap = event.type === EVENT_ID.MAPPING;
    open.push({ path, isMap, seen: 0, key: "" });
  }
  return function lineOf(path): number {
    const start = starts.get(["", ...path].join("\n")) ?? -1;
    if (start >= 0) return text.slice(0, start).split("\n").length;
    return path.length > 0 ? lineOf(path.slice(0, -1)) : 1;
  };
}

export function stringifyYaml(value: JsonObject): string {
  return dump(value, { lineWidth: -1, noRefs: true });
}
