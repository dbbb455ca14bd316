import { tomlKey, tomlString } from "../../audit/toml_text.ts";
import { isObject, isString, type JsonObject } from "../../util/json.ts";
import { compareText } from "../../util/text.ts";
import { type Lock, LOCK_VERSION } from "./lock.ts";

export function lockText({ skills, sources, resolved, others }: Lock): string {
  const tables = <T extends JsonObject>(
    name: string,
    entries: Iterable<T>,
    keyOf: (entry: T) => string,
  ): string[] =>
    [...entries].sort((a, b) => compareText(keyOf(a), keyOf(b)))
      .flatMap((entry) => ["", `[[${name}]]`, ...pairs(entry)]);
  const lists = Object.keys(resolved).sort().flatMap((key) => [
    `${tomlKey(key)} = [`,
    ...resolved[key].map((version) => `  ${tomlString(version)},`),
    "]",
  ]);
  return [
    "# Written by `effector-serve lock`. A skill that differs from it is blocked.",
    ...pairs({ version: LOCK_VERSION, ...others }),
    ...tables("source", sources, ({ url }) => url),
    ...tables("package", skills.values(), ({ name }) => name),
    ...lists.length > 0 ? ["", "[resolved]", ...lists] : [],
    "",
  ].join("\n");
}

function pairs(table: JsonObject): string[] {
  return Object.entries(table).filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${tomlKey(key)} = ${inline(value)}`);
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (value instanceof Date) return value.toISOString();
  if (!isObject(value)) {
    return isString(value) ? tomlString(value) : String(value);
  }
  const inside = pairs(value).join(", ");
  return inside ? `{ ${inside} }` : "{}";
}
