/** Skills as MCP prompts, which clients offer as slash commands. */

import type { CallContext } from "../../run/context.ts";
import type { Skill } from "../../skills/skill.ts";
import type { JsonObject } from "../../util/json.ts";
import { argumentHintOf } from "../tools/describe_skill.ts";
import { cursorParam, paginate } from "./paginate.ts";

export function listPrompts(
  { access }: CallContext,
  params: JsonObject,
): JsonObject {
  const { entries, more } = paginate(access.library.skills, {
    cursor: cursorParam(params),
    size: 2000,
    entriesOf: (skill) => skill.forUser ? [promptOf(skill)] : [],
  });
  return { prompts: entries, ...more };
}

function promptOf(skill: Skill): JsonObject {
  const { name, title, description } = skill;
  const argument = {
    name: "arguments",
    description: argumentHintOf(skill),
    required: false,
  };
  return {
    name,
    ...title !== name && { title },
    description,
    arguments: [argument],
  };
}
