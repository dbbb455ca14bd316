import { callScript } from "../run/call_script.ts";
import type { CallContext } from "../run/context.ts";
import type { ScriptResult } from "../run/launcher/messages.ts";
import type { Ending } from "../run/runner.ts";
import type { Skill } from "../skills/skill.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import {
  asList,
  asObject,
  asText,
  isObject,
  isString,
  mapValues,
  nestsDeeperThan,
  readJson,
} from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { StepError } from "./steps.ts";

/** Runs a script. The output is its stdout as JSON where that parses, and else `{text}`. */
export function scriptStep(
  context: CallContext,
  skill: Skill,
  script: string,
  params: unknown,
): Answer<Ending> {
  const { args = [], stdin = "", files = {} } = asObject(params);
  if (!Array.isArray(args) || !isObject(files)) {
    throw new StepError("args must be a list, and files a map");
  }
  const call = {
    script,
    args: args.map(asText),
    stdin: asText(stdin),
    files: mapValues(files, (content) => {
      const { base64 } = asObject(content);
      return isString(base64) ? { base64 } : asText(content);
    }),
  };
  return mapAnswer<Ending, Ending>(
    callScript(context, [skill], call, { whole: true }),
    (outcome) => {
      if (outcome.status === "failed") {
        // The details hold all that the script printed, so they are left behind.
        const { refusedHosts } = asObject(outcome.details?.result);
        const status = asList(refusedHosts).length > 0 ? "denied" : "failed";
        return { status, message: outcome.message };
      }
      if (outcome.status !== "ok") return outcome;
      // A step is never a job.
      const { stdout: text, isBinary } = outcome.output as ScriptResult;
      if (isBinary) {
        return {
          status: "failed",
          message: "Its output is not UTF-8. Have the script write a file",
        };
      }
      const read = readJson(text, Infinity);
      // A long id that is printed alone can be passed on as text.
      if ("kind" in read && read.kind === "number" && /[[{]/.test(text)) {
        return { status: "failed", message: `Its output ${read.problem}` };
      }
      const isJson = "value" in read &&
        !nestsDeeperThan(read.value, LIMITS.nesting);
      return { status: "ok", output: isJson ? read.value : { text } };
    },
  );
}
