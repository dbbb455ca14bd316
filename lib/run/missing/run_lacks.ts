/**
 * What a run lacked. Most of it is what the sandbox knows: a refused host, a failed
 * import, a limit. The patterns here read the few failures that only the output shows.
 */

import { isAbsolute, join, relative, resolve } from "node:path";
import { isKeyOrUrl } from "../../audit/key_uses.ts";
import { requiresOf } from "../../audit/requires.ts";
import { comesOnDemand } from "../../install/packages/packages_of.ts";
import { allowCommand, type Grant } from "../../policy/grants.ts";
import type { RefusedHost } from "../../sandbox/open_sandboxes.ts";
import { isOnline } from "../../sandbox/proxy/rules.ts";
import { isPrivateHost } from "../../skills/permissions/addresses.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { infoOf, isWithin, isWithinAny, mayRead } from "../../util/paths.ts";
import { quote, shellWord } from "../../util/text.ts";
import { isEnvFile } from "../../workspace/projects.ts";
import { hostPathOf } from "../../workspace/workspace.ts";
import type { ScriptResult } from "../launcher/messages.ts";
import { filesMention, type RunFacts } from "./facts.ts";
import { importLacks } from "./imports.ts";
import { fixByGranting, type Lack } from "./lack.ts";
import { programLack, unsetSecrets } from "./skill_lacks.ts";

/** Chromium asks these at every start, and does without them. */
const BROWSERS_OWN =
  /^((clients\d|accounts|android\.clients|mtalk)\.google|\w+\.gvt1|start\.duckduckgo|(update|content-autofill)\.googleapis)\.com(:\d+)?$/;

const KNOWN_FAILURES: readonly (readonly [RegExp, Lack])[] = [
  [/File size limit exceeded|File too large|EFBIG/, {
    what: `A file passed the limit of ${formatBytes(LIMITS.runFileBytes)}`,
  }],
  [/MemoryError|Cannot allocate memory|bad_alloc|allocation failed/, {
    what:
      "It may have asked for more memory than a run may have (--max-memory)",
  }],
  [/No space left on device/, {
    what: "The disk is full",
    fix: "A script can remove files.",
  }],
  [/\$'[^'\n]*\\r'|\r: /, {
    what: "The script has Windows line ends (CRLF), which a shell cannot read",
    fix: "Save it with LF.",
  }],
  [/is non-interactive, and thus cannot be shown/, {
    what: "The script chose a backend that shows no plot",
    fix: "Save it with savefig.",
  }],
];

/** How the shells, Python, Node, graphviz and pdfkit name a program that is not on PATH. */
const NO_PROGRAM = anyOf(
  / ([\w.+-]{1,100}): (?:command )?not found$/,
  /in _execute_child\n.*\nFileNotFoundError: .*[ (]'([\w.+-]{1,100})'\)?$/,
  /\bspawn(?:Sync)? ([\w.+-]{1,100}) ENOENT/,
  /failed to execute \w*\(?'([\w.+-]{1,100})'\)?, make sure/,
  /\bNo ([\w.+-]{1,100}) executable found/,
);

/** How Python, Node, Deno and the shell's tools name a file that is not there. */
const NO_FILE = anyOf(
  /No such file or directory(?: \(os error 2\))?[:,] (?:\w+ )?'([^'\n]{1,300})'/,
  /(?:can't open file|Cannot find module|cannot (?:access|stat|open)) '([^'\n]{1,300})'/,
  /: (?!ENOENT:|Uncaught )([^\s:'][^:'\n]{0,300}): No such file or directory/,
  /\b(?:file|directory|path) (?:not found|does not exist): ['"]?([^\s'"]{1,300})/,
);

const REFUSED =
  /ECONNREFUSED|CONNECTION_REFUSED|Connection refused|Failed to connect to \S+ port/;
const LOCAL_PORT = /\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::| port )(\d+)/;
const WHERE_TO_WRITE =
  "A script can write in the workspace, which is /workspace, in HOME, in /tmp and in its skill's declared paths.";

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join("|"), "gim");
}

/** The texts that the groups of a pattern catch. */
function namesIn(text: string, pattern: RegExp): string[] {
  return text.matchAll(pattern).take(10).map((match) =>
    match.slice(1).find(Boolean)!
  ).toArray();
}

/** What a run said of failures. A shell goes on after one, and may still exit with 0. */
function complaintsOf({ exitCode, stdout, stderr }: ScriptResult): string {
  return exitCode === 0 ? stderr : `${stderr}\n${stdout.slice(-2000)}`;
}

export function missingPrograms(result: ScriptResult): string[] {
  return result.exitCode === 0
    ? []
    : namesIn(complaintsOf(result), NO_PROGRAM).slice(0, 1);
}

function missingFiles(complaints: string): string[] {
  return /not a git repository/i.test(complaints)
    ? [".git"]
    : namesIn(complaints, NO_FILE);
}

