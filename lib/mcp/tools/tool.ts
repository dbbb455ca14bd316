import type { Verdict } from "../../policy/permissions/enforcer.ts";
import {
  type CallContext,
  type Searchable,
  whyNoScripts,
} from "../../run/context.ts";
import { type Ending, RunError } from "../../run/runner.ts";
import type { Scripts } from "../../run/script/open_scripts.ts";
import type { FileAccess } from "../../skills/files/files.ts";
import type { SkillDirectory, SkillSummary } from "../../skills/skill.ts";
import type { DataType } from "../../types/catalog.ts";
import { parseJsonFields } from "../../types/parse_json_fields.ts";
import { validate } from "../../types/validate.ts";
import type { Answer } from "../../util/answer.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { nearest } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import type { ObjectSchema, ToolDefinition } from "./definitions.ts";
import { type AnyContent, errorResult, type ToolResult } from "./result.ts";

/** The part of a call's context that is enough to look at what skills declare. */
export interface LookupContext
  extends Pick<CallContext, "rank" | "remote" | "cannotWait"> {
  readonly access: {
    readonly library: Searchable;
    /** Absent for an embedder's own map of skills, which have no files. */
    readonly files?: FileAccess;
    verdict(skill: SkillSummary): Verdict;
    isAllowed(skill: SkillSummary): boolean;
  };
}

/** A built-in tool gives a reply of its own, or the ending of the skill that it ran. */
export type ToolReply = ToolResult<AnyContent> | Ending;

export interface Tool<Context, Result> {
  readonly definition: ToolDefinition;
  run(args: unknown, context: Context): Result | ToolResult;
}

/** Makes a built-in tool whose arguments are checked against its own schema. */
export function defineTool<Args, Context, Result>(
  definition: ToolDefinition,
  run: (args: Args, context: Context) => Result,
): Tool<Context, Result> {
  // A copy, because embedders are handed the definition.
  const schema = structuredClone(definition.inputSchema);
  const type: DataType = {
    name: definition.name,
    schemas: [schema],
    supertypes: () => new Set(),
  };
  return {
    definition,
    run(given, context) {
      const args = isObject(given)
        ? parseJsonFields(withoutBlanks(given, schema), schema)
        : given ?? {};
      const tooDeep = depthError(args);
      if (tooDeep) return tooDeep;
      const { valid, errors } = validate(type, args);
      if (!valid) return errorResult(errors.join("; "));
      // `Args` is the same schema, written as a type.
      return run(args as Args, context);
    },
  };
}

/** JSON that came as text inside an argument has escaped the message's limit on nesting. */
export function depthError(parsed: unknown): ToolResult | undefined {
  if (!nestsDeeperThan(parsed, LIMITS.nesting)) return undefined;
  const limit = `${LIMITS.nesting} levels of nesting`;
  return errorResult(`The arguments pass the limit of ${limit}.`);
}

/** Models send `null` or `""` for an optional argument that they do not use. */
function withoutBlanks(
  args: JsonObject,
  { properties, required }: ObjectSchema,
): JsonObject {
  const isMeant = (name: string, value: unknown): boolean =>
    required?.includes(name)
      ? value !== null || !("type" in properties[name])
      : value !== null && value !== "";
  return Object.fromEntries(
    Object.entries(args).filter(([name, value]) => isMeant(name, value)),
  );
}

export function nearestTools(library: SkillDirectory, name: string): string[] {
  return nearest(name, library.tools.map((tool) => tool.name));
}

export function unknownSkill(
  library: SkillDirectory,
  name: string,
): ToolResult {
  return errorResult(
    `Skill ${quote(name)} not found. Search with effector_discover.`,
    { nearest: nearestTools(library, name) },
  );
}

/** Defers work that needs the launcher, and answers its refusal as the tool's error. */
export function withScripts<Reply>(
  context: CallContext,
  work: (scripts: Scripts) => Promise<Reply>,
): Answer<Reply | ToolResult> {
  const { scripts } = context;
  if (!scripts) return errorResult(whyNoScripts(context));
  return () =>
    work(scripts).catch((error) => {
      if (!(error instanceof RunError)) throw error;
      return errorResult(`${error.message}.`);
    });
}
