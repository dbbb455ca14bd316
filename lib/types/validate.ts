import {
  asList,
  isObject,
  type JsonObject,
  typeOf,
  weigh,
} from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import { truncate } from "../util/text.ts";
import type { DataType } from "./catalog.ts";
import { compileSchema, type Violation } from "./compile_schema.ts";
import { SchemaError } from "./shape.ts";

export interface Validation {
  readonly valid: boolean;
  readonly errors: readonly string[];
  readonly missingFields: readonly string[];
}

const VALID: Validation = { valid: true, errors: [], missingFields: [] };
const MAX_ERRORS = 100;
/** Above this weight, listing every problem could take gigabytes. */
const MAX_WEIGHT_FOR_ALL_ERRORS = 50_000;

const firstViolations = memoize((schema: JsonObject) =>
  compileSchema(schema, false)
);
const allViolations = memoize((schema: JsonObject) =>
  compileSchema(schema, true)
);

/** Checks a value against a type. An unknown type accepts everything. */
export function validate(type: DataType, value: unknown): Validation {
  try {
    if (type.schemas.length > 0 && !isObject(value)) {
      return invalid(type, [`expected object, got ${typeOf(value ?? null)}`]);
    }
    const violations = type.schemas.flatMap((schema) =>
      violationsOf(schema, value)
    );
    if (violations.length === 0) return VALID;
    const shown = violations.slice(0, MAX_ERRORS);
    const problems = shown.map(describe);
    if (violations.length > MAX_ERRORS) {
      problems.push(`and ${violations.length - MAX_ERRORS} more problems`);
    }
    return invalid(
      type,
      problems,
      shown.filter(({ keyword }) => keyword === "required").map(pathOf),
    );
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    return invalid(type, [`the schema cannot be used: ${error.message}`]);
  }
}

function violationsOf(
  schema: JsonObject,
  value: unknown,
): readonly Violation[] {
  const first = firstViolations(schema)(value);
  const enough = first.length === 0 ||
    weigh(value, MAX_WEIGHT_FOR_ALL_ERRORS) > MAX_WEIGHT_FOR_ALL_ERRORS;
  return enough ? first : allViolations(schema)(value);
}

function invalid(
  type: DataType,
  problems: string[],
  missing: string[] = [],
): Validation {
  return {
    valid: false,
    errors: [...new Set(problems)].map((problem) => `${type.name}: ${problem}`),
    missingFields: [...new Set(missing)],
  };
}

function describe(violation: Violation): string {
  const path = pathOf(violation);
  if (violation.keyword === "required") {
    return `missing required field: ${path}`;
  }
  return `${path && `${path}: `}${truncate(complaint(violation), 300)}`;
}

function complaint(
  { keyword, params, schema, data, message }: Violation,
): string {
  switch (keyword) {
    case "type":
      return `expected ${[params.type].flat().join(" or ")}, got ${
        typeOf(data)
      }`;
    case "enum":
      return `expected one of ${
        asList(params.allowedValues).map((value) => JSON.stringify(value)).join(
          ", ",
        )
      }`;
    case "const":
      return `expected ${JSON.stringify(params.allowedValue)}`;
    case "additionalProperties":
      return "is not an allowed field";
    case "decimalMultipleOf":
      return `must be multiple of ${schema}`;
    case "distinctItems":
      return "must not have duplicate items";
    default:
      return message ?? `breaks ${keyword}`;
  }
}

/** The place of a violation, as `files[0].path`. */
function pathOf({ instancePath, params }: Violation): string {
  const keys = instancePath.split("/").slice(1).map((key) =>
    key.replaceAll("~1", "/").replaceAll("~0", "~")
  );
  const field: string | undefined = params.missingProperty ??
    params.additionalProperty;
  if (field !== undefined) keys.push(field);
  const path = keys.map((key, index) =>
    index === 0 ? key : /^\d+$/.test(key) ? `[${key}]` : `.${key}`
  );
  return truncate(path.join(""), 300);
}