export async function runLacks(
  result: ScriptResult,
  facts: RunFacts,
): Promise<Lack[]> {
  const complaints = complaintsOf(result);
  const known = KNOWN_FAILURES.filter(([sign]) => sign.test(complaints)).map((
    [, lack],
  ) => lack);
  return [
    ...await importLacks(result, facts),
    ...refusedHosts(result, facts),
    ...isOnline(facts.request.rules)
      ? unsetSecrets(facts.skills[0], facts, facts.caller)
      : [],
    ...loopbackLacks(result, facts),
    ...known,
    ...unseenJob(result, facts),
    ...failedWrites(complaints, facts),
    ...missingFiles(complaints).flatMap((path) => whereIs(path, facts) ?? [])
      .slice(0, 1),
    ...missingPrograms(result).filter((name) =>
      !comesOnDemand(name, facts.shared)
    ).map(programLack),
    ...result.exitCode === 0 ? [] : await withheldVariables(complaints, facts),
  ];
}

/** The agent's own code gets a skill's grants only through `agent-code`. */
function grantFor(
  grants: readonly Grant[],
  facts: RunFacts,
): Omit<Lack, "what"> {
  const { owner, skills } = facts;
  if (owner === "skill") return fixByGranting(facts, skills[0], grants);
  if (skills.length !== 1) {
    return {
      fix:
        "Your own code gets a skill's hosts and secrets only if the call names that skill alone.",
    };
  }
  const agentCode = owner === "agent" ? [{ kind: "agent-code" } as const] : [];
  return { command: allowCommand(facts, skills[0], [...agentCode, ...grants]) };
}

export function grantOfHost({ host, isPrivate }: RefusedHost): Grant {
  return {
    kind: isPrivate || isPrivateHost(host) ? "private-host" : "host",
    value: host.replace(/:(80|443)$/, ""),
  };
}

function isInProjectWithoutNetwork(
  { request: { cwd, sandbox }, projects }: RunFacts,
): boolean {
  return cwd !== undefined && isWithinAny(projects, cwd) &&
    !sandbox.isolatedFolder;
}

function withoutNetwork(attempt: string): Lack {
  return {
    what:
      `${attempt}, but a call whose cwd is in a project runs without network`,
    fix:
      "For a host or a key, leave out cwd, and name the files in args or inputs.",
  };
}

function refusedHosts(result: ScriptResult, facts: RunFacts): Lack[] {
  const refused = result.refusedHosts.filter(({ host }) =>
    !BROWSERS_OWN.test(host)
  );
  if (refused.length === 0) return [];

  const grants = refused.map(grantOfHost).filter((grant, index, all) =>
    index === all.findIndex(({ value }) => value === grant.value)
  );
  const hosts = grants.map(({ value }) => value).join(", ");
  if (isInProjectWithoutNetwork(facts)) {
    return [withoutNetwork(`It tried to reach ${hosts}`)];
  }
  const cause = refused.some(({ isPrivate }) => isPrivate)
    ? ", since a granted name reaches only public addresses"
    : "";
  return [{
    what: `The sandbox refused the connection to ${hosts}${cause}`,
    ...grantFor(grants, facts),
  }];
}

function loopbackLacks(
  { stdout, stderr }: ScriptResult,
  facts: RunFacts,
): Lack[] {
  const { program, args, background } = facts.request;
  const said = `${stderr}\n${stdout.slice(-2000)}`;
  if (!REFUSED.test(said)) {
    return background && LOCAL_PORT.test(said)
      ? [{
        what:
          "Only this skill's other calls reach that address, and the user's browser does not",
      }]
      : [];
  }
  const port = LOCAL_PORT.exec(
    [said, ...args, "code" in program ? program.code : ""].join("\n"),
  )?.[1];
  if (!port && facts.request.rules.hosts.some((host) => !/:\d+$/.test(host))) {
    return [{
      what:
        "A connection was refused, as it is at an unusual port of a granted name",
      ...grantFor([{ kind: "host", value: "HOST:PORT" }], facts),
      offer: undefined,
    }];
  }
  if (
    port && isInProjectWithoutNetwork(facts) &&
    facts.skills[0]?.permissions?.network
  ) {
    return [withoutNetwork(`It tried to reach localhost:${port}`)];
  }
  return [{
    what:
      "The sandbox has a loopback of its own, where a listener lasts beyond its call only with background: true, and only for calls of the same skill and kind. The host's loopback is closed",
    ...port &&
      grantFor([{ kind: "private-host", value: `localhost:${port}` }], facts),
  }];
}

function unseenJob(
  { stdout, stderr }: ScriptResult,
  { hasJobs }: RunFacts,
): Lack[] {
  const said = `${stderr}\n${stdout.slice(-200)}`;
  if (!hasJobs || !/No such process|\bnot running\b/i.test(said)) return [];
  return [{
    what: "A run sees no process of another run, not even by its id",
    fix: "For one that was started with background: true, use effector_job.",
  }];
}

