import type { Eventually } from "../util/eventually.ts";
import { asObject, isObject, type JsonObject } from "../util/json.ts";
import type { Enforcer } from "../permissions/enforcer.ts";
import type { FileAccess } from "../skills/files/files.ts";
import type { Library, Skill, SkillDirectory } from "../skills/skill.ts";
import { nearest } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import type { DataType } from "../types/catalog.ts";
import { parseJsonFields } from "../types/parse_json_fields.ts";
import { validate } from "../types/validate.ts";
import { errorResult, type ToolResult } from "./result.ts";

/** A tool as `tools/list` shows it. */
export interface ToolDefinition {
  /** What to call it by. */
  name: string;
  /** The skill's own name, where that is not a valid tool name. */
  title?: string;
  /** What it does and when to use it. */
  description: string;
  /** The JSON Schema of its arguments. */
  inputSchema: ObjectSchema;
  /** The JSON Schema of a code skill's output. */
  outputSchema?: ObjectSchema;
  /** MCP's hints about its behaviour. */
  annotations?: Record<string, boolean>;
}

/** A JSON Schema for an object. */
export interface ObjectSchema {
  /** Always `"object"`. */
  type: string;
  /** The schema of each field. */
  properties: Record<string, Record<string, unknown>>;
  /** The fields that must be present. */
  required?: string[];
  /** Any other keyword. */
  [keyword: string]: unknown;
}

/** Enough for the tools that only look at what skills declare. */
export interface Directory {
  readonly library: SkillDirectory;
  readonly enforcer: Pick<Enforcer, "check" | "filter">;
}

/** How a call to a skill ended. */
export type Outcome =
  | { readonly kind: "instructions" | "failure"; readonly result: ToolResult }
  | {
    readonly kind: "output";
    readonly result: ToolResult;
    readonly output: unknown;
  };

/** The server's one call path, lent to the tools that reach skills' content. */
export interface ToolContext extends Directory, FileAccess {
  readonly library: Library;
  /** @throws {Refusal} unless everything the skill declares is granted. */
  authorize(skill: Skill): void;
  /** @throws {Refusal} */
  call(skill: Skill, input: unknown): Eventually<Outcome>;
  progress(done: number, total: number, message: string): void;
}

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
        ? parseJsonFields(withoutNulls(given, schema), schema)
        : given ?? {};
      const { valid, errors } = validate(type, args);
      // `Args` is the schema written as a type, and the schema has just held.
      return valid
        ? run(args as Args, context)
        : errorResult(errors.join("; "));
    },
  };
}

/** Models send `null` for an optional argument that they do not use. */
function withoutNulls(args: JsonObject, schema: ObjectSchema): JsonObject {
  const takesAnything = (name: string): boolean =>
    name in schema.properties && !("type" in asObject(schema.properties[name]));
  return Object.fromEntries(
    Object.entries(args).filter(([name, value]) =>
      value !== null || takesAnything(name)
    ),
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
