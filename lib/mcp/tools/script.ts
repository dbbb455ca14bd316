import type { Grant } from "../../policy/grants.ts";
import {
  callScript,
  inputProblem,
  type ScriptCall,
} from "../../run/call_script.ts";
import type { CallContext } from "../../run/context.ts";
import type { ScriptResult } from "../../run/launcher/messages.ts";
import { type Lack, noteOf } from "../../run/missing/lack.ts";
import type { Skill } from "../../skills/skill.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import { LIMITS } from "../../util/limits.ts";
import type { InputFiles } from "../../workspace/workspace.ts";
import { SCRIPT_OR_CODE_WITH_PACKAGES } from "./definitions.ts";
import { linkTo } from "./file_reply.ts";
import {
  type AnyContent,
  errorResult,
  jsonResult,
  type ToolResult,
} from "./result.ts";
import {
  defineTool,
  type Tool,
  type ToolReply,
  unknownSkill,
  withScripts,
} from "./tool.ts";
import { urlOf, workspaceFacts } from "./workspace_links.ts";

/** It takes `code` and `packages` under any settings, so that a refusal can name the flag. */
export const scriptTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  SCRIPT_OR_CODE_WITH_PACKAGES,
  script,
);

function script(
  { skill: first, skills: more = [], inputs, ...call }: ScriptCall & {
    inputs?: string[];
    skill?: string;
    skills?: string[];
  },
  given: CallContext,
): Answer<ToolReply> {
  const context = { ...given, inputs };
  const { library } = context.access;
  const { files, script, code, args, stdin } = call;
  // Arguments show that a script was meant, and is missing.
  if ((files || inputs) && !script && !code && !args?.length && !stdin) {
    return writeOnly(files ?? {}, context);
  }
  const found = new Set<Skill>();
  for (const name of first === undefined ? more : [first, ...more]) {
    const skill = library.findTool(name);
    if (!skill) return unknownSkill(library, name);
    found.add(skill);
  }
  return mapAnswer(
    callScript(context, [...found], call),
    (outcome): ToolReply => {
      if (outcome.status === "ok") {
        const { output } = outcome;
        return "job" in output
          ? jsonResult({ ...output })
          : replyThatMayAsk(output, context);
      }
      if (outcome.status === "instructions" || outcome.refused) return outcome;
      const result = outcome.details?.result as ScriptResult | undefined;
      if (!result) return errorResult(outcome.message);
      if (outcome.status !== "timeout") return replyThatMayAsk(result, context);
      const { exitCode: _, ...sofar } = result;
      return runReply({ error: outcome.message, ...sofar }, context);
    },
  );
}

/** What came of a question to the user. */
export interface Remark {
  readonly note: string;
  /** The grant that was settled, whose command the reply then need not give. */
  readonly about?: Grant;
  readonly retry?: true;
}

export interface LackingRun {
  readonly lacks: readonly Lack[];
  replyWith(remark?: Remark): ToolResult<AnyContent>;
}

/** The run behind each reply that says what a grant would mend. */
export const lackingRuns = new WeakMap<object, LackingRun>();

function replyThatMayAsk(
  result: ScriptResult,
  context: CallContext,
): ToolResult<AnyContent> {
  const reply = runReply(result, context);
  const lacks = result.lacks?.filter(({ offer }) => offer) ?? [];
  function replyWith(remark?: Remark): ToolResult<AnyContent> {
    if (!remark) return reply;
    const settled = lacks.filter(({ offer }) =>
      offer!.grants.every((grant) => grant === remark.about)
    ).map(noteOf);
    const notes = [
      ...result.notes.filter((note) => !settled.includes(note)),
      remark.note,
    ];
    return runReply(
      { ...result, notes, retry: remark.retry ?? result.retry },
      context,
    );
  }
  if (lacks.length > 0) lackingRuns.set(reply, { lacks, replyWith });
  return reply;
}

function writeOnly(files: InputFiles, context: CallContext): Answer<ToolReply> {
  const problem = inputProblem([], files);
  if (problem) return errorResult(problem);
  return withScripts(
    context,
    async (scripts) => runReply(await scripts.write(files, context), context),
  );
}

/** What a run has done, its pictures, and links to its files. */
export function runReply(
  {
    images = [],
    notes = [],
    refusedHosts: _,
    lacks: _lacks,
    tmpOwner,
    ...shown
  }:
    & Partial<ScriptResult>
    & Pick<ScriptResult, "files">
    & { error?: string; status?: string },
  context: CallContext,
): ToolResult<AnyContent> {
  const files = shown.files.map((file) => (
    { path: file.path, bytes: file.bytes, url: urlOf(file, context) }
  ));
  const { content } = jsonResult({
    ...shown,
    files,
    ...files.some(({ url }) => url) && { origin: context.fileUrls?.origin },
    ...notes.length > 0 && { notes },
  });
  return {
    content: [
      ...content,
      ...images.map((image) => ({ type: "image", ...image } as const)),
      ...shown.files.slice(0, LIMITS.linkedFiles).map((file) =>
        linkTo(workspaceFacts(file, tmpOwner))
      ),
    ],
    ...Boolean(shown.exitCode || shown.error) && { isError: true },
  };
}
