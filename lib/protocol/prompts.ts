/** Skills as MCP prompts, which clients offer as slash commands. */

import { asList, isString, type JsonObject } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import type { Skill } from "../skills/skill.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { text } from "../tools/result.ts";
import { authorize } from "./call_skill.ts";
import { accessOf, type Core, type RequestContext } from "./core.ts";
import { paginate } from "./paginate.ts";
import {
  argumentsParam,
  cursorParam,
  invalidParams,
  textParam,
} from "./params.ts";
import {
  baseDirOf,
  fileNotes,
  fromDisk,
  interfaceNotes,
} from "./skill_results.ts";

export function listPrompts({ library }: Core, params: JsonObject): JsonObject {
  const { entries, more } = paginate(library.skills, {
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

export function getPrompt(
  core: Core,
  params: JsonObject,
  request: RequestContext,
): JsonObject {
  const access = accessOf(core);
  const name = textParam(params, "name");
  const skill = access.library.findSkill(name);
  if (!skill?.forUser) {
    const names = access.library.skills.filter(({ forUser }) => forUser).map((
      { name },
    ) => name);
    throw invalidParams(
      `Unknown prompt: ${quote(name)}.${didYouMean(name, names)}`,
    );
  }
  authorize(core, skill);
  const given = textParam(
    { arguments: "", ...argumentsParam(params) },
    "arguments",
  );
  const { body, files } = fromDisk(access, skill);
  const messages = [fillIn(body, given, baseDirOf(skill, request))];
  if (files.length > 0 || skill.contract) {
    messages.push(
      [...interfaceNotes(skill), ...fileNotes(skill, files, request)].join(
        "\n",
      ),
    );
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
