import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Skill } from "../../skills/skill.ts";
import {
  absolutePath,
  infoOf,
  isWithin,
  isWithinAny,
  mayRead,
} from "../../util/paths.ts";
import { quote, shellWord } from "../../util/text.ts";
import { hostPathOf } from "../../workspace/workspace.ts";
import type { RunRequest } from "../launcher/messages.ts";

/** What a run was. The views of its request have their entries. */
export interface RunFacts {
  readonly skills: readonly Skill[];
  readonly request: RunRequest;
  readonly isSkillsOwn: boolean;
  /** The caller's projects, whether or not the run sees them. */
  readonly projects: readonly string[];
  readonly remote?: boolean;
}

/** How Python, Node, Deno and the shell's tools name a file that is not there. */
const MISSING = new RegExp(
  [
    /No such file or directory(?: \(os error 2\))?[:,] (?:\w+ )?'([^'\n]{1,300})'/,
    /(?:can't open file|Cannot find module|cannot (?:access|stat|open)) '([^'\n]{1,300})'/,
    /: (?!ENOENT:|Uncaught )([^\s:'][^:'\n]{0,300}): No such file or directory/,
    /\b(?:file|directory|path) (?:not found|does not exist): ['"]?([^\s'"]{1,300})/,
  ].map(({ source }) => source).join("|"),
  "gi",
);

const WHERE_TO_WRITE =
  "A script can write in the workspace, which is /workspace, in HOME, in /tmp and in its skill's declared paths.";

/** What is missing in these is not missing because of the sandbox, or is only probed for. */
const SYSTEM = /^\/(usr|s?bin|lib\w*|etc|opt|proc|sys|dev|run|tmp|\.code)\//;

/** Says where a path really is, when a run looked for it in the wrong place. */
export function missingPathCause(said: string, facts: RunFacts): string[] {
  if (/not a git repository/i.test(said)) return projectCause(".git", facts);
  return said.matchAll(MISSING).take(10).flatMap((match) =>
    causeFor(match.slice(1).find(Boolean)!, facts)
  ).take(1).toArray();
}

function causeFor(
  named: string,
  facts: RunFacts,
): string[] {
  const { skills, request, remote } = facts;
  const { folder: workspace } = request.workspace;
  const full = hostPathOf(request.workspace, named, request.cwd);
  const path = isWithin(workspace, full) ? relative(workspace, full) : full;
  for (
    const [index, { folder, view, pluginRoot }] of request.skills.entries()
  ) {
    const has = (file: string): boolean =>
      view.entries!.some(({ path }) => join(view.root, path) === file);
    const { name } = skills[index];
    if (!isAbsolute(path) && has(join(folder, path))) {
      return [
        `${
          quote(path)
        } is in the skill's folder, which is not the working directory. Code finds it under $SKILL_DIR, and an argument as ${
          quote(`skill://${name}/${path}`)
        }. For a script that opens it by itself, copy it to that path in the workspace first.`,
      ];
    }
    if (
      isWithin(pluginRoot, full) && !isWithin(folder, full) &&
      !isWithin(workspace, full) && !has(full) && !remote && infoOf(full)
    ) {
      return [
        `${
          quote(relative(pluginRoot, full))
        } is in the skill's plugin, but a script sees only the plugin's shared code, and no other skill.`,
      ];
    }
  }
  const inProject = projectCause(path, facts);
  if (inProject.length > 0) return inProject;
  const { paths: { read, write }, sandbox } = request;
  const seen = [
    workspace,
    ...request.skills.map(({ folder }) => folder),
    ...read,
    ...write,
    ...facts.projects,
  ];
  return SYSTEM.test(full) || full.includes(sandbox.home.owner) ||
      full.startsWith("/.skills/") || isWithinAny(seen, full)
    ? []
    : [`${quote(full)} is outside the sandbox. ${WHERE_TO_WRITE}`];
}

/** Says how to reach a path that the user's project or the workspace has, and the run did not find. */
function projectCause(
  path: string,
  { request, projects, remote }: RunFacts,
): string[] {
  const { workspace, sandbox, cwd } = request;
  const has = (folder: string): boolean =>
    isWithin(folder, resolve(folder, path)) &&
    infoOf(resolve(folder, path)) !== undefined;
  const project = projects.find(has);
  if (sandbox.isolatedFolder && (project || has(workspace.folder))) {
    return [
      `A run with network sees only the files that the call names. Name ${
        quote(path)
      } in inputs, or call with cwd: "project" to run in the project without network.`,
    ];
  }
  if (project) {
    return cwd && isWithin(project, cwd) ? [] : [
      `${
        quote(path)
      } is in the project, ${project}. Call with cwd: "project" to read it there, or name it in inputs for a copy that can be changed.`,
    ];
  }
  // Only the user on this machine is told what it holds.
  const started = remote ? undefined : startFolder();
  if (!started || projects.includes(started) || !has(started)) return [];
  const option = isWithin(started, absolutePath("~"))
    ? ""
    : ` The operator can also start the server with ${
      shellWord(`--project=${started}`)
    }.`;
  return [
    `${
      quote(path)
    } is in ${started}, which scripts cannot see. Send it in files, or copy it into the workspace, ${workspace.folder}.${option}`,
  ];
}

export function readOnlyCause(
  said: string,
  { request, projects }: RunFacts,
): string[] {
  if (!/Read-only file system|EROFS|readonly database/.test(said)) return [];
  const inProject = request.sandbox.project === "read" && projects.length > 0
    ? " The project is read-only: to change a file of it, name it in inputs, change the copy in the workspace, and then call effector_save."
    : "";
  const inGrant = request.paths.write.length > 0
    ? " At the top of a declared path, a dot-entry such as .git is read-only unless the skill's table names it."
    : "";
  return [WHERE_TO_WRITE + inProject + inGrant];
}

/** Clients start a server in the user's project, or else in a folder such as the root. */
function startFolder(): string | undefined {
  const folder = mayRead(".") ? Deno.cwd() : undefined;
  return folder && dirname(folder) !== folder ? folder : undefined;
}
