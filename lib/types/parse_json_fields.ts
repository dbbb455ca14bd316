import {
  asList,
  asObject,
  isString,
  type JsonObject,
  mapValues,
  own,
  readJson,
  typeOf,
} from "../util/json.ts";
import { typesOf } from "./keywords.ts";

/**
 * Some clients send an array, object, number or boolean as JSON text. Parses
 * each top-level field where the shape wants one of those and no string.
 */
export function parseJsonFields(
  value: JsonObject,
  shape: JsonObject | undefined,
): JsonObject {
  const fields = asObject(shape?.properties);
  return mapValues(value, (field, name) => {
    if (!isString(field)) return field;
    const wanted = allowedTypes(asObject(own(fields, name)));
    if (wanted.includes("string")) return field;
    const read = readJson(field);
    if ("problem" in read) return field;
    const parsed = read.value;
    const fits = wanted.includes(typeOf(parsed)) ||
      (Number.isInteger(parsed) && wanted.includes("integer"));
    return fits ? parsed : field;
  });
}

/**
 * A shape that names no type counts as taking a string, so that text is left as
 * it is.
 */
function allowedTypes(shape: JsonObject): string[] {
  const branches = asList(shape.anyOf ?? shape.oneOf).map(asObject);
  return typesOf(shape) ??
    (branches.length > 0 ? branches.flatMap(allowedTypes) : ["string"]);
}
