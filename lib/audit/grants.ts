/** Turns a skill's audit into the lines of a permissions table. */

import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { basename, delimiter, join } from "node:path";
import { tomlComment, tomlString } from "../policy/config/toml_text.ts";
import type { Permissions } from "../skills/permissions/declaration.ts";
import { parseRecipient } from "../skills/permissions/grant_table.ts";
import { splitHost } from "../skills/permissions/scope.ts";
import { isOwnSecret, readVariable } from "../util/environment.ts";
import { mayRead } from "../util/paths.ts";
import { isCredentialPath } from "./credentials.ts";
import {
  type Audit,
  type Evidence,
  type FileLine,
  ownFindings,
} from "./evidence.ts";

/** One item of a list in a table. */
export interface AskedItem {
  readonly value: string;
  /** The file, and the line if it is known, that asks for it. */
  readonly source: string;
  /** Why it is commented out, for the reader to decide. */
  readonly doubt?: string;
  /** For a variable of `secrets` or `env`: what it is set to. */
  readonly toml?: string;
}

export interface Grants {
  /** The lines of the permissions table. */
  readonly lines: readonly string[];
  readonly hosts: readonly AskedItem[];
  readonly commands: readonly AskedItem[];
  readonly secrets: readonly AskedItem[];
  readonly env: readonly AskedItem[];
  /** What the lines grant as they stand. */
  readonly granted:
    & Required<
      Pick<
        Permissions,
        | "networkHosts"
        | "subprocessCommands"
        | "envRead"
        | "envWrite"
        | "filesystemPaths"
      >
    >
    & { readonly system: readonly string[] };
}

const RUNS_ANYTHING =
  /^((ba|z|da|k|fi|c|tc|pw)?sh|python[\d.]*|node(js)?|deno|bunx?|npx|npm|pnpm|yarn|tsx|uvx?|pipx?3?|perl|ruby|php|lua|osascript|powershell|cmd|sudo|doas|su|env|xargs|find|awk|make|tmux|docker|podman|ssh)(\.exe)?$/i;
const CHANGES_PROGRAMS =
  /^(LD_|DYLD_|DENO_|NODE_OPTIONS$|PYTHON(PATH|HOME|STARTUP)$|BASH_ENV$|SSH_AUTH_SOCK$|(HTTPS?|ALL|NO)_PROXY$)/i;
const SYSTEM_FOLDER =
  /^\/(etc|proc|sys|dev|run|var|root|home|Users|private|boot|Library|System|usr|Volumes|mnt|media)(\/|$)/i;

const NOT_ON_PATH = "not found on PATH";
const NO_HOST = "fill in the host";

const noDoubt = (): undefined => undefined;

function hostDoubt(value: string): string | undefined {
  const host = URL.parse(`http://${splitHost(value).host}`)?.hostname ?? "";
  if (
    isIP(host) || !host.includes(".") ||
    /\.(localhost|local|internal|lan)$/.test(host)
  ) {
    return "may be this machine or its own network";
  }
}

/** A script with a host can send out what it is given, so an example earns it none. */
function exampleDoubt(
  host: string,
  { evidence, hasScripts }: Audit,
  { networkHosts = [] }: Permissions,
): string | undefined {
  const isOwn = networkHosts.includes(host) ||
    evidence.some(({ kind, value, isExample }) =>
      kind === "host" && value === host && !isExample
    );
  if (hasScripts && !isOwn) return "only an example names this host";
}

function commandDoubt(value: string, found?: Evidence): string | undefined {
  if (RUNS_ANYTHING.test(basename(value))) return "can run any program";
  if (value !== basename(value)) return "a path, which may lead to any program";
  // Deno grants no program that it cannot find, so the grant would block the skill.
  if (found && !isOnPath(value)) return NOT_ON_PATH;
}

function isOnPath(program: string): boolean {
  const name = Deno.build.os === "windows" ? `${program}.exe` : program;
  return (readVariable("PATH") ?? "/usr/local/bin:/usr/bin:/bin").split(
    delimiter,
  )
    .map((folder) => join(folder, name)).some((path) =>
      mayRead(path) && existsSync(path)
    );
}

function variableDoubt(value: string): string | undefined {
  if (value === "*") return "every variable";
  if (isOwnSecret(value)) return "the server's own secret";
  if (CHANGES_PROGRAMS.test(value)) return "changes how programs run";
}

