/**
 * Decides what a run may reach. A run without network reads the projects and works
 * in the workspace. A run with network sees neither, and works in an isolated folder.
 */

import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { type Caller, OPERATOR } from "../../policy/caller.ts";
import { deniedPorts } from "../../policy/permissions/deno_grant.ts";
import {
  declaredPaths,
  needsOf,
  pathsOf,
} from "../../policy/permissions/needs.ts";
import { secretOf } from "../../policy/stored_secrets.ts";
import type { NetworkRules } from "../../sandbox/proxy/rules.ts";
import {
  hostnameOf,
  isAddress,
  isPrivateHost,
} from "../../skills/permissions/addresses.ts";
import {
  identityOf,
  type Library,
  realSkillPath,
  type Skill,
} from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { isWithin, isWithinAny, resolveLinks } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { expandProject } from "../../workspace/projects.ts";
import {
  CALLERS_FOLDER,
  hostPathOf,
  isInWorkspace,
  type Workspace,
} from "../../workspace/workspace.ts";
import type {
  GrantedPaths,
  HomeName,
  SandboxChoice,
} from "../launcher/messages.ts";
import { RunError } from "../runner.ts";

/**
 * Whose code runs: the skill's own, the agent's with what `agent-code` grants it of
 * that skill, or the agent's with nothing. These words are part of the names of
 * stored home folders.
 */
export type CodeOwner = "skill" | "lent" | "agent";

/** Code that names several skills is granted nothing, since any of their files could use the grant. */
export function codeOwnerOf(
  skills: readonly Skill[],
  isSkillsOwn: boolean,
): CodeOwner {
  if (isSkillsOwn) return "skill";
  return skills.length === 1 && skills[0].table?.agentCode ? "lent" : "agent";
}

export interface RunSituation {
  /** Its working directory is in a project. */
  readonly isInProject?: boolean;
  /** It is a step of a workflow whose steps all work in this isolated folder. */
  readonly workflowFolder?: string;
  /** Deno follows symlinks past its permissions, so TypeScript that starts no program gets a folder of its own. */
  readonly isPlainTypeScript?: boolean;
}

/**
 * A file in a home folder or in `/tmp` can make the next run do anything, so
 * code that holds a grant shares neither with code that lacks it.
 */
export function chooseSandbox(
  caller: Caller,
  skill: Skill | undefined,
  owner: CodeOwner,
  { isInProject, workflowFolder, isPlainTypeScript }: RunSituation = {},
): SandboxChoice & { readonly hasNetwork: boolean } {
  const isOperator = caller === OPERATOR;
  const projectGrant = owner === "skill" && isOperator && !workflowFolder
    ? skill?.table?.project
    : undefined;
  const hasNetwork = owner !== "agent" &&
    skill?.permissions?.network === true &&
    (!isInProject || projectGrant !== undefined);

  let kind: HomeName["kind"] = "offline";
  if (hasNetwork || workflowFolder) {
    kind = projectGrant ? "online-project" : "online";
  }
  const who = isOperator ? null : caller.name;
  const home = {
    owner: hashName([who, skill && identityOf(skill.location), owner]),
    kind,
  };
  const ownName = `${home.owner}-${kind}`;
  const isIsolated = kind !== "offline" || isPlainTypeScript;
  return {
    home,
    hasNetwork,
    tmp: isIsolated || holdsGrant(skill, owner) ? ownName : hashName([who]),
    isolatedFolder: workflowFolder ?? (isIsolated ? ownName : undefined),
    project: projectGrant ?? (isOperator && !isIsolated ? "read" : undefined),
  };
}

/** Every program in the sandbox is confined as the script is, so a grant to start one does not count. */
function holdsGrant(skill: Skill | undefined, owner: CodeOwner): boolean {
  if (owner !== "skill") return owner === "lent";
  const { table, permissions } = skill!;
  return Boolean(table?.env || table?.project) ||
    needsOf(permissions).some(({ kind }) => kind !== "run" && kind !== "sys");
}

function hashName(parts: unknown): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(
    0,
    32,
  );
}

/** The operator's workspace is the whole folder, and each named caller's lies in it. */
export function workspaceOf(folder: string, caller: Caller): Workspace {
  if (caller === OPERATOR) return { folder, isOperators: true };
  // A name comes from a token, so it may hold anything, and a disk may ignore case.
  const isPlain = /^[a-z\d][a-z\d-]{0,63}$/.test(caller.name);
  const name = isPlain ? caller.name : `_${hashName(caller.name)}`;
  return { folder: join(folder, CALLERS_FOLDER, name), isOperators: false };
}

