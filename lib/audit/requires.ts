import type { SkillFacts } from "../skills/skill.ts";
import {
  asObject,
  isString,
  type JsonObject,
  parseJson,
} from "../util/json.ts";

/** What a skill's author lists under `requires`. The names are not checked. */
export interface Requires {
  readonly env: readonly string[];
  readonly commands: readonly string[];
}

/**
 * Reads `requires` at the top of the front matter, under `metadata`, and under
 * each namespace of `metadata`. Authors often repeat it for several agents, so
 * all of them count.
 */
export function requiresOf({ metadata = {} }: SkillFacts): Requires {
  const nested = tableIn(metadata.metadata);
  const places = [metadata, nested, ...Object.values(nested).map(tableIn)];
  const tables = places.map(({ requires }) => tableIn(requires));
  const listed = (...keys: string[]): unknown[] =>
    tables.flatMap((table) => keys.map((key) => table[key]));
  return {
    env: namesIn([
      ...listed("env", "anyEnv"),
      ...places.map(({ primaryEnv }) => primaryEnv),
    ]),
    commands: namesIn(listed("bins", "anyBins")),
  };
}

/** The specification allows only text in `metadata`, so some tables are JSON text. */
function tableIn(value: unknown): JsonObject {
  return asObject(isString(value) ? parseJson(value) : value);
}

/** Each item is a name, or a table with a `name`. */
function namesIn(lists: readonly unknown[]): string[] {
  const names = lists.flat().map((item) => asObject(item).name ?? item)
    .filter(isString).map((name) => name.trim());
  return [...new Set(names)].filter(Boolean);
}
