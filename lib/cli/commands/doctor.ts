import { resolveSettings } from "../../policy/config/settings.ts";
import { isError } from "../../skills/diagnostic.ts";
import { count } from "../../util/text.ts";
import type { Arguments } from "../arguments.ts";
import { optionsFrom } from "../flags.ts";
import { installerFor } from "../installer_for.ts";
import { coreFor, hasOperatorFile, settingsFrom } from "../open_core.ts";
import { logErrors } from "../output/log_errors.ts";
import { readinessLines } from "../output/missing.ts";
import { print, printJson } from "../output/terminal.ts";
import { readinessOf } from "../readiness.ts";
import { trySystem } from "../try_system.ts";

export async function run(args: Arguments): Promise<number> {
  const settings = args.positionals.length > 0 || hasOperatorFile(args)
    ? await settingsFrom(args, args.positionals)
    : await resolveSettings([], optionsFrom(args));
  const core = await coreFor(settings, {});
  const { library } = core;
  const system = await trySystem(core);
  await using installer = await installerFor(settings);
  const skills = await readinessOf(core, library.skills, installer);
  const lacks = [...system, ...skills].flatMap(({ missing }) => missing);
  const needed = lacks.filter(({ isNeeded }) => isNeeded).length;

  logErrors(library.diagnostics);
  if (args.has("json")) printJson({ system, skills });
  else {
    const ready = skills.filter(({ missing }) => missing.length === 0);
    print(
      [
        system.flatMap(readinessLines).join("\n"),
        skills.flatMap(readinessLines).join("\n"),
        `${count(skills.length, "skill")}, ${ready.length} ready. ${
          needed === 0
            ? "Nothing that the settings need is missing."
            : `The settings need ${count(needed, "thing")} more.`
        }`,
      ].filter(Boolean).join("\n\n"),
    );
  }
  return needed > 0 || library.diagnostics.some(isError) ? 1 : 0;
}
