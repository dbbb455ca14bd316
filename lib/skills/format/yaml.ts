/** The one importer of js-yaml, which stands in for `@std/front-matter`. */

import {
  CORE_SCHEMA,
  dump,
  FAILSAFE_SCHEMA,
  load,
  YAMLException,
} from "js-yaml";
import { type JsonObject, nestsDeeperThan, weigh } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { messageOf } from "../../util/text.ts";

export type YamlResult = { value: unknown } | {
  problem: string;
  line?: number;
};

/** A few aliases can stand for gigabytes, or for a value that holds itself. */
const MAX_WEIGHT = 100_000;

/** Parses YAML; with `asTyped`, every scalar stays text. Lines count from 0. */
export function parseYaml(text: string, { asTyped = false } = {}): YamlResult {
  if (!/^[ \t]*[^#\s]/m.test(text)) return { value: {} };
  try {
    const value = load(text, {
      schema: asTyped ? FAILSAFE_SCHEMA : CORE_SCHEMA,
      maxDepth: LIMITS.nesting,
    });
    if (
      text.includes("&") &&
      (weigh(value, MAX_WEIGHT) > MAX_WEIGHT ||
        nestsDeeperThan(value, LIMITS.nesting))
    ) {
      return {
        problem: "with its aliases written out, it passes the size limit",
      };
    }
    return { value };
  } catch (error) {
    return error instanceof YAMLException
      ? { problem: error.reason, line: error.mark?.line }
      : { problem: messageOf(error) };
  }
}

export function stringifyYaml(value: JsonObject): string {
  return dump(value, { lineWidth: -1 });
}
