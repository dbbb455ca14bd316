import { basename, join, normalize } from "node:path";
import { requiresOf } from "../../audit/requires.ts";
import { isOnline } from "../../sandbox/proxy/rules.ts";
import type { Skill } from "../../skills/skill.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { quote } from "../../util/text.ts";
import type { ScriptResult } from "../launcher/messages.ts";
import { codeOwnerOf } from "./choose_sandbox.ts";
import {
  missingPathCause,
  readOnlyCause,
  type RunFacts,
} from "./missing_path_cause.ts";
import { evidenceOf } from "./readiness_notes.ts";

/** Chromium asks these at every start, and does without them. */
const BROWSERS_OWN =
  /^((clients\d|accounts|android\.clients|mtalk)\.google|\w+\.gvt1|start\.duckduckgo|(update|content-autofill)\.googleapis)\.com(:\d+)?$/;

/** Failures that the output alone explains. */
const WALLS: readonly (readonly [RegExp, string])[] = [
  [
    /File size limit exceeded|File too large|EFBIG/,
    `A file passed the limit of ${formatBytes(LIMITS.runFileBytes)}.`,
  ],
  [
    /MemoryError|Cannot allocate memory|bad_alloc|allocation failed/,
    "It may have asked for more memory than a run may have (--max-memory).",
  ],
  [/No space left on device/, "The disk is full. A script can remove files."],
];

/** How Python, the shells and Node name a file that they could not start. */
const NOT_STARTED = new RegExp(
  [
    /in _execute_child\n.*\n\w+Error: .*: '(\/.+)'$/,
    /: (\/[^:\n]+): (?:Permission denied|not found|cannot execute|.*: bad interpreter)/,
    /\bspawn(?:Sync)? (\/.+) (?:EACCES|ENOENT)/,
  ].map(({ source }) => source).join("|"),
  "m",
);

/** How the shells, Python, Node, graphviz and pdfkit name a program that is not on PATH. */
const NOT_FOUND = [
  / (\S{1,200}): (?:command )?not found$/m,
  /in _execute_child\n.*\nFileNotFoundError: .*[ (]'(\S{1,200})'\)?$/m,
  /\bspawn(?:Sync)? (\S{1,200}) ENOENT/,
  /failed to execute \w*\(?'(\S{1,200})'\)?, make sure/,
  /\bNo (\S{1,200}) executable found/,
];

