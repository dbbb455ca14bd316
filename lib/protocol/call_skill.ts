/** The one call path. Every route to a skill's content starts at `authorize`. */

import { pathToFileURL } from "node:url";
import { attempt, type Eventually, then } from "../util/eventually.ts";
import { isObject } from "../util/json.ts";
import { SandboxError } from "../runners/deno/sandbox_error.ts";
import type { FileAccess } from "../skills/files/files.ts";
import type { Skill } from "../skills/skill.ts";
import { text } from "../tools/result.ts";
import { Refusal, RPC } from "../tools/rpc_error.ts";
import type { Outcome } from "../tools/tool.ts";
import { parseJsonFields } from "../types/parse_json_fields.ts";
import { validate } from "../types/validate.ts";
import type { Core, RequestContext } from "./core.ts";
import {
  baseDirOf,
  instructionsResult,
  outputResult,
} from "./skill_results.ts";

/** @throws {Refusal} for a blocked skill, and for invalid values when strict. */
export function callSkill(
  core: Core,
  access: FileAccess,
  skill: Skill,
  given: unknown,
  request: RequestContext,
): Eventually<Outcome> {
  authorize(core, skill);
  const input = isObject(given)
    ? parseJsonFields(given, skill.input?.shape)
    : given;
  const warning = checkValue(core, skill, "input", input)?.message;

  return recorded(core, skill.name, (): Eventually<Outcome> => {
    if (!skill.entry || !core.sandbox) {
      return {
        kind: "instructions",
        result: instructionsResult(access, skill, request, warning),
      };
    }
    const failure = (cause: string): Outcome => ({
      kind: "failure",
      result: {
        content: [
          `Skill "${skill.name}" failed: ${
            withoutPaths(cause, skill, request)
          }`,
          ...warning ? [`Warning: ${warning}`] : [],
        ].map(text),
        isError: true,
      },
    });
    if (request.synchronous) {
      return failure("handleRequest() cannot run code. Use handle()");
    }

    return core.sandbox.run(skill, input, request.signal).then(
      (output): Outcome => {
        const invalid = checkValue(core, skill, "output", output);
        return invalid ? { kind: "failure", result: invalid.toResult() } : {
          kind: "output",
          output,
          result: outputResult(skill, output, warning),
        };
      },
      (error) => {
        if (error instanceof SandboxError) return failure(error.message);
        throw error;
      },
    );
  });
}

/** @throws {Refusal} unless everything the skill declares is granted. */
export function authorize(
  { enforcer, telemetry }: Core,
  { name: tool, permissions }: Skill,
): void {
  const { allowed, denied } = enforcer.check(tool, permissions);
  if (allowed) return;
  for (const { permission } of denied) {
    telemetry?.record({ type: "permission", tool, permission, allowed });
  }
  const message = `Permission denied: ${
    denied.map(({ reason }) => reason).join("; ")
  }`;
  throw new Refusal(RPC.invalidRequest, message, {
    code: "EFFECTOR_PERMISSION_DENIED",
    denied,
  });
}

/** Throws the refusal when strict; otherwise returns it, for the caller to weigh. */
function checkValue(
  { settings, telemetry }: Core,
  skill: Skill,
  direction: "input" | "output",
  value: unknown,
): Refusal | undefined {
  const type = skill[direction];
  if (!type?.shape) return undefined;
  const { valid, errors, missingFields } = validate(type, value);
  telemetry?.record({
    type: "validation",
    tool: skill.name,
    direction,
    valid,
    typeName: type.name,
    missingFields,
  });
  if (valid) return undefined;
  const refusal = new Refusal(
    RPC.invalidParams,
    `${direction === "input" ? "Input" : "Output"} validation failed: ${
      errors.join("; ")
    }`,
    {
      code: "EFFECTOR_VALIDATION_ERROR",
      direction,
      typeName: type.name,
      missingFields,
      errors,
    },
  );
  if (settings.strict) throw refusal;
  return refusal;
}

/** Records a call to `tool` when `action` ends, however it ends. */
export function recorded<T>(
  { telemetry }: Core,
  tool: string,
  action: () => Eventually<T>,
): Eventually<T> {
  if (!telemetry) return action();
  const start = performance.now();
  const record = (): void =>
    telemetry.record({
      type: "call",
      tool,
      durationMs: performance.now() - start,
    });
  const result = attempt(action, (error) => {
    record();
    throw error;
  });
  return then(result, (value) => {
    record();
    return value;
  });
}

function withoutPaths(
  message: string,
  skill: Skill,
  request: RequestContext,
): string {
  if (!request.remote) return message;
  const base = baseDirOf(skill, request);
  const { realFolder } = skill.location;
  return [pathToFileURL(realFolder).href, realFolder].reduce(
    (text, path) => text.replaceAll(path, base),
    message,
  );
}
