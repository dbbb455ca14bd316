import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fromWorkspace } from "../../sandbox/mounts_for.ts";
import type { Skill } from "../../skills/skill.ts";
import {
  absolutePath,
  infoOf,
  isWithin,
  lineage,
  mayRead,
} from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import type { RunRequest } from "./messages.ts";

/** What a run was. The views of its request have their entries. */
export interface RunFacts {
  readonly skills: readonly Skill[];
  readonly request: RunRequest;
  readonly declared: boolean;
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

export const WHERE_TO_WRITE =
  "A script can write in the workspace, which is its working directory, in HOME, in /tmp and in its skill's declared paths.";

/** What is missing in these is not missing because of the sandbox, or is only probed for. */
const SYSTEM = /^\/(usr|s?bin|lib\w*|etc|opt|proc|sys|dev|run|tmp|\.code)\//;

/** Says where a path really is, when a run looked for it in the wrong place. */
export function missingPathCause(said: string, facts: RunFacts): string[] {
  if (/not a git repository/i.test(said)) return gitCause(facts);
  return said.matchAll(MISSING).take(10).flatMap((match) =>
    causeFor(match.slice(1).find(Boolean)!, facts)
  ).take(1).toArray();
}

function causeFor(
  named: string,
  { skills, request, remote }: RunFacts,
): string[] {
  const { folder: workspace } = request.workspace;
  const full = fromWorkspace(workspace, named);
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
        } is in the skill's folder, and the working directory is the workspace. Code finds it under $SKILL_DIR, and an argument as ${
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
  // Only the user on this machine is told what it holds.
  const project = remote ? undefined : projectFolder();
  const there = project && resolve(project, path);
  const folders = [workspace, ...request.skills.map(({ folder }) => folder)];
  const isOutside = (path: string, more: readonly string[] = []): boolean =>
    ![...folders, ...more].some((folder) => isWithin(folder, path));
  if (there && isWithin(project, there) && isOutside(there) && infoOf(there)) {
    const asWorkspace = isWithin(project, absolutePath("~"))
      ? ""
      : ` The operator can also start the server with --workspace=${project}.`;
    return [
      `${
        quote(path)
      } is in ${project}, which scripts cannot see. Send it in files, or copy it into the workspace, ${workspace}.${asWorkspace}`,
    ];
  }
  const isHomes = full.split("/").includes(request.home);
  return !SYSTEM.test(full) && !isHomes &&
      isOutside(full, [...request.read, ...request.write])
    ? [`${quote(full)} is outside the sandbox. ${WHERE_TO_WRITE}`]
    : [];
}

function gitCause({ request: { workspace }, remote }: RunFacts): string[] {
  const project = remote ? undefined : projectFolder();
  const places = [workspace.folder, ...project ? [project] : []];
  const hasData = (folder: string): boolean =>
    infoOf(join(folder, ".git")) !== undefined;
  return places.some((place) => lineage(place).some(hasData))
    ? [
      `Git's data for this project lies outside the workspace, where scripts cannot see it. The operator can ${
        hasData(workspace.folder)
          ? "let the skill read the main repository's .git in the skill's table"
          : "make the top of the repository the workspace (--workspace)"
      }.`,
    ]
    : [];
}

/** Clients start a server in the user's project, or else in a folder such as the root. */
function projectFolder(): string | undefined {
  const folder = mayRead(".") ? Deno.cwd() : undefined;
  return folder && dirname(folder) !== folder ? folder : undefined;
}
