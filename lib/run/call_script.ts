import { Buffer } from "node:buffer";
import { join, parse } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { allowCommand, grantsOfKind } from "../policy/grants.ts";
import { type FileAccess, listFiles } from "../skills/files/files.ts";
import { resolveFile } from "../skills/files/resolve_file.ts";
import type { Skill } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { packageName } from "../util/requirement.ts";
import { nearest } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import type { InputFiles } from "../workspace/workspace.ts";
import { failureMessage, useSkill } from "./call_skill.ts";
import { type CallContext, whyNoScripts } from "./context.ts";
import type {
  Language,
  ScriptProgram,
  ScriptResult,
} from "./launcher/messages.ts";
import { askUserToRun } from "./missing/lack.ts";
import type { Ending, Outcome } from "./runner.ts";
import { failureOf, TimedOut } from "./script/result.ts";

/** One of a skill's scripts, or else `code` in a `language`. */
export interface ScriptCall {
  readonly script?: string;
  readonly code?: string;
  readonly language?: Language;
  readonly args?: readonly string[];
  readonly stdin?: string;
  readonly files?: InputFiles;
  readonly cwd?: string;
  readonly background?: boolean;
  readonly packages?: readonly string[];
}

/** What a call in the background gives. */
export interface JobStart {
  readonly job: string;
  readonly notes?: readonly string[];
}

/**
 * Runs a script for a client or a workflow. It is `ok` only with exit code 0.
 * After any other, and after a time-out, the outcome has the result as `details.result`.
 *
 * @param waits A slow install does not make it a job.
 */
export function callScript(
  context: CallContext,
  skills: readonly Skill[],
  call: ScriptCall,
  { whole, waits = whole }: {
    readonly whole?: boolean;
    readonly waits?: boolean;
  } = {},
): Answer<Outcome<ScriptResult | JobStart>> {
  const { script, code, language, args = [], stdin = "", files = {} } = call;
  const { packages: requested = [] } = call;
  const skill = skills.at(0);
  const found = script === undefined || !skill
    ? undefined
    : resolveFile(context.access.files, skill, script);
  const invalid = (message: string): Ending<never> => ({
    status: "invalid",
    message,
  });

  const ending = (
    status: "failed" | "timeout",
    cause: string,
    result: ScriptResult,
  ): Ending<never> => ({
    status,
    message: failureMessage(skill, cause),
    details: { result },
  });

  function programOf({ settings }: CallContext): ScriptProgram | string {
    if ((script === undefined) === (code === undefined)) {
      return "Give either script, or code with its language.";
    }
    const singleFile = skills.find(({ location }) => location.isSingleFile);
    if (singleFile) {
      return `${singleFile.name} is a single file, with no folder of scripts or modules.`;
    }
    if (script !== undefined) {
      if (!skill || skills.length > 1) {
        return "A script runs with one skill, its own. Name that in skill.";
      }
      if (found) return { file: join(skill.location.realFolder, found.path) };
      const near = nearestFiles(context.access.files, skill, script);
      return `${skill.name} has no file ${quote(script)} that may be run.${
        near.length > 0 ? ` Did you mean: ${near.join(", ")}?` : ""
      }`;
    }
    if (settings.scripts !== "any") {
      return "This server runs only the skills' own scripts. Other code needs --scripts=any.";
    }
    return code !== undefined && language
      ? { code, language }
      : "Give the code's language: python, bash or javascript.";
  }

  // What is recorded is the skill's own name for the script, never the client's text.
  const subject = {
    kind: "call",
    script: found?.path,
    packages: call.packages?.filter(packageName),
  } as const;
  return useSkill<ScriptResult | JobStart>(
    context,
    subject,
    skills,
    (context) => {
      const { scripts } = context;
      if (!scripts) {
        return {
          status: "failed",
          message: whyNoScripts(context),
        };
      }
      const program = programOf(context);
      if (typeof program === "string") return invalid(program);
      const problem = inputProblem(args, files) ??
        packagesProblem(call, context);
      if (problem) return invalid(problem);
      const run = {
        skills,
        requested,
        program,
        stdin,
        files,
        args: args.map((arg) => skills.reduce(withRealFolder, arg)),
        cwd: call.cwd,
        isSkillsOwn: "file" in program,
        whole,
      };
      return async () => {
        const installed = scripts.installs.before(run, context.access.caller);
        // Whoever comes to wait for it hears of its failure.
        installed?.catch(() => {});
        const isLong = installed && !call.background && !waits &&
          await outlastsCall(installed, context);
        if (waits) await installed;
        if (call.background || isLong) {
          const job = await scripts.startJob(
            run,
            context,
            found?.path,
            installed,
          );
          return {
            status: "ok",
            output: { job, ...isLong && { notes: [LONG_INSTALL] } },
          };
        }
        try {
          const result = await scripts.run(run, context);
          // A server that is started for one call would end before the install.
          const coming = result.retry &&
            scripts.installs.before(run, context.access.caller);
          if (coming) await (waits ? coming : outlastsCall(coming, context));
          return result.exitCode === 0
            ? { status: "ok", output: result }
            : ending("failed", failureOf(result), result);
        } catch (error) {
          if (!(error instanceof TimedOut)) throw error;
          return ending("timeout", error.message, error.result);
        }
      };
    },
  );
}

