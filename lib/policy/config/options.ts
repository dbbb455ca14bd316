/** The one table of options. Flags, `--help`, the operator's file and the API all read it. */

import type { Scope } from "../../skills/permissions/scope.ts";
import { isString, isStrings } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { kebabCase } from "../../util/text.ts";
import {
  anyText,
  choice,
  list,
  orZero,
  repeated,
  scope,
  SECONDS,
  SWITCH,
  switchOrText,
  type ValueKind,
  wholeNumber,
} from "./values.ts";

/** How a server behaves. Each option has a command-line flag of its name. */
export interface ServingOptions {
  /** The operator's file. Options given beside it override its own. */
  config?: string;
  /** Serves only the skills whose path or name matches one of these globs. */
  include?: readonly string[];
  /** Leaves out the skills whose path or name matches one of these globs. */
  exclude?: readonly string[];
  /** Refuses instructions too, as code always is, if the input does not match its type. Default: false. */
  strict?: boolean;
  /** Records events in memory. Default: true. */
  telemetry?: boolean;
  /** Whether refusals are JSON-RPC errors or tool results. Default: `"protocol"`. */
  errors?: "protocol" | "tool";
  /** Whether skills are listed as tools, or found by search. `"auto"` lists up to 100. Default: `"all"`. */
  tools?: "all" | "search" | "auto";
  /** Reloads changed skills once started. Default: false. */
  watch?: boolean;
  /** Serves HTTP, at `host:port` or at 127.0.0.1:3000. Default: false, for stdio. */
  http?: boolean | string;
  /** The names by which HTTP clients reach the server, besides localhost. */
  httpHosts?: readonly string[];
  /** Runs code skills, which are otherwise served as instructions. Default: false. */
  execute?: boolean;
  /** Runs skills' scripts, and with `"any"` the agent's own code. Default: false. */
  scripts?: boolean | "any";
  /** The folder in which scripts run. Default: a new one under `XDG_DATA_HOME`. */
  workspace?: string;
  /** Folders that scripts without network may read. `"auto"` is the client's project, or else the git work tree around the working directory. */
  project?: readonly string[];
  /** Gives every script the common set of packages: all of it once prepared, or each when it is first needed. Default: false. */
  commonPackages?: boolean | "on-demand";
  /** More packages for every script, such as `"geopy>=2"` or `"npm:three"`. */
  packages?: readonly string[];
  /** Installs the packages that the agent's code asks for. Default: false. */
  install?: boolean;
  /** The seconds that one call to a script or code skill may take. Default: 30. */
  timeout?: number;
  /** The seconds that a background job may take. Default: 3600. */
  jobTimeout?: number;
  /** The megabytes of memory that one run of a script may use. All runs together may use half of what the machine has. */
  maxMemory?: number;
  /** The most processes that code skills keep warm. Default: 32. */
  maxProcesses?: number;
  /** The Deno that runs code skills. Default: this one, or the one on PATH. */
  deno?: string;
  /** Cuts instructions and files at this many characters. Default: 0, for no cut. */
  maxReply?: number;
  /** The URL of a `/v1/embeddings` endpoint, for search by meaning. */
  embeddings?: string;
  /** The model that the embeddings endpoint is asked for. */
  embeddingsModel?: string;
  /** A file to which each call adds one line of JSON. */
  callLog?: string;
}

/** In `project`, this word is no path. A folder of that name is `./auto`. */
export const AUTO_PROJECT = "auto";

/** What skills may have, as the command line and the operator's file say it. */
export interface PolicyOptions {
  denyByDefault?: boolean;
  allowNet?: Scope;
  allowRun?: Scope;
  allowRead?: Scope;
  allowWrite?: Scope;
  allowEnv?: Scope;
  allowSys?: Scope;
}

export type Options = ServingOptions & PolicyOptions;

/**
 * Which commands take an option's flag. All of them take `load` and `policy`
 * flags, so that an installed command can carry those. `api` has no flag.
 */
export type Group = "load" | "call" | "serve" | "policy" | "api";

export interface Option<T = unknown> {
  readonly group: Group;
  readonly kind: ValueKind<T>;
  readonly help: string;
  readonly default?: T;
  /** The default on the command line, where it is not that of the API. */
  readonly commandDefault?: T;
  /** Another name for its flag. */
  readonly alias?: string;
  /** Its values are paths, which in the operator's file start from that file. */
  readonly isPath?: boolean;
}