function failedWrites(
  complaints: string,
  { request, projects }: RunFacts,
): Lack[] {
  if (!/Read-only file system|EROFS|readonly database/.test(complaints)) {
    return [];
  }
  const advice = [WHERE_TO_WRITE];
  if (request.sandbox.project === "read" && projects.length > 0) {
    advice.push(
      "The project is read-only: to change a file of it, name it in inputs, change the copy in the workspace, and then call effector_save.",
    );
  }
  if (request.paths.write.length > 0) {
    advice.push(
      "At the top of a declared path, a dot-entry such as .git is read-only unless the skill's table names it.",
    );
  }
  return [{ what: "A write was refused", fix: advice.join(" ") }];
}

/** What is missing in these is not missing because of the sandbox, or is only probed for. */
const SYSTEM =
  /^\/(usr|s?bin|lib\w*|etc|opt|proc|sys|dev|run|tmp|\.code|\.skills)\//;

/** Says where a file really is, when a run looked for it in the wrong place. */
function whereIs(named: string, facts: RunFacts): Lack | undefined {
  const { skills, projects, origin, request } = facts;
  const { workspace, cwd, sandbox, paths } = request;
  const full = hostPathOf(workspace, named, cwd);
  const path = isWithin(workspace.folder, full)
    ? relative(workspace.folder, full)
    : full;
  const has = (folder: string): boolean =>
    isWithin(folder, resolve(folder, path)) &&
    infoOf(resolve(folder, path)) !== undefined;

  const skill = skills.find((_, index) => {
    const { folder, view } = request.skills[index];
    return view.entries!.some((entry) =>
      join(view.root, entry.path) === join(folder, path)
    );
  });
  if (skill) {
    return {
      what: `${
        quote(path)
      } is in the skill's folder, which is not the working directory`,
      fix: `Code finds it under $SKILL_DIR, and an argument as ${
        quote(`skill://${skill.name}/${path}`)
      }. For a script that opens it by itself, copy it to that path in the workspace first.`,
    };
  }
  const project = isEnvFile(path) ? undefined : projects.find(has);
  if (sandbox.isolatedFolder && (project || has(workspace.folder))) {
    return {
      what: "A run with network sees only the files that its calls have named",
      fix: `Name ${
        quote(path)
      } in inputs, or call with cwd: "project" to run in the project without network.`,
    };
  }
  if (project && !isWithin(project, cwd ?? workspace.folder)) {
    return {
      what: `${quote(path)} is in the project, ${project}`,
      fix:
        `Call with cwd: "project" to read it there, or name it in inputs for a copy that can be changed.`,
    };
  }
  // Clients start a server in the user's project.
  if (
    projects.length === 0 && !facts.remote && !isAbsolute(path) &&
    mayRead(".") && has(Deno.cwd())
  ) {
    return {
      what: `${quote(path)} is in ${Deno.cwd()}, which scripts cannot see`,
      fix: `Send it in files. The user can also start the server with ${
        shellWord(`--project=${Deno.cwd()}`)
      }.`,
    };
  }
  const seen = [
    ...request.skills.map(({ folder }) => folder),
    ...paths.read,
    ...paths.write,
    ...projects,
  ];
  const isOutside = isAbsolute(path);
  const isInSandbox = SYSTEM.test(path) || path.includes(sandbox.home.owner) ||
    isWithinAny(seen, full);
  if (isOutside && isInSandbox) return undefined;
  const what = `${quote(path)} is ${
    isOutside ? "outside the sandbox" : "not in the workspace"
  }`;
  if (origin) {
    return {
      what,
      fix:
        `Send a file of yours in files, or upload it with the token of this connection: curl -T FILE -H "Authorization: Bearer TOKEN" ${origin}/files/NAME`,
    };
  }
  if (
    isOutside && skills.length === 1 && facts.owner === "skill" &&
    !facts.remote && infoOf(full)
  ) {
    return {
      what,
      command: allowCommand(facts, skills[0], [{ kind: "read", value: full }]),
    };
  }
  return isOutside ? { what, fix: WHERE_TO_WRITE } : undefined;
}

/** The variables that a skill says it requires, and the keys and URLs that both its files and the failure name. */
async function withheldVariables(
  complaints: string,
  facts: RunFacts,
): Promise<Lack[]> {
  const { skills: [skill], request } = facts;
  if (!skill) return [];
  const key = Object.keys(skill.table?.secrets ?? {}).find((name) =>
    complaints.includes(name)
  );
  if (key && isInProjectWithoutNetwork(facts)) {
    return [withoutNetwork(`It looked for the key ${key}`)];
  }
  const names = new Set(requiresOf(skill).env);
  const mentioned = [
    ...new Set(complaints.match(/\b[A-Z][A-Z\d]*_[A-Z\d_]+\b/g)),
  ].filter(isKeyOrUrl);
  for (const name of mentioned.slice(0, 3)) {
    if (await filesMention(skill, name)) names.add(name);
  }
  const withheld = [...names].filter((name) =>
    !Object.hasOwn(request.env, name) && !skill.table?.secrets?.[name]
  );
  if (withheld.length === 0) return [];
  return [{
    what: `The skill requires ${
      withheld.join(", ")
    }, which the run was not given`,
    // With no flag, `allow` works out which of them can stay secret, and asks for their values.
    command: allowCommand(facts, skill, []),
  }];
}
