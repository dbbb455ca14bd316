/** Skills as MCP prompts, which clients offer as slash commands. */

import type { CallContext } from "../calls/context.ts";
import type { Skill } from "../skills/skill.ts";
import { asList, isString, type JsonObject } from "../util/json.ts";
import { paginate } from "./paginate.ts";
import { cursorParam } from "./params.ts";

export function listPrompts(
  { access }: CallContext,
  params: JsonObject,
): JsonObject {
  const { entries, more } = paginate(access.library.skills, {
    cursor: cursorParam(params),
    size: 2000,
    entriesOf: (skill) => skill.forUser ? [promptOf(skill)] : [],
    lengthOf: (prompt) => JSON.stringify(prompt).length,
  });
  return { prompts: entries, ...more };
}

function promptOf({ name, title, description, metadata }: Skill): JsonObject {
  const hint = metadata?.["argument-hint"];
  // YAML reads the usual hint, `[file]`, as a list.
  const hintText = isString(hint)
    ? hint
    : asList(hint).filter(isString).map((word) => `[${word}]`).join(" ");
  const argument = {
    name: "arguments",
    description: hintText || "What to apply the skill to",
    required: false,
  };
  return {
    name,
    ...title !== name && { title },
    description,
    arguments: [argument],
  };
}
