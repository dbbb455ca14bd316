import type { Skill } from "../skills/skill.ts";
import { validate } from "../types/validate.ts";
import type { JsonObject } from "../util/json.ts";
import type { TypeCheck } from "./runner.ts";

/** Holds a value against one of a skill's types, if that type has a shape. */
export function checkType(
  skill: Skill,
  direction: TypeCheck["direction"],
  value: unknown,
): TypeCheck | undefined {
  const type = skill[direction];
  if (!type?.shape) return undefined;
  const { valid, missingFields, errors } = validate(type, value);
  return { direction, typeName: type.name, valid, missingFields, errors };
}

/** How a call ends when it is refused for a failed check. */
export function mismatch(
  { valid, direction, typeName, missingFields, errors }: TypeCheck,
): { status: "invalid"; message: string; details: JsonObject } | undefined {
  const side = direction === "input" ? "Input" : "Output";
  return valid ? undefined : {
    status: "invalid",
    message: `${side} validation failed: ${errors.join("; ")}`,
    details: {
      code: "EFFECTOR_VALIDATION_ERROR",
      direction,
      typeName,
      missingFields,
      errors,
    },
  };
}
