/** The one call path: admit, run, settle. */

import { pathToFileURL } from "node:url";
import { allowCommand } from "../policy/grants.ts";
import type { Denial } from "../policy/permissions/enforcer.ts";
import { FileError } from "../skills/files/files.ts";
import { baseDirOf } from "../skills/fill_in.ts";
import type { Skill } from "../skills/skill.ts";
import { parseJsonFields } from "../types/parse_json_fields.ts";
import { validate } from "../types/validate.ts";
import { type Answer, catchAnswer, mapAnswer } from "../util/answer.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { DeniedError } from "./access/access.ts";
import type { CallContext } from "./context.ts";
import { instructionsFor } from "./instructions.ts";
import { askUserToRun } from "./missing/lack.ts";
import { observe, type Subject } from "./observers/observe.ts";
import {
  type Ending,
  type Outcome,
  RunError,
  type TypeCheck,
} from "./runner.ts";

/** Calls a skill for a client, a workflow, the command line or the API. */
export function callSkill(
  context: CallContext,
  skill: Skill,
  given: unknown,
): Answer<Outcome> {
  return useSkill(context, { kind: "call" }, skill, (context) => {
    const input = isObject(given)
      ? parseJsonFields(given, skill.input?.shape)
      : given;
    // A field that came as JSON text has only now been parsed.
    if (nestsDeeperThan(input, LIMITS.nesting)) return TOO_DEEP;
    const check = checkType(skill, "input", input);
    const typeChecks = check ? [check] : [];
    const wrong = check && mismatch(check);
    const runner = context.runners.find(({ accepts }) => accepts(skill));
    // An agent can make sense of input that is slightly off, and code cannot.
    if (wrong && (runner || context.settings.strict)) {
      return { ...wrong, typeChecks, refused: true };
    }

    const ending = endingOf(
      context,
      skill,
      () => (runner?.run ?? instructionsFor)(skill, input, context),
    );
    return mapAnswer(
      ending,
      (ending) =>
        settle(skill, { ...ending, typeChecks, warning: wrong?.message }),
    );
  });
}

/**
 * Every use of a skill comes through here, be it a call, a script, a prompt or
 * a file: `use` runs only if the caller may reach the skill, and is observed.
 * The agent's code may use several, or none.
 */
export function useSkill<Output>(
  context: CallContext,
  subject: Omit<Subject, "skill">,
  used: Skill | readonly Skill[],
  use: (context: CallContext) => Answer<Ending<Output>>,
): Answer<Outcome<Output>> {
  const skills = [used].flat();
  const [skill, ...others] = skills;
  const isScript = subject.script !== undefined;
  const admit = (context: CallContext, index = 0): Answer<Ending<Output>> =>
    index === skills.length
      ? endingOf(context, skill, () => use(context))
      : mapAnswer(
        context.access.renew(skills[index]),
        () =>
          refusalOf(context, skills[index], isScript) ??
            admit(context, index + 1),
      );
  return observe<Ending<Output>, CallContext>(context, {
    ...subject,
    skill: skill?.name,
    ...others.length > 0 && { skills: skills.map(({ name }) => name) },
  }, admit);
}

/** Reads something of a skill that the caller may reach. */
export function readSkill<Output>(
  context: CallContext,
  kind: "prompt" | "read",
  skill: Skill,
  read: () => Answer<Output>,
): Answer<Outcome<Output>> {
  return useSkill(
    context,
    { kind },
    skill,
    () => mapAnswer(read(), (output) => ({ status: "ok", output } as const)),
  );
}

const TOO_DEEP: Ending = {
  status: "invalid",
  message: `The input passes the limit of ${LIMITS.nesting} levels of nesting`,
  refused: true,
};

function refusalOf(
  context: CallContext,
  skill: Skill,
  isScript: boolean,
): Ending<never> | undefined {
  const { allowed, denied } = context.access.verdict(skill, isScript);
  if (allowed) return undefined;
  const grants = context.access.missingGrants(skill, isScript);
  return refusal(
    denied,
    grants.length > 0 ? allowCommand(context, skill, grants) : undefined,
  );
}

function refusal(denied: readonly Denial[], command?: string): Ending<never> {
  const reasons = denied.map(({ reason }) => reason).join("; ");
  const remedy = command
    ? `\nIt can also be granted to this skill alone. ${askUserToRun(command)}`
    : "";
  return {
    status: "denied",
    message: `Permission denied: ${reasons}${remedy}`,
    details: { code: "EFFECTOR_PERMISSION_DENIED", denied },
    denied,
    refused: true,
  };
}

/** Turns the failures that are the skill's, and not the server's, into endings. */
function endingOf<E extends Ending>(
  context: CallContext,
  skill: Skill | undefined,
  work: () => Answer<E>,
): Answer<E | Ending<never>> {
  return catchAnswer<E | Ending<never>>(work, (error) => {
    if (error instanceof FileError) {
      return { status: "failed", message: error.message, refused: true };
    }
    if (error instanceof DeniedError) return refusal(error.denied);
    if (!(error instanceof RunError)) throw error;
    if (!skill) {
      return {
        status: error.status,
        message: failureMessage(skill, error.message),
      };
    }
    // A remote client is not told where the server keeps its files.
    const { realFolder } = skill.location;
    const paths = [pathToFileURL(realFolder).href, realFolder];
    const cause = (context.remote ? paths : []).reduce(
      (text, path) => text.replaceAll(path, baseDirOf(skill, context)),
      error.message,
    );
    return {
      status: error.status,
      message: failureMessage(skill, cause),
    };
  });
}

export function failureMessage(
  skill: Skill | undefined,
  cause: string,
): string {
  return `${skill ? `Skill "${skill.name}"` : "The code"} failed: ${cause}`;
}

/** An output that is not of the declared type is never handed on. */
function settle(skill: Skill, ending: Ending): Ending {
  const check = ending.status === "ok" &&
    checkType(skill, "output", ending.output);
  if (!check) return ending;
  const typeChecks = [...ending.typeChecks ?? [], check];
  return { ...mismatch(check) ?? ending, typeChecks };
}

/** Validates a value against one of a skill's types, if that type has a shape. */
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
