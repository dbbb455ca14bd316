import { join, resolve } from "node:path";
import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";
import { callScript } from "../../run/call_script.ts";
import type { ScriptResult } from "../../run/launcher/messages.ts";
import { fixOf, noteOf } from "../../run/missing/lack.ts";
import { resultOf } from "../../util/answer.ts";
import { isString } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { coreFor, settingsFrom, skillNamed } from "../open_core.ts";

export async function run(args: Arguments): Promise<number> {
  const [name, script, ...words] = args.positionals;
  if (script === undefined) {
    throw new UsageError("Usage: effector-serve run SKILL SCRIPT -- ARGS");
  }
  const settings = await settingsFrom(args, []);
  const given = { ...settings.given, scripts: true };
  const core = await coreFor({
    ...settings,
    given,
    scripts: settings.scripts || true,
  }, { runsSkills: true });
  try {
    const access = core.accessFor();
    const inputs = args.uses("input").filter(isString);
    const context = { ...core.services, access, inputs, method: "run" };
    const stdin = await readStdin();
    const call = { script, args: words, stdin, cwd: args.value("cwd") };
    const outcome = await resultOf(
      callScript(context, [skillNamed(core.library, name)], call, {
        waits: true,
      }),
    );

    const result = outcome.status === "ok"
      ? outcome.output
      : "details" in outcome && outcome.details?.result;
    if (!result) {
      throw new UserError(
        "message" in outcome ? outcome.message : "It gave no result.",
      );
    }
    await show(result as ScriptResult, core.services.scripts!.workspace);
    if (outcome.status === "timeout") log(`effector-serve: ${outcome.message}`);
    return (result as ScriptResult).exitCode ?? 124;
  } finally {
    await core.close();
  }
}

async function readStdin(): Promise<string> {
  if (Deno.stdin.isTerminal()) return "";
  const bytes = await buffer(Deno.stdin.readable);
  if (isUtf8(bytes)) return bytes.toString();
  throw new UsageError(
    "A script's stdin must be UTF-8 text. Give any other file with --input.",
  );
}

/** The script's own streams come first, whole. What the server has to say follows on stderr. */
async function show(result: ScriptResult, workspace: string): Promise<void> {
  for (const name of ["stdout", "stderr"] as const) {
    const file = result[`${name}File`];
    const bytes = file
      ? Deno.readFileSync(join(workspace, file))
      : new TextEncoder().encode(result[name]);
    if (file) Deno.removeSync(join(workspace, file));
    await new Blob([bytes]).stream().pipeTo(Deno[name].writable, {
      preventClose: true,
    });
  }
  const { files, notes, lacks = [] } = result;
  const forAgent = lacks.map(noteOf);
  for (const { path } of files) {
    log(`effector-serve: It wrote ${resolve(workspace, path)}`);
  }
  for (const note of notes.filter((note) => !forAgent.includes(note))) {
    log(`effector-serve: ${note}`);
  }
  for (const lack of lacks) {
    const fix = fixOf(lack).replace('cwd: "project"', "--cwd=project").replace(
      "in inputs",
      "with --input",
    );
    log(`effector-serve: ${lack.what}. ${fix}`);
  }
}
