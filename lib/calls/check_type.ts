import type { Skill } from "../skills/skill.ts";
import { validate } from "../types/validate.ts";
import type { JsonObject } from "../util/json.ts";
import type { TypeCheck } from "./outcome.ts";

/** Holds a value against one of a skill's types, if that type has a shape. */
export function checkType(
  skill: Skill,
  direction: TypeCheck["direction"],
  value: unknown,
): TypeCheck | undefined {
  const type = skill[direction];
  return type?.shape &&
    { direction, typeName: type.name, ...validate(type, value) };
}

/** How a call ends when it is refused for a failed check. */
export function mismatch(
  { valid, ...check }: TypeCheck,
): { status: "invalid"; message: string; details: JsonObject } | undefined {
  const side = check.direction === "input" ? "Input" : "Output";
  return valid ? undefined : {
    status: "invalid",
    message: `${side} validation failed: ${check.errors.join("; ")}`,
    details: { code: "EFFECTOR_VALIDATION_ERROR", ...check },
  };
}
