import { AUTO_PROJECT } from "../../policy/config/options.ts";
import { resolveSettings } from "../../policy/config/settings.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { infoOf, isWithin, ownFolder } from "../../util/paths.ts";
import { count, messageOf, printable } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { resolveProjects } from "../../workspace/projects.ts";
import { listSaves, type Save, undoSave } from "../../workspace/undo.ts";
import { type Arguments, optionsFrom } from "../arguments.ts";
import { hasOperatorFile, settingsFrom } from "../open_core.ts";
import { placeOf, print } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length > 0) {
    throw new UsageError(
      "undo takes no argument. Name a project with --project=DIR.",
    );
  }
  if (!ownFolder("state") || denoGrant("write", true) !== "granted") {
    throw new UserError("To undo a save, start Deno with -A, and set HOME.");
  }
  const isOurs = await projectFilter(args);
  const saves = listSaves().filter(({ writes }) =>
    writes.some(({ project }) => isOurs(project))
  );
  if (saves.length === 0) {
    print(
      "There is no save to take back. Run this in the project, or name it with --project=DIR.",
    );
    return args.has("list") ? 0 : 1;
  }
  if (args.has("list")) {
    print(saves.map(describeSave).join("\n"));
    return 0;
  }
  const files = await undoSave(saves[0]).catch((error) => {
    throw new UserError(
      `The save was not taken back whole: ${
        messageOf(error)
      }. Mend that, and run undo again.`,
    );
  });
  for (const { path, outcome, oldVersion } of files) {
    const place = placeOf({ file: path });
    if (outcome === "restored") print(`Restored ${place}`);
    else if (outcome === "removed") print(`Removed ${place}`);
    else {
      const old = oldVersion
        ? ` What the save replaced is in ${printable(oldVersion)}.`
        : "";
      print(`Left ${place}, which was edited since.${old}`);
    }
  }
  return files.some(({ outcome }) => outcome === "left") ? 1 : 0;
}

/** A client may have named the project for its server, so the working directory counts too. */
async function projectFilter(
  args: Arguments,
): Promise<(project: string) => boolean> {
  const settings = hasOperatorFile(args)
    ? await settingsFrom(args, [])
    : await resolveSettings([], optionsFrom(args));
  const present = settings.project.filter((entry) =>
    entry === AUTO_PROJECT || infoOf(entry)
  );
  const projects = await Promise.try(resolveProjects, present, Deno.cwd())
    .catch((error) => {
      throw new UsageError(`${messageOf(error)}.`);
    });
  return (project) =>
    projects.includes(project) ||
    !args.has("project") && isWithin(project, Deno.cwd());
}

function describeSave({ time, writes }: Save): string {
  const lines = writes.slice(0, 20).map(({ target, replaces }) =>
    `  ${replaces ? "replaced" : "added"} ${placeOf({ file: target })}`
  );
  const more = writes.length - lines.length;
  return [
    `${new Date(time).toLocaleString("sv")}  ${count(writes.length, "file")}`,
    ...lines,
    ...more > 0 ? [`  and ${more} more`] : [],
  ].join("\n");
}
