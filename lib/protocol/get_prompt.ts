import { readSkill } from "../calls/call_skill.ts";
import type { CallContext } from "../calls/context.ts";
import {
  baseDirOf,
  fileNotes,
  fromDisk,
  interfaceNotes,
} from "../runners/instructions.ts";
import type { Skill } from "../skills/skill.ts";
import { text } from "../tools/result.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import type { JsonObject } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { argumentsParam, invalidParams, textParam } from "./params.ts";
import { outputOf } from "./results.ts";

export function getPrompt(
  context: CallContext,
  params: JsonObject,
): Answer<JsonObject> {
  const { library } = context.access;
  const name = textParam(params, "name");
  const skill = library.findSkill(name);
  if (!skill?.forUser) {
    const names = library.skills.flatMap(({ name, forUser }) =>
      forUser ? [name] : []
    );
    throw invalidParams(
      `Unknown prompt: ${quote(name)}.${didYouMean(name, names)}`,
    );
  }
  const given = textParam(
    { arguments: "", ...argumentsParam(params) },
    "arguments",
  );
  const read = (): JsonObject => promptOf(context, skill, given);
  return mapAnswer(readSkill(context, "prompt", skill, read), outputOf);
}

function promptOf(
  context: CallContext,
  skill: Skill,
  given: string,
): JsonObject {
  const { body, files } = fromDisk(context.access.files, skill);
  const messages = [fillIn(body, given, baseDirOf(skill, context))];
  if (files.length > 0 || skill.contract) {
    const about = [
      ...interfaceNotes(skill),
      ...fileNotes(skill, files, context),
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

/** One pass, so that nothing in the user's text is taken for a placeholder. */
function fillIn(body: string, given: string, baseDir: string): string {
  const places = body.split("$ARGUMENTS").length - 1;
  if (places * given.length > LIMITS.messageBytes) {
    throw invalidParams(
      `With these arguments the prompt passes the limit of ${
        formatBytes(LIMITS.messageBytes)
      }`,
    );
  }
  const filled = body.replace(
    /\$ARGUMENTS|\{baseDir\}/g,
    (match) => match === "{baseDir}" ? baseDir : given,
  );
  return places === 0 && given ? `${filled}\n\nARGUMENTS: ${given}` : filled;
}
