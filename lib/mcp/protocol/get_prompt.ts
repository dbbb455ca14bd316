import { readSkill } from "../../run/call_skill.ts";
import type { CallContext } from "../../run/context.ts";
import { fileNotes, fromDisk, interfaceNotes } from "../../run/instructions.ts";
import { fillIn, TooLongError } from "../../skills/fill_in.ts";
import type { Skill } from "../../skills/skill.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import { text } from "../tools/result.ts";
import { argumentsParam, invalidParams, textParam } from "./errors.ts";
import { outputOf } from "./results.ts";

export function getPrompt(
  context: CallContext,
  params: JsonObject,
): Answer<JsonObject> {
  const { library } = context.access;
  const name = textParam(params, "name");
  const skill = library.findSkill(name);
  if (!skill?.forUser) {
    const names = library.skills.filter((it) => it.forUser).map((it) =>
      it.name
    );
    throw invalidParams(
      `Unknown prompt: ${quote(name)}.${didYouMean(name, names)}`,
    );
  }
  const args = { arguments: "", ...argumentsParam(params) };
  const given = textParam(args, "arguments");
  const outcome = readSkill(context, "prompt", skill, () => {
    try {
      return promptOf(context, skill, given);
    } catch (error) {
      if (error instanceof TooLongError) throw invalidParams(error.message);
      throw error;
    }
  });
  return mapAnswer(outcome, outputOf);
}

function promptOf(
  context: CallContext,
  skill: Skill,
  given: string,
): JsonObject {
  const { body, ...listed } = fromDisk(context.access.files, skill);
  const messages = [fillIn(body, skill, { remote: context.remote, given })];
  if (listed.scripts.length + listed.files.length > 0 || skill.contract) {
    const about = [
      ...interfaceNotes(skill),
      ...fileNotes(skill, listed, context),
    ];
    messages.push(about.join("\n"));
  }
  return {
    description: skill.description,
    messages: messages.map((message) => ({
      role: "user",
      content: text(message),
    })),
  };
}
