import type { InventoryContext } from "../../skills/files/inventory.ts";
import { hostAndPortOf } from "../../skills/permissions/scope.ts";
import type { SkillTable } from "../../skills/skill.ts";
import { absolutePath, resolveLinks } from "../../util/paths.ts";
import { packageName } from "../../util/requirement.ts";
import { quote } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import {
  type Defaulted,
  OPTIONS,
  type Options,
  resolvePaths,
} from "./options.ts";
import type { OperatorFile } from "./operator_file.ts";
import type { SourceEntry } from "./source_entries.ts";
import type { Team } from "./team.ts";
import { isWebUrl, valueProblem } from "./values.ts";

export interface Address {
  /** An IPv6 address is in brackets. */
  readonly host: string;
  readonly port: number;
}

/** The options in force, with what the operator's file adds. Paths are absolute. */
export interface Settings
  extends
    Readonly<Omit<Options, Defaulted>>,
    Readonly<Required<Pick<Options, Defaulted>>> {
  /** The served folders that are no checkouts. */
  readonly folders: readonly string[];
  /** If the file has sources: those, after an entry for each of its folders. */
  readonly sources: readonly SourceEntry[];
  readonly tables: readonly SkillTable[];
  /** `Core.team` has the callers as they are this instant. */
  readonly team?: Team;
  /** Where the lock is, or would be: beside the operator's file. */
  readonly lock?: string;
  readonly address?: Address;
  /** The command serves, and not a program through the API. */
  readonly isCommand?: boolean;
  /** What was given beside the operator's file, for a message that names a command. */
  readonly given: Options & { readonly folders: readonly string[] };
}

/**
 * Lays the given options over the operator's file, and that over the defaults.
 * `draft` is read in place of the file's text.
 *
 * @throws {UsageError} for a wrong value, or a file that cannot be used.
 */
export async function resolveSettings(
  folders: readonly string[],
  given: Options,
  { isCommand, draft }: { isCommand?: boolean; draft?: string } = {},
): Promise<Settings> {
  const chosen: Record<string, unknown> = {};
  for (const { name, kind, isPath, group } of OPTIONS) {
    const value = given[name];
    if (value === undefined) continue;
    const problem = valueProblem(name, kind, value);
    if (problem) throw new UsageError(problem);
    chosen[name] = isPath && group !== "policy"
      ? resolvePaths(name, value, absolutePath)
      : value;
  }
  const file = given.config === undefined
    ? undefined
    : (await import("./operator_file.ts")).readOperatorFile(
      absolutePath(given.config),
      draft,
    );
  return settingsOver(file, folders, chosen, isCommand);
}

/** @param chosen Options that have been checked, with absolute paths. */
export function settingsOver(
  file: OperatorFile | undefined,
  folders: readonly string[],
  chosen: Options,
  isCommand?: boolean,
): Settings {
  const defaults = OPTIONS.filter((option) => option.default !== undefined)
    .map((
      option,
    ) => [option.name, isCommand && option.commandDefault || option.default]);
  const options: Omit<Settings, "folders" | "tables"> = {
    ...Object.fromEntries(defaults),
    ...file?.options,
    ...chosen,
  };
  const refuse: Refuse = (problem, option) => {
    if (file && !(option in chosen)) file.fail(problem, option);
    throw new UsageError(problem);
  };
  checkEmbeddings(options, refuse);
  checkGlobs(options, refuse);
  if (options.callLog === "/dev/stdout" && !options.http) {
    refuse(
      "Without --http, stdout carries the protocol. Give --call-log a file, or /dev/stderr.",
      "callLog",
    );
  }
  const odd = options.packages?.find((one) => !packageName(one));
  if (odd !== undefined) {
    refuse(
      `packages has ${
        quote(odd)
      }, which is not a name with versions, such as "geopy>=2" or "npm:three".`,
      "packages",
    );
  }
  const sources: SourceEntry[] = folders.length === 0 && file?.sources.length
    ? [...(file.folders ?? []).map((path) => ({ path })), ...file.sources]
    : [];
  return {
    ...options,
    folders: sources.length > 0
      ? [...new Set(sources.flatMap(({ url, path }) => url ? [] : path))]
      : folders.length > 0
      ? folders
      : file?.folders ?? [],
    sources,
    isCommand,
    given: { ...chosen, folders: folders.map(absolutePath) },
    tables: file?.tables ?? [],
    team: file?.team,
    lock: file?.lock,
    address: options.http === false
      ? undefined
      : parseAddress(options.http === true ? "" : String(options.http), refuse),
  };
}

type Refuse = (problem: string, option: keyof Options) => never;

function checkEmbeddings(
  { embeddings, embeddingsModel }: Options,
  refuse: Refuse,
): void {
  if ((embeddings === undefined) !== (embeddingsModel === undefined)) {
    refuse(
      "--embeddings and --embeddings-model go together.",
      embeddings === undefined ? "embeddingsModel" : "embeddings",
    );
  }
  if (embeddings && !isWebUrl(embeddings)) {
    refuse(
      `embeddings must be an http or https URL, not ${quote(embeddings)}.`,
      "embeddings",
    );
  }
}

/** A skill has several names and paths, so a negated glob would match every skill by one of them. */
function checkGlobs(options: Options, refuse: Refuse): void {
  for (const option of ["include", "exclude"] as const) {
    const glob = options[option]?.find((glob) => glob.startsWith("!"));
    if (glob === undefined) continue;
    refuse(
      `${option} has ${
        quote(glob)
      }, but a glob cannot start with "!". List the skills to serve in include, and those to leave out in exclude.`,
      option,
    );
  }
}

function parseAddress(text: string, refuse: Refuse): Address {
  const match = /^(\[[\da-f:.]+\]|[\w.-]+)?(?::(\d+))?$/i.exec(
    /^\d+$/.test(text) ? `:${text}` : text,
  );
  const [, host = "127.0.0.1", port = "3000"] = match ?? [];
  if (!match || Number(port) > 65535) {
    refuse(
      `http must be host:port, such as 127.0.0.1:3000, not ${quote(text)}.`,
      "http",
    );
  }
  return { host, port: Number(port) };
}

/** The hosts that the server itself listens on or asks, each as `host:port`. */
export function ownHosts({ address, embeddings, team }: Settings): string[] {
  const urls = [embeddings, team?.oidc?.issuer].flatMap((url) =>
    url ? [new URL(url)] : []
  );
  return [
    ...address ? [`${address.host}:${address.port}`] : [],
    ...urls.map(hostAndPortOf),
  ];
}

/** The files that hold the operator's decisions and record. No skill may write one. */
export function protectedFiles({ config, lock, callLog }: Settings): string[] {
  return [config, lock, callLog].filter((path) => path !== undefined).filter((
    path,
  ) => !isStandardStream(path));
}

export function isStandardStream(path: string): boolean {
  return path === "/dev/stdout" || path === "/dev/stderr";
}

/** The places of the server's own that may lie in a skill's folder. */
export function inventoryContextOf(settings: Settings): InventoryContext {
  return {
    operatorFiles: protectedFiles(settings).map(resolveLinks),
    workspace: settings.workspace && resolveLinks(settings.workspace),
  };
}

/** Whether what is served can change while the server runs. */
export function isReloading({ watch, config }: Settings): boolean {
  return watch || config !== undefined;
}
