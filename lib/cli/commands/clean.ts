import { basename, dirname, join } from "node:path";
import type { Lock } from "../../install/lock/lock.ts";
import { packagesFolder } from "../../install/packages/cache.ts";
import {
  allLists,
  sharedPackages,
} from "../../install/packages/packages_of.ts";
import { diskUse, inParallel } from "../../install/packages/programs.ts";
import {
  checkoutFolder,
  checkoutsFolder,
} from "../../install/sources/checkouts.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import { OPERATOR } from "../../policy/caller.ts";
import {
  defaultWorkspaces,
  homesFolder,
  workspacesInUse,
} from "../../run/launcher/folders.ts";
import { homesOf, workspaceOf } from "../../run/script/choose_sandbox.ts";
import { infoOf, isWithin, removeTree } from "../../util/paths.ts";
import { printable, roughSize } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { CALLERS_FOLDER } from "../../workspace/workspace.ts";
import { installerFor } from "../apply_plan.ts";
import type { Arguments } from "../arguments.ts";
import { agreeTo } from "../ask.ts";
import { openEdit } from "../give_grants.ts";
import { placeOf, print } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length > 0) {
    throw new UsageError("clean takes no argument.");
  }
  const { files, core } = await openEdit(args);
  const groups = Object.entries({
    "checkout": unusedCheckouts(files.lock),
    "folder of packages": await unusedPackages(core, files.lock),
    ...args.has("data") && unusedData(core),
  }).filter(([, paths]) => paths.length > 0);
  if (groups.length === 0) {
    print("There is nothing to clean.");
    return 0;
  }

  print(`${placeOf({ file: files.config })} does not use these:`);
  for (const [what, paths] of groups) {
    print(`  ${what}: ${paths.length}, ${roughSize(await diskUse(...paths))}`);
    const shown = what === "folder of packages" && !args.has("verbose")
      ? []
      : paths;
    if (shown.length === 0) print("    --verbose names them.");
    for (const path of shown) print(`    ${printable(path)}`);
  }
  print(
    "Another --config may use some of them. Its `sync` fetches checkouts and packages again, but nothing restores a home folder or a workspace.",
  );
  agreeTo(
    "Delete them?",
    args,
  );
  for (const [, paths] of groups) await inParallel(paths, removeTree);
  print(
    "Deleted. uv and npm keep downloads of their own, which `uv cache clean` and `npm cache clean --force` free.",
  );
  return 0;
}

function inside(...parts: string[]): string[] {
  const folder = join(...parts);
  return infoOf(folder)?.isDirectory
    ? [...Deno.readDirSync(folder)].map(({ name }) => join(folder, name)).sort()
    : [];
}

/** What another command is still writing is a day old at most. */
function isInProgress(path: string): boolean {
  return /^(draft|new)-/.test(basename(path)) &&
    Date.now() - Number(infoOf(path)?.mtime) < 86_400_000;
}

function unusedCheckouts(lock: Lock | undefined): string[] {
  const used =
    lock?.sources.map(({ url, commit }) =>
      dirname(checkoutFolder(url, commit))
    ) ?? [];
  return inside(checkoutsFolder()).filter((path) => !isInProgress(path))
    .flatMap((repository) =>
      used.some((path) => dirname(path) === repository)
        ? inside(repository)
        : repository
    )
    .filter((path) => !used.includes(path));
}

async function unusedPackages(
  { settings, library }: Core,
  lock: Lock | undefined,
): Promise<string[]> {
  await using installer = await installerFor(settings);
  const found = await installer.find(
    allLists(library.skills, sharedPackages(settings, lock)),
  );
  const used = new Set(
    found.flatMap((one) => one ? [one.folder, ...one.parts] : []),
  );
  const caches = [packagesFolder(), ...inside(packagesFolder(), "../python")];
  return caches.flatMap((cache) =>
    used.values().some((path) => isWithin(cache, path))
      ? ["lists", "parts", "common"].flatMap((kind) => inside(cache, kind))
      : inside(cache)
  ).filter((path) => !used.has(path) && !isInProgress(path));
}

/** Nothing lists who has signed in through an issuer, so with one, every caller's folders stay. */
function unusedData({ settings, library }: Core): Record<string, string[]> {
  const { team, workspace } = settings;
  const callers = [OPERATOR, ...team?.callers ?? []];
  const inUse = workspacesInUse();
  const workspaces = inside(defaultWorkspaces()).filter((path) =>
    !inUse.includes(path) && path !== workspace
  );

  const owners = new Set(
    [undefined, ...library.skills].flatMap((skill) => homesOf(skill, callers))
      .map(({ owner }) => owner),
  );
  const ofCallers = callers.map((caller) =>
    workspaceOf(workspace ?? "", { name: caller.name }).folder
  );
  return {
    "old workspace": workspaces,
    "home folder": team?.oidc
      ? []
      : inside(homesFolder()).filter((path) =>
        !owners.has(basename(path).split("-")[0])
      ),
    "workspace of a caller who has gone": team?.oidc || !workspace
      ? []
      : inside(workspace, CALLERS_FOLDER).filter((path) =>
        !ofCallers.includes(path)
      ),
  };
}