function pathDoubt(value: string): string | undefined {
  if (
    isCredentialPath(value) ||
    /secret|credential|token|passw|\.(pem|key)$/i.test(value)
  ) {
    return "may hold credentials";
  }
  if (value.startsWith("~")) return "in your home folder";
  if (!value.startsWith("/")) return "depends on the working directory";
  if (SYSTEM_FOLDER.test(value) || !/^(\/[^./][^/]*){2,}\/?$/.test(value)) {
    return "a system, hidden or top-level folder";
  }
}

export function sourceOf({ file, line }: FileLine): string {
  return `${file}:${line}`;
}

/**
 * Proposes what the files show and what the manifest declares. Nothing broad is granted.
 * A manifest grants nothing, so `forManifest` lists every named host and program.
 * `kept` are the secrets of other skills.
 */
export function grantsFor(
  audit: Audit,
  declared: Permissions = {},
  { forManifest = false, kept }: {
    forManifest?: boolean;
    kept?: ReadonlySet<string>;
  } = {},
): Grants {
  const anyHost = declared.network && !declared.networkHosts;
  const anyProgram = declared.subprocess && !declared.subprocessCommands;
  // A narrow grant cannot meet a blanket declaration, and the server runs no example.
  const evidence = audit.evidence.filter(({ kind, isExample }) =>
    kind === "command"
      ? !anyProgram && (forManifest || !isExample)
      : kind !== "host" || !anyHost
  );
  const distrust = !forManifest && ownFindings(audit).length > 0
    ? "the skill has a finding"
    : undefined;
  const items = (
    kind: Evidence["kind"] | undefined,
    listed: readonly string[] = [],
    doubtOf: (value: string, found?: Evidence) => string | undefined,
  ): AskedItem[] => [
    ...listed.map((value) => ({
      value,
      source: "effector.toml",
      doubt: doubtOf(value) ?? distrust,
    })),
    ...evidence.filter((one) =>
      one.kind === kind && !listed.includes(one.value)
    )
      .map((one) => ({
        value: one.value,
        source: sourceOf(one),
        doubt: doubtOf(one.value, one) ?? distrust,
      })),
  ];
  const doubtOfHost = (host: string): string | undefined =>
    hostDoubt(host) ?? exampleDoubt(host, audit, declared);
  const modes = declared.filesystem?.length ? declared.filesystem : undefined;
  const hosts = items(
    "host",
    declared.networkHosts,
    forManifest ? noDoubt : doubtOfHost,
  );
  const commands = items(
    "command",
    declared.subprocessCommands,
    forManifest ? noDoubt : commandDoubt,
  );
  const { secrets, env } = forManifest
    ? { secrets: [], env: [] }
    : suppliedBy(audit, distrust, doubtOfHost);
  const reads = items(
    "env",
    declared.envRead,
    (name) =>
      kept?.has(name)
        ? "another skill has it in secrets, so none may read it"
        : variableDoubt(name),
  ).filter(({ value }) =>
    ![...secrets, ...env].some((item) => item.value === value)
  );
  const writes = items(undefined, declared.envWrite, variableDoubt);
  const paths = items(
    "path",
    modes && (declared.filesystemPaths ?? ["."]),
    (path) =>
      [pathDoubt(path), modes?.includes("write") && "would be written to"]
        .filter(Boolean).join(", and ") || undefined,
  );
  const system = items(
    undefined,
    Array.isArray(declared.system) ? declared.system : [],
    noDoubt,
  );

  const untold = evidence.find(({ kind }) => kind === "network");
  const blanket = (key: string, isAsked: unknown, note: string): string[] =>
    isAsked ? [`# ${key} = true ${tomlComment(note)}`] : [];
  const lines = [
    ...listLines("network-hosts", hosts),
    ...anyHost ? blanket("network", true, "effector.toml: any host") : blanket(
      "network",
      untold,
      `${
        untold && sourceOf(untold)
      }: the host of ${untold?.value} cannot be told. Add it to network-hosts`,
    ),
    ...listLines("subprocess-commands", commands),
    ...blanket(
      "subprocess",
      anyProgram,
      "effector.toml: any program",
    ),
    ...listLines("env-read", reads),
    ...listLines("env-write", writes),
    ...listLines("filesystem-paths", paths),
    ...modes?.includes("write")
      ? [
        `${paths.every(({ doubt }) => doubt) ? "# " : ""}filesystem = ${
          JSON.stringify(modes)
        } # effector.toml: goes with filesystem-paths`,
      ]
      : [],
    ...listLines("read-paths", items(undefined, declared.readPaths, pathDoubt)),
    ...listLines(
      "write-paths",
      items(undefined, declared.writePaths, () => "would be written to"),
    ),
    ...listLines("system", system),
    ...blanket(
      "system",
      declared.system === true,
      "effector.toml: all system information",
    ),
  ];
  const sure = (list: readonly AskedItem[]): string[] =>
    list.filter(({ doubt }) => !doubt).map(({ value }) => value);
  return {
    lines,
    hosts,
    commands,
    secrets,
    env,
    granted: {
      networkHosts: [
        ...sure(hosts),
        ...audit.keyUses.keys.filter(({ name }) => sure(secrets).includes(name))
          .flatMap(({ recipients }) =>
            recipients.map((text) => parseRecipient(text)!.host)
          ),
      ],
      subprocessCommands: sure(commands),
      envRead: sure([...reads, ...secrets]),
      envWrite: sure(writes),
      filesystemPaths: sure(paths),
      system: sure(system),
    },
  };
}

