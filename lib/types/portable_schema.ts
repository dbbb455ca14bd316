import {
  asList,
  asObject,
  isObject,
  isString,
  type JsonObject,
  mapValues,
} from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import { LOWER_BOUNDS, requiredOf, typesOf, UPPER_BOUNDS } from "./keywords.ts";
import { withOneType, withoutAmbiguity } from "./one_type.ts";

const COPIED = [
  "type",
  "enum",
  "const",
  "default",
  ...LOWER_BOUNDS,
  ...UPPER_BOUNDS,
];

/**
 * A shape in the subset of JSON Schema that every client accepts. One rejected
 * schema makes a client fail every request, so this keeps a fixed set of
 * keywords. A root `anyOf` or `oneOf` becomes optional fields.
 */
export const portableInputSchema: (shape: JsonObject) => JsonObject = memoize(
  (shape) => {
    const { anyOf, enum: _enum, const: _const, ...root } = portable(shape, [
      ...COPIED,
      "pattern",
    ]);
    const fields = [...asList(anyOf), root].flatMap((branch) =>
      Object.entries(asObject(asObject(branch).properties))
    );
    return withOneType({ ...root, properties: Object.fromEntries(fields) });
  },
);

/** A shape for a model to read, with the keywords that say what to produce. */
export function readableSchema(shape: JsonObject): JsonObject {
  const { anyOf: _anyOf, enum: _enum, const: _const, ...root } = portable(
    shape,
    COPIED,
  );
  return { properties: {}, ...root };
}

/**
 * Clients validate results against this schema. So it is never stricter than
 * the shape, and it has no pattern, which could make a client backtrack.
 */
export const portableOutputSchema: (shape: JsonObject) => JsonObject = memoize(
  (shape) => asObject(withoutAmbiguity(readableSchema(shape))),
);

function portable(shape: JsonObject, copied: readonly string[]): JsonObject {
  const convert = (child: unknown): JsonObject =>
    portable(asObject(child), copied);
  const result = Object.fromEntries(
    Object.entries(shape).filter(([keyword]) => copied.includes(keyword)),
  );
  if (isString(shape.description)) result.description = shape.description;
  if (isObject(shape.properties)) {
    result.properties = mapValues(shape.properties, convert);
  }
  if (shape.required) result.required = [...new Set(requiredOf(shape))];
  if (isObject(shape.additionalProperties) && !shape.patternProperties) {
    const rest = shape.additionalProperties;
    const closed = isObject(rest.not) && Object.keys(rest.not).length === 0;
    result.additionalProperties = closed ? false : convert(rest);
  }
  if (shape.items || typesOf(shape)?.includes("array")) {
    result.items = shape.prefixItems ? {} : convert(shape.items);
  }
  const branches = shape.anyOf ?? shape.oneOf;
  if (branches) result.anyOf = asList(branches).map(convert);
  return result;
}
