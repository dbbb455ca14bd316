/** Starts a server's launcher, once the settings' folders are known to be safe for scripts. */

import type { Caller } from "../../policy/caller.ts";
import { protectedFiles, type Settings } from "../../policy/config/settings.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { type Library, realSkillPath } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { memoize } from "../../util/memoize.ts";
import {
  absolutePath,
  isWithin,
  mayRead,
  resolveLinks,
} from "../../util/paths.ts";
import { messageOf, shellWord } from "../../util/text.ts";
import { SandboxError, UsageError } from "../../util/user_error.ts";
import { connectLauncher, type LauncherLink } from "../launcher/connection.ts";
import type { Places } from "../launcher/messages.ts";
import { RunError } from "../runner.ts";
import { homesOf } from "./choose_sandbox.ts";

/** @throws {UserError} if the workspace or a project is wrong, or the sandbox cannot start. */
export async function openLauncher(
  deno: string,
  settings: Settings,
  library: Library,
): Promise<
  {
    link: LauncherLink;
    places: Places;
    setProjects(settings: Settings): Promise<void>;
  }
> {
  if (Deno.build.os === "windows") {
    throw new SandboxError(
      "Scripts need Linux or macOS. On Windows, use WSL or the container image.",
    );
  }
  const { workspace, scripts, address, config } = settings;
  if (workspace !== undefined) {
    checkDenoGrant("--workspace", workspace, "write");
    checkDenoGrant("--workspace", workspace, "read");
    const problem = skillInWorkspace(library, resolveLinks(workspace));
    if (problem) throw new UsageError(`${problem}.`);
  }
  const link = connectLauncher(deno, {
    workspace,
    projects: scripts ? settings.project : [],
    cwd: address === undefined && mayRead(".") ? Deno.cwd() : undefined,
    servedFolders: settings.folders.map(absolutePath),
    operatorFiles: protectedFiles(settings),
    // The first caller may be added while a script runs.
    hasCallers: address !== undefined && config !== undefined,
  });
  try {
    const places = { ...await link.get() };
    checkProjects(places.projects);
    let named = settings.project;
    const setProjects = async ({ project }: Settings): Promise<void> => {
      if (!scripts || project.join("\0") === named.join("\0")) return;
      named = project;
      try {
        places.projects = checkProjects(await link.setProjects(project));
      } catch (error) {
        log(`error: ${messageOf(error)}. Scripts now have no project.`);
        places.projects = await link.setProjects([]);
      }
    };
    return { link, places, setProjects };
  } catch (error) {
    await link.close();
    if (!(error instanceof RunError)) throw error;
    throw /^--(workspace|project)/.test(error.message)
      ? new UsageError(`${error.message}.`)
      : new SandboxError(`Scripts cannot run: ${error.message}`);
  }
}

function checkProjects(folders: readonly string[]): readonly string[] {
  for (const folder of folders) checkDenoGrant("--project", folder, "read");
  return folders;
}

/** The launcher has every permission, so the server holds it to Deno's flags. */
export function checkDenoGrant(
  option: string,
  folder: string,
  kind: "read" | "write",
): void {
  const grants = [folder, resolveLinks(folder)].map((path) =>
    denoGrant(kind, [path])
  );
  if (grants.includes("granted") && !grants.includes("denied")) return;
  const flag = shellWord(`--allow-${kind}=${folder}`);
  const overlap = grants.includes("denied")
    ? `, and with no --deny-${kind} that overlaps it`
    : "";
  throw new UsageError(
    `${option} must lie inside what Deno may ${kind}. Start Deno with ${flag}${overlap}.`,
  );
}

const knownProblems = memoize((_: Library) =>
  new Map<string, string | undefined>()
);

/** Says so if scripts could change a skill through the workspace. A reload can bring that about. */
export function skillInWorkspace(
  library: Library,
  workspace: string,
): string | undefined {
  return knownProblems(library).getOrInsertComputed(workspace, () => {
    const skill = library.skills.find(({ location }) =>
      isWithin(realSkillPath(location), workspace) ||
      isWithin(workspace, realSkillPath(location))
    );
    if (!skill) return undefined;
    const overlap = isWithin(workspace, realSkillPath(skill.location))
      ? "holds"
      : "is inside";
    return `--workspace ${overlap} the skill ${skill.name}, so scripts could change it. To let them read a folder, use --project, and give the workspace a folder of its own`;
  });
}

/**
 * A home folder from before each had a kind goes to the kind that its skill has
 * when the server starts. Returns a function that sees to one caller's.
 */
export async function createHomeAdopter(
  link: LauncherLink,
  library: Library,
): Promise<(caller: Caller) => Promise<void> | undefined> {
  const waiting = new Set(
    await (await link.get()).ask("homesOfNoKind", undefined),
  );
  if (waiting.size === 0) return () => undefined;
  const { skills } = library;
  const adopted = new Map<string, Promise<void>>();
  async function adopt(caller: Caller): Promise<void> {
    const homes = [undefined, ...skills].flatMap((skill) =>
      homesOf(skill, [caller])
    ).filter(({ owner }) => waiting.has(owner));
    await (await link.get()).ask("adoptHomes", homes);
  }
  return (caller) =>
    adopted.getOrInsertComputed(caller.name, () => adopt(caller));
}