/** What `add` grants by itself: the hosts and programs that raise no doubt. The user's own data is never among them. */
export function grantsWithoutAsking(
  audit: Audit,
  declared: Permissions = {},
): Pick<Grants, "lines" | "secrets" | "env"> {
  const { hosts, commands } = grantsFor(audit, declared);
  // What `add` writes is for other machines too, whose PATH differs.
  const sure = (items: readonly AskedItem[]): AskedItem[] =>
    items.filter(({ doubt }) => !doubt || doubt === NOT_ON_PATH).map((
      item,
    ) => ({ ...item, doubt: undefined }));
  const lines = [
    ...listLines("network-hosts", sure(hosts)),
    ...listLines("subprocess-commands", sure(commands)),
  ];
  return {
    lines: ownFindings(audit).length > 0 ? [] : lines,
    secrets: [],
    env: [],
  };
}

/** The keys that can stay secret, and the variables that hold a base URL. */
function suppliedBy(
  { keyUses: { keys, baseUrls } }: Audit,
  distrust: string | undefined,
  doubtOfHost: (host: string) => string | undefined,
): Pick<Grants, "secrets" | "env"> {
  return {
    secrets: keys.map(({ name, recipients, ...place }) => ({
      value: name,
      toml: `[${
        (recipients.length > 0 ? recipients : ["HOST"]).map(tomlString).join(
          ", ",
        )
      }]`,
      source: sourceOf(place),
      doubt: recipients.length === 0
        ? NO_HOST
        : recipients.map((text) =>
          text.startsWith("http:")
            ? "is sent without TLS"
            : doubtOfHost(parseRecipient(text)!.host)
        ).find(Boolean) ?? distrust,
    })),
    env: baseUrls.map(({ name, value, ...place }) => ({
      value: name,
      toml: tomlString(value ?? "https://HOST"),
      source: sourceOf(place),
      doubt: value ? variableDoubt(name) ?? distrust : NO_HOST,
    })),
  };
}

/** One variable on each line, under a header that stays when all are commented out. */
export function settingLines(
  header: string,
  settings: readonly AskedItem[],
): string[] {
  return settings.length === 0 ? [] : [
    `[${header}]`,
    ...settings.map((one) =>
      `${one.doubt ? "# " : ""}${one.value} = ${one.toml} ${noteOf(one)}`
    ),
  ];
}

function noteOf({ source, doubt }: AskedItem): string {
  return tomlComment(doubt ? `${source}: ${doubt}` : source);
}

/** One item on each line, so that a reader can take back or allow each by itself. */
export function listLines(key: string, items: readonly AskedItem[]): string[] {
  if (items.length === 0) return [];
  const off = items.every(({ doubt }) => doubt) ? "# " : "";
  if (items.length === 1) {
    return [
      `${off}${key} = [${tomlString(items[0].value)}] ${noteOf(items[0])}`,
    ];
  }
  return [
    `${off}${key} = [`,
    ...items.map((item) =>
      `${off}  ${item.doubt && !off ? "# " : ""}${tomlString(item.value)}, ${
        noteOf(item)
      }`
    ),
    `${off}]`,
  ];
}
