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
import { firstPage } from "../../util/paging.ts";
import type { InputFiles } from "../../workspace/workspace.ts";
import { SCRIPT_OR_CODE_WITH_PACKAGES } from "./definitions.ts";
import { linkTo } from "./file_reply.ts";
import {
  type AnyContent,
  errorResult,
  jsonResult,
  text,
  type ToolResult,
} from "./result.ts";
import {
  defineTool,
  type Tool,
  type ToolReply,
  unknownSkill,
  withScripts,
} from "./tool.ts";
import { isInTmp, urlOf, workspaceFacts } from "./workspace_links.ts";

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

/** What a run has done, its pictures, and links to its files in the workspace. */
export function runReply(
  { images = [], notes = [], refusedHosts: _, lacks: _lacks, ...shown }:
    & Partial<ScriptResult>
    & Pick<ScriptResult, "files">
    & { error?: string; status?: string },
  context: CallContext,
): ToolResult<AnyContent> {
  const longest = Math.max(shown.files.length, shown.deleted?.length ?? 0);

  /** Lists as many files as fit into the reply. */
  function jsonWith(listed: number): string {
    const files = shown.files.slice(0, listed).map((file) => (
      { path: file.path, bytes: file.bytes, url: urlOf(file, context) }
    ));
    const allNotes = listed < longest ? [...notes, FILES_CUT] : notes;
    const json = JSON.stringify({
      ...shown,
      files,
      deleted: shown.deleted?.slice(0, listed),
      ...files.some(({ url }) => url) && { origin: context.fileUrls?.origin },
      ...allNotes.length > 0 && { notes: allNotes },
    });
    const fits = firstPage(json, context.settings.maxReply) === json;
    return fits || listed <= 1 ? json : jsonWith(listed >> 1);
  }

  const linked = shown.files.filter(({ path }) => !isInTmp(path)).slice(
    0,
    LIMITS.linkedFiles,
  );
  return {
    content: [
      text(jsonWith(longest)),
      ...images.map((image) => ({ type: "image", ...image } as const)),
      ...linked.map((file) => linkTo(workspaceFacts(file))),
    ],
    ...Boolean(shown.exitCode || shown.error) && { isError: true },
  };
}

const FILES_CUT =
  "The lists of files are cut short. effector_read lists the workspace.";