const LONG_INSTALL =
  "Its packages take long to install, so it has become a job, and runs once they are there. Follow it with effector_job.";

/** Most clients give up on a call after a minute, whatever progress they hear of. */
export async function outlastsCall(
  installed: Promise<void>,
  { signal }: CallContext,
): Promise<boolean> {
  const over = new AbortController();
  const late = delay(LIMITS.installWaitSeconds * 1000, true, {
    signal: AbortSignal.any([over.signal, signal ?? []].flat()),
  }).catch(() => false);
  return Boolean(
    await Promise.race([installed, late]).finally(() => over.abort()),
  );
}

function packagesProblem(
  { script, packages = [] }: ScriptCall,
  { settings, remote, scripts }: CallContext,
): string | undefined {
  if (packages.length === 0) return undefined;
  if (script !== undefined) {
    return "packages goes only with your own code. A skill's script gets what the operator has prepared.";
  }
  const other = packages.find((one) => !scripts?.installs.comesOnDemand(one));
  if (other !== undefined && !settings.install) {
    return `This server does not install ${quote(other)} on request. ${
      askUserToRun(
        allowCommand(
          { settings, remote },
          undefined,
          grantsOfKind("package", [other]),
        ),
      )
    }`;
  }
  const odd = packages.find((one) => !packageName(one) || one.includes(";"));
  return odd === undefined
    ? undefined
    : `${
      quote(odd)
    } is not a package's name, with or without a version, such as "geopandas>=1" or "npm:three".`;
}

/** By the name alone, since the folder or the extension is often what is wrong. */
function nearestFiles(files: FileAccess, skill: Skill, path: string): string[] {
  const byName = Map.groupBy(
    listFiles(files, skill),
    (file) => parse(file).name,
  );
  return nearest(parse(path).name, byName.keys())
    .flatMap((name) => byName.get(name)!).slice(0, 3);
}

/** A reply names the folder by a URI or through a link, and a sandbox has neither. */
function withRealFolder(arg: string, { name, location }: Skill): string {
  const [option] = /^--[\w-]+=/.exec(arg) ?? [""];
  const path = arg.slice(option.length);
  const base = [`skill://${name}`, location.folder].find((base) =>
    `${path}/`.startsWith(`${base}/`)
  );
  return base ? option + location.realFolder + path.slice(base.length) : arg;
}

export function inputProblem(
  args: readonly string[],
  files: InputFiles,
): string | undefined {
  if (args.some((arg) => arg.includes("\0"))) {
    return "No argument can hold a NUL character. Send it in stdin or files.";
  }
  if (Buffer.byteLength(args.join(" ")) > LIMITS.argumentBytes) {
    return `The arguments pass the limit of ${
      formatBytes(LIMITS.argumentBytes)
    }. Send the bulk in stdin or files.`;
  }
  const entries = Object.entries(files);
  if (entries.length > LIMITS.inputFiles) {
    return `The call passes the limit of ${LIMITS.inputFiles} files.`;
  }
  for (const [path, content] of entries) {
    const isText = typeof content === "string";
    // Node's decoder passes over what is not Base64, and would write a damaged file.
    if (!isText && !/^[\w+/\s-]*=?=?$/.test(content.base64.trim())) {
      return `The content of ${quote(path)} is not base64.`;
    }
    const bytes = isText
      ? Buffer.byteLength(content)
      : Buffer.byteLength(content.base64, "base64");
    if (bytes > LIMITS.inputFileBytes) {
      return `${quote(path)} passes the limit of ${
        formatBytes(LIMITS.inputFileBytes)
      } for one file.`;
    }
  }
}
