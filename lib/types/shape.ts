import {
  asList,
  asObject,
  isObject,
  isString,
  type JsonObject,
  mapValues,
  own,
} from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { memoize } from "../util/memoize.ts";
import { quote } from "../util/text.ts";
import {
  FORMS,
  holdsSchemas,
  IN_PLACE,
  mapSubschemas,
  meantKeyword,
  requiredOf,
  typesOf,
} from "./keywords.ts";

/** A schema that cannot be used. The message says why. */
export class SchemaError extends Error {}

/**
 * These keywords are refused, because they would change what `$ref` means or
 * what the validator does.
 */
const UNSUPPORTED = [
  "$dynamicRef",
  "$recursiveRef",
  "$async",
  "nullable",
  "dependencies",
];

/**
 * A schema in the one plain form that is compared and advertised: `$ref`s
 * written out (a recursive one stays as it is) and `allOf` merged.
 *
 * @throws {SchemaError} if the schema is malformed, loops or is too large.
 */
export const shapeOf: (schema: JsonObject) => JsonObject = memoize((root) => {
  let budget = LIMITS.schemaBytes;

  /**
   * `open` holds each `$ref` that is being written out, with the depth in the
   * value at which it began.
   */
  function expand(
    node: unknown,
    depth: number,
    open: ReadonlyMap<string, number>,
  ): JsonObject {
    if (!isObject(node)) return node === false ? { not: {} } : {};
    budget -= checkKeywords(node);
    if (budget < 0 || open.size > LIMITS.nesting || depth > LIMITS.nesting) {
      throw new SchemaError(
        `written out, it passes the limit of ${
          formatBytes(LIMITS.schemaBytes)
        } or ${LIMITS.nesting} levels`,
      );
    }
    const { $defs: _defs, definitions: _definitions, $ref, ...rest } = node;
    const { allOf, ...shape } = mapSubschemas(
      rest,
      (child, keyword) =>
        expand(child, IN_PLACE.has(keyword) ? depth : depth + 1, open),
    );
    const parts = asList(allOf).map(asObject);
    if (isString($ref)) {
      if (open.get($ref) === depth) {
        throw new SchemaError(
          `$ref ${quote($ref)} refers to itself without end`,
        );
      }
      parts.push(
        open.has($ref)
          ? { $ref }
          : expand(follow(root, $ref), depth, new Map(open).set($ref, depth)),
      );
    }
    return [...parts, shape].reduce(mergeShapes);
  }

  const shape = expand(root, 0, new Map([["#", 0]]));
  if (typesOf(shape)?.includes("object") === false) {
    throw new SchemaError(
      `its type must be "object", as every input and output is`,
    );
  }
  return { ...shape, type: "object" };
});

/** The shape of values that have both shapes. Where they clash, `b` wins. */
export function mergeShapes(a: JsonObject, b: JsonObject): JsonObject {
  const merged = { ...a, ...b };
  if (a.required && b.required) {
    merged.required = [...new Set([...requiredOf(a), ...requiredOf(b)])];
  }
  if (isObject(a.items) && isObject(b.items)) {
    merged.items = mergeShapes(a.items, b.items);
  }
  if (isObject(a.properties) && isObject(b.properties)) {
    const first = a.properties;
    merged.properties = mapValues(
      { ...first, ...b.properties },
      (field, name) => {
        const earlier = own(first, name);
        return earlier === field
          ? field
          : mergeShapes(asObject(earlier), asObject(field));
      },
    );
  }
  return merged;
}

/** Checks one schema's own keywords, and returns about how long they are. */
function checkKeywords(schema: JsonObject): number {
  let length = 16;
  for (const [keyword, value] of Object.entries(schema)) {
    if (UNSUPPORTED.includes(keyword)) {
      throw new SchemaError(`${keyword} is not supported`);
    }
    const form = FORMS.get(keyword);
    const meant = form ? undefined : meantKeyword(keyword);
    if (meant) {
      throw new SchemaError(
        `${quote(keyword)} would check nothing; the keyword is ${meant}`,
      );
    }
    if (form && !form.fits(value)) {
      throw new SchemaError(`${keyword} must be ${form.expected}`);
    }
    if (keyword === "$defs" || keyword === "definitions") continue;
    const text = holdsSchemas(keyword) ? Object.keys(Object(value)) : value;
    length += keyword.length + (JSON.stringify(text)?.length ?? 0);
  }
  return length;
}

function follow(root: JsonObject, ref: string): unknown {
  const [, table, name] =
    /^#\/(\$defs|definitions|properties)\/([^/%]+)$/.exec(ref) ?? [];
  if (table === undefined) {
    throw new SchemaError(
      `$ref ${
        quote(ref)
      } must be "#" or "#/$defs/NAME"; nothing is ever fetched`,
    );
  }
  const target = own(
    asObject(root[table]),
    name.replaceAll("~1", "/").replaceAll("~0", "~"),
  );
  if (target === undefined) {
    throw new SchemaError(`$ref ${quote(ref)} points to nothing`);
  }
  return target;
}