// deno-fmt-ignore
const TABLE = {
  config: { group: "load", kind: anyText("FILE"), isPath: true, help: "Your file of options, sources and grants (the operator's file)" },
  include: { group: "load", kind: repeated("GLOB"), help: "Serve only the skills whose path or name matches" },
  exclude: { group: "load", kind: repeated("GLOB"), help: "Leave out the skills whose path or name matches" },
  scripts: { group: "load", kind: choice<boolean | "any">("[any]", true, false, "any"), default: false, help: "Run skills' scripts, confined; with any, the agent's code too" },
  workspace: { group: "load", kind: anyText("DIR"), isPath: true, help: "The folder in which scripts run (a new one)" },
  project: { group: "load", kind: repeated("DIR|auto"), isPath: true, default: [], help: "Let scripts without network read this folder" },
  commonPackages: { group: "load", kind: choice<boolean | "on-demand">("[on-demand]", true, false, "on-demand"), help: "Give every script the usual libraries: after prepare, or as each is needed" },
  packages: { group: "load", kind: repeated("NAME"), help: "Give every script this package too, after prepare" },
  install: { group: "load", kind: SWITCH, help: "Install the packages that the agent's code asks for" },
  deno: { group: "load", kind: anyText("PATH"), help: "The Deno that runs code skills" },

  strict: { group: "call", kind: SWITCH, default: false, help: "Refuse instructions too, like code, on input of the wrong type" },
  timeout: { group: "call", kind: SECONDS, default: LIMITS.timeoutSeconds as number, help: "Time allowed for a script's or code skill's call" },
  jobTimeout: { group: "call", kind: SECONDS, default: LIMITS.jobSeconds as number, help: "Time allowed for a background job" },
  maxMemory: { group: "call", kind: wholeNumber("MB", 16), help: "Memory allowed for one run; all together get half of the machine's" },
  maxProcesses: { group: "call", kind: wholeNumber("N", 1), default: LIMITS.processes as number, help: "The most processes that code skills keep warm" },
  maxReply: { group: "call", kind: orZero(wholeNumber("CHARS", 500)), default: 0, commandDefault: LIMITS.replyCharacters as number, help: "Cut instructions and files at this length, or with 0 never" },
  embeddings: { group: "call", kind: anyText("URL"), help: "A /v1/embeddings endpoint, for search by meaning" },
  embeddingsModel: { group: "call", kind: anyText("NAME"), help: "The model to ask that endpoint for" },
  callLog: { group: "call", kind: anyText("FILE"), isPath: true, help: "Add a line of JSON to this file for each call" },

  errors: { group: "serve", kind: choice("protocol|tool", "protocol", "tool"), default: "protocol", help: "Send refusals as JSON-RPC errors, or as tool results" },
  tools: { group: "serve", kind: choice("auto|all|search", "auto", "all", "search"), default: "all", commandDefault: "auto", help: `List every skill as a tool, or none; auto lists up to ${LIMITS.listedSkills}` },
  watch: { group: "serve", kind: SWITCH, default: false, help: "Reload skills when their files change" },
  http: { group: "serve", kind: switchOrText("HOST:PORT"), default: false, help: "Serve HTTP (127.0.0.1:3000) in place of stdio" },
  httpHosts: { group: "serve", kind: list("NAMES"), default: [], help: "Host names by which clients reach the server" },
  telemetry: { group: "serve", kind: SWITCH, default: true, help: "Record no events in memory" },

  execute: { group: "api", kind: SWITCH, default: false, help: "Run code skills" },

  denyByDefault: { group: "policy", kind: SWITCH, help: "Give skills only what the --allow-* options give" },
  allowNet: { group: "policy", kind: scope("HOSTS"), alias: "allow-network", help: "Allow network access" },
  allowRun: { group: "policy", kind: scope("COMMANDS"), alias: "allow-subprocess", help: "Allow subprocesses; deno turns code skills on" },
  allowRead: { group: "policy", kind: scope("PATHS"), isPath: true, help: "Allow reading files" },
  allowWrite: { group: "policy", kind: scope("PATHS"), isPath: true, help: "Allow writing files" },
  allowEnv: { group: "policy", kind: scope("NAMES"), help: "Allow environment variables" },
  allowSys: { group: "policy", kind: scope("KINDS"), help: "Allow system information" },
} satisfies { [Name in keyof Options]-?: Option<NonNullable<Options[Name]>> };

/** The options that have a value even when none is given. */
export type Defaulted = {
  [Name in keyof Options]-?: "default" extends keyof typeof TABLE[Name] ? Name
    : never;
}[keyof Options];

export interface NamedOption extends Option {
  readonly name: keyof Options;
  /** Its long flag, which is also its key in the operator's file. */
  readonly flag: string;
  /** The option is on by default, so its flag turns it off. */
  readonly isNegated: boolean;
}

export const OPTIONS: readonly NamedOption[] = Object.entries<Option>(TABLE)
  .map(([name, option]) => {
    const isNegated = option.default === true;
    const words = kebabCase(name);
    return {
      ...option,
      name: name as keyof Options,
      flag: isNegated ? `no-${words}` : words,
      isNegated,
    };
  });

/** Makes the paths in an option's value absolute. */
export function resolvePaths(
  name: keyof Options,
  value: unknown,
  toAbsolute: (path: string) => string,
): unknown {
  if (isString(value)) return toAbsolute(value);
  if (!isStrings(value)) return value;
  return value.map((path) =>
    name === "project" && path === AUTO_PROJECT ? path : toAbsolute(path)
  );
}
