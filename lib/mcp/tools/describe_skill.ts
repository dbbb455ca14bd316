import { needsOf } from "../../policy/permissions/needs.ts";
import type { Permissions } from "../../skills/permissions/declaration.ts";
import type { Skill, SkillSummary } from "../../skills/skill.ts";
import { portableInputSchema } from "../../types/portable_schema.ts";
import { isString, type JsonObject, textsIn } from "../../util/json.ts";

const ANY_OBJECT = { type: "object", properties: {} };

/** What a skill says about the text that fills its `$ARGUMENTS`. */
export function argumentHintOf({ metadata = {} }: SkillSummary): string {
  const hint = metadata["argument-hint"] ?? metadata.arguments;
  // YAML reads the usual hint, `[file]`, as a list.
  const text = isString(hint)
    ? hint
    : textsIn(hint).map((word) => `[${word}]`).join(" ");
  return text || "What to apply the skill to";
}

function untypedSchemaOf(skill: SkillSummary): JsonObject {
  if (!skill.takesArguments) return ANY_OBJECT;
  return {
    type: "object",
    properties: {
      arguments: { type: "string", description: argumentHintOf(skill) },
    },
  };
}

export function inputSchemaOf(skill: SkillSummary): JsonObject {
  const { inputSchema, input, contract } = skill;
  const schema = inputSchema ??
    (input?.shape ? portableInputSchema(input.shape) : untypedSchemaOf(skill));
  const description = contract?.input?.description;
  return description ? { ...schema, description } : schema;
}

/** Where each of a skill's permissions comes from, and who must grant it. */
export function grantsOf(
  { table, declared }: SkillSummary & Pick<Skill, "table" | "declared">,
): { permission: string; scope: true | readonly string[]; source: string }[] {
  const listGrants = (source: string, permissions?: Permissions) =>
    needsOf(permissions).map(({ permission: name, kind, scope }) => {
      const permission = name === "filesystem" ? `filesystem ${kind}` : name;
      return { permission, scope, source };
    });
  const inTable = `operator's file: [skills.${table?.name}]`;
  return [
    ...listGrants("manifest", declared),
    ...listGrants(inTable, table?.permissions),
  ];
}

/** The three names that every reply gives for an interface. */
export function interfaceOf(
  { contract }: SkillSummary,
): { input: string | null; output: string | null; context: readonly string[] } {
  return {
    input: contract?.input?.name ?? null,
    output: contract?.output?.name ?? null,
    context: contract?.context ?? [],
  };
}

/** The interface with everything else that the skill wrote in it. */
export function fullInterfaceOf(skill: SkillSummary): JsonObject | null {
  const { contract } = skill;
  if (!contract) return null;
  const { input, output, extras } = contract;
  return {
    ...interfaceOf(skill),
    ...extras,
    ...output?.supertypes && { "output-subtypes": output.supertypes },
    ...input?.schema && { "input-schema": input.schema },
    ...output?.schema && { "output-schema": output.schema },
  };
}