/** Sentences on why a script may have failed, and what the operator can do. */
export function knownCauses(
  { exitCode, stdout, stderr, refusedHosts }: ScriptResult,
  facts: RunFacts,
): string[] {
  const { skills: [skill], request, isSkillsOwn } = facts;
  const { program, env } = request;
  const name = skill?.name ?? "NAME";
  const table = `[skills.${name}] in the operator's file (--config)`;
  const author = codeOwnerOf(facts.skills, isSkillsOwn);
  const grant = (key: string, items: readonly string[]): string =>
    author === "agent"
      ? `Code that is sent with a call gets none of the skill's permissions. If it names one skill alone, agent-code = true under ${table} gives it that skill's hosts, secrets and env.`
      : author === "lent" && key === "env-read"
      ? `Code that is sent with a call gets only the secrets and env under ${table}.`
      : `The operator can add permissions = { ${key} = ${
        JSON.stringify(items)
      } } under ${table}.`;
  const causes: string[] = [];
  // Many scripts print a failed request and still exit with 0.
  const hosts = [
    ...new Set(refusedHosts.map(({ host }) => host.replace(/:(80|443)$/, ""))),
  ]
    .filter((host) => !BROWSERS_OWN.test(host));
  const lostNetwork = author !== "agent" && skill.permissions?.network &&
    !isOnline(request.rules);
  if (hosts.length > 0 && lostNetwork) {
    causes.push(
      `It tried to reach ${
        hosts.join(", ")
      }, but a call whose cwd is in a project runs without network. For the skill's hosts, leave out cwd, and name the files in args or inputs.`,
    );
  } else if (refusedHosts.some(({ isPrivate }) => isPrivate)) {
    causes.push(
      `The sandbox refused the connection to ${
        hosts.join(", ")
      }, since a granted name reaches only public addresses. The operator can add private-hosts = ${
        JSON.stringify(hosts)
      } under ${table}.`,
    );
  } else if (hosts.length > 0) {
    causes.push(
      `The sandbox refused the connection to ${hosts.join(", ")}. ${
        grant("network-hosts", hosts)
      }`,
    );
  }
  const secrets = author === "agent" || lostNetwork
    ? []
    : Object.keys(skill.table?.secrets ?? {});
  const unset = secrets.filter((name) =>
    !request.rules.secrets?.some((secret) => secret.name === name)
  );
  if (unset.length > 0) {
    causes.push(
      `It got no stand-in for ${
        unset.join(", ")
      }, which is not set in the server's environment.`,
    );
  }
  const said = `${stderr}\n${stdout.slice(-2000)}`;
  const found = (pattern: RegExp, text = said): string | undefined =>
    pattern.exec(text)?.slice(1).find(Boolean);
  if (
    /ECONNREFUSED|CONNECTION_REFUSED|Connection refused|Failed to connect to \S+ port/
      .test(
        said,
      )
  ) {
    const code = "code" in program ? program.code : "";
    const local = found(
      /((?:localhost|127\.0\.0\.1)(?::| port )\d+)/,
      [said, ...request.args, code].join("\n"),
    )?.replace(" port ", ":");
    causes.push(
      `The sandbox has a loopback of its own. A listener there lasts beyond its call only with background: true, and only for calls of the same skill and kind. The host's loopback is closed. ${
        grant("network-hosts", [local ?? "localhost:PORT"])
      }`,
    );
  }
  if (said.includes("is non-interactive, and thus cannot be shown")) {
    causes.push(
      "The script chose a backend that shows no plot. Save it with savefig.",
    );
  }
  // A shell goes on after a command that failed, and may still exit with 0.
  const complaints = exitCode === 0 ? stderr : said;
  causes.push(
    ...WALLS.filter(([sign]) => sign.test(complaints)).map(([, note]) => note),
    ...readOnlyCause(complaints, facts),
    ...missingPathCause(complaints, facts),
  );
  const neighbour = normalize(found(NOT_STARTED, complaints) ?? "");
  const isNeighbour = request.skills.some(({ view: { root, entries } }) =>
    entries!.some(({ path }) => join(root, path) === neighbour)
  );
  if (isNeighbour) {
    causes.push(
      `${
        quote(basename(neighbour))
      } cannot be started as a program: it has no #! line, or that line names no program that is here. Start it with its interpreter.`,
    );
  }
  if (exitCode === 0) return causes;

  const isCrlf = "file" in program && /\$'[^'\n]*\\r'|\r: /.test(stderr);
  const command = NOT_FOUND.map((pattern) => found(pattern)).find(Boolean);
  if (isCrlf) {
    causes.push(
      "The script has Windows line ends (CRLF), which a shell cannot read. Save it with LF.",
    );
  } else if (command && !isNeighbour) {
    causes.push(
      `The program ${
        quote(command)
      } was not found. The operator can install it outside the home folder, on the server's PATH.`,
    );
  }
  if (
    refusedHosts.length === 0 &&
    /EAI_AGAIN|ENOTFOUND|ENETUNREACH|failure in name resolution|Network is unreachable/
      .test(said)
  ) {
    const host = found(/getaddrinfo \w+ ([\w.-]+)/);
    causes.push(
      `A script reaches only its skill's hosts, and only through the proxy in HTTPS_PROXY. ${
        grant("network-hosts", [host ?? "HOST"])
      }`,
    );
  }
  const withheld = (skill ? variablesOf(skill, said) : []).filter((name) =>
    !Object.hasOwn(env, name) && !secrets.includes(name)
  );
  if (withheld.length > 0) {
    causes.push(
      `The skill requires ${
        withheld.join(", ")
      }, which the script was not given: it must be both set for the server and granted. ${
        grant("env-read", withheld)
      }`,
    );
  }
  return causes;
}

/** Those that a skill says it requires, and those that it reads and a failure names. */
function variablesOf(skill: Skill, said: string): string[] {
  // Most failures name none, and need no audit.
  const words = new Set<string>(said.match(/\b[A-Z][A-Z\d_]+\b/g));
  const named = (words.size > 0 ? evidenceOf(skill) : [])
    .filter(({ kind, value }) => kind === "env" && words.has(value));
  return [
    ...new Set([...requiresOf(skill).env, ...named.map(({ value }) => value)]),
  ];
}
