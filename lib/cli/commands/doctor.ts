import { resolveSettings } from "../../policy/config/settings.ts";
import { fixOf } from "../../run/missing/lack.ts";
import { isError } from "../../skills/diagnostic.ts";
import { count } from "../../util/text.ts";
import { type Arguments, optionsFrom } from "../arguments.ts";
import { coreFor, hasOperatorFile, settingsFrom } from "../open_core.ts";
import { logErrors } from "../output/summary.ts";
import { print, printJson } from "../output/terminal.ts";
import { readinessLines, readinessOf } from "../readiness.ts";
import { type Readiness, trySystem } from "../try_system.ts";

export async function run(args: Arguments): Promise<number> {
  const settings = args.positionals.length > 0 || hasOperatorFile(args)
    ? await settingsFrom(args, args.positionals)
    : await resolveSettings([], optionsFrom(args));
  const core = await coreFor(settings, {});
  const { library } = core;
  const system = await trySystem(core);
  const skills = await readinessOf(core, library.skills);
  const lacks = [...system, ...skills].flatMap(({ missing }) => missing);
  const needed = lacks.filter(({ isNeeded }) => isNeeded).length;

  logErrors(library.diagnostics);
  if (args.has("json")) {
    printJson({ system: system.map(asJson), skills: skills.map(asJson) });
  } else {
    const ready = skills.filter(({ missing }) => missing.length === 0);
    print(
      [
        system.flatMap(readinessLines).join("\n"),
        skills.flatMap(readinessLines).join("\n"),
        `${count(skills.length, "skill")}, ${ready.length} ready. ${
          needed === 0
            ? ready.length === skills.length
              ? "Nothing is missing."
              : "The others run, and may lack what is listed."
            : `The settings need ${count(needed, "thing")} more.`
        }`,
      ].filter(Boolean).join("\n\n"),
    );
  }
  const isBroken = system.some(({ promises }) =>
    promises?.some(({ held, isRequired }) => isRequired && !held)
  );
  return needed > 0 || isBroken || library.diagnostics.some(isError) ? 1 : 0;
}

function asJson({ missing, ...rest }: Readiness): object {
  return {
    ...rest,
    missing: missing.map((lack) => ({
      what: lack.what,
      fix: fixOf(lack),
      isNeeded: Boolean(lack.isNeeded),
    })),
  };
}