/** The real paths of all skills that were found, served or not. */
export const skillFoldersOf: (library: Library) => string[] = memoize((
  library: Library,
) => [
  ...library.skills.map(({ location }) => realSkillPath(location)),
  ...[...library.unserved].map(dirname),
]);

/** Runs that share a `/tmp` must agree on the names in it that are mount points. */
const oneSkillForEachNameInTmp = memoize((library: Library) => [
  ...new Map(
    skillFoldersOf(library).filter((path) => path.startsWith("/tmp/"))
      .map((path) => [path.split("/")[2], path]),
  ).values(),
]);

/**
 * @param skill The skill whose own code runs, if any.
 * @param writableProjects Those that its table lets it write.
 */
export function grantedPaths(
  skill: Skill | undefined,
  { whole }: Library,
  writableProjects: readonly string[],
): GrantedPaths {
  const needs = needsOf(skill?.permissions);
  const [read, write] = [pathsOf(needs, "read"), pathsOf(needs, "write")];
  const granted = [...read, ...write, ...writableProjects];
  const touched = granted.length === 0
    ? []
    : skillFoldersOf(whole).filter((folder) =>
      granted.some((path) => isWithin(path, folder) || isWithin(folder, path))
    );
  return {
    read,
    write,
    namedByTable: pathsOf(needsOf(skill?.table?.permissions), "write"),
    spelled: declaredPaths(skill?.permissions),
    skills: [...new Set([...touched, ...oneSkillForEachNameInTmp(whole)])],
  };
}

/**
 * The absolute path of a call's `cwd`.
 *
 * @throws {RunError} if it lies neither in the workspace nor in a project.
 */
export function resolveCwd(
  text: string,
  workspace: Workspace,
  projects: readonly string[],
): string {
  const path = hostPathOf(workspace, expandProject(text, projects));
  const wantsProject = /^project(\/|$)/.test(text);
  if (
    isInWorkspace(workspace, path) && !(wantsProject && projects.length === 0)
  ) return path;
  if (isWithinAny(projects, resolveLinks(path))) return resolveLinks(path);
  throw new RunError(
    projects.length > 0
      ? `its cwd, ${quote(text)}, is neither in the workspace nor in ${
        projects.join(" or ")
      }`
      : `its cwd, ${
        quote(text)
      }, is not in the workspace, and there is no project, which --project names`,
  );
}

/** The isolated folder of a TypeScript skill, if it has one, or that in which all of a workflow's steps work. */
export function isolatedFolderOf(
  skill: Skill,
  caller: Caller,
): string | undefined {
  const isPlainTypeScript = !skill.permissions?.subprocess;
  const { home, isolatedFolder } = chooseSandbox(caller, skill, "skill", {
    isPlainTypeScript,
  });
  return skill.workflow ? `${home.owner}-steps` : isolatedFolder;
}

/** The home folders that runs with a skill, or with none, would get as things are. */
export function homesOf(
  skill: Skill | undefined,
  callers: readonly Pick<Caller, "name">[],
): HomeName[] {
  const owners = skill
    ? ["skill", "lent", "agent"] as const
    : ["agent"] as const;
  return callers.flatMap((caller) =>
    owners.map((owner) =>
      chooseSandbox(
        caller === OPERATOR ? OPERATOR : { name: caller.name },
        skill,
        owner,
      ).home
    )
  );
}

/** What the code of an allowed skill may reach, and the secrets that it may send there. */
export async function networkOf(
  skill: Skill,
  caller: Caller,
): Promise<NetworkRules> {
  const { permissions = {}, declared, table } = skill;
  const { hosts: written = [], privateHosts = [] } = table ?? {};
  const hosts = [...new Set([...declared?.networkHosts ?? [], ...written])];
  return {
    hosts,
    privateHosts: [
      ...privateHosts,
      ...written.filter((host) => isAddress(hostnameOf(host))),
      // The enforcer allows a skill only if the operator wrote each of these.
      ...hosts.filter(isPrivateHost),
    ],
    isPublicOpen: permissions.network === true && !permissions.networkHosts,
    deniedPorts: await deniedPorts(hosts),
    secrets: Object.keys(table?.secrets ?? {}).flatMap((name) => {
      const secret = secretOf(skill, name, caller);
      return secret ? { name, ...secret } : [];
    }),
  };
}
