import { createCore } from "../mcp/create_core.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { resolveSettings, type Settings } from "../policy/config/settings.ts";
import { defaultOperatorFile } from "../policy/grants.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { absolutePath, infoOf } from "../util/paths.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";
import { type Arguments, optionsFrom } from "./arguments.ts";
import { deniesByDefault, policyFrom, revokeUnused } from "./policy.ts";

export interface OpenOptions {
  /** Default: the command's arguments, or else those of the operator's file. */
  readonly folders?: readonly string[];
  /** The command serves or calls skills. Any other only looks at them. */
  readonly runsSkills?: boolean;
  readonly ignoreLock?: boolean;
}

/** Loads folders under the settings and the policy that the flags and the operator's file give. */
export async function openCore(
  args: Arguments,
  { folders = args.positionals, ...rest }: OpenOptions = {},
): Promise<Core> {
  const given = await settingsFrom(args, folders);
  // A server goes on without skills, since it follows the file to which they are added.
  if (given.folders.length + given.sources.length === 0 && !rest.runsSkills) {
    throw new UsageError(
      `No folder given. Name one, add folders = ["..."] to ${given.config}, or run \`effector-serve add\`.`,
    );
  }
  return await coreFor(given, rest);
}

/** @throws {UsageError} if none is given, and the default one has no place. */
export function operatorFileOf(args: Arguments): string {
  const file = args.value("config") ?? defaultOperatorFile();
  if (file) return absolutePath(file);
  throw new UsageError("Give --config=FILE, or set HOME or XDG_CONFIG_HOME.");
}

export function hasOperatorFile(args: Arguments): boolean {
  const usual = defaultOperatorFile();
  return args.has("config") || Boolean(usual && infoOf(usual));
}

/**
 * @param draft Is read in place of the text of the operator's file.
 * @throws {UsageError} if there is neither a folder nor an operator's file.
 */
export function settingsFrom(
  args: Arguments,
  given: readonly string[],
  draft?: string,
): Promise<Settings> {
  const folders = args.folders ?? given;
  if (folders.length === 0 && draft === undefined && !hasOperatorFile(args)) {
    throw new UsageError(
      "No folder given. Name one, give --config=FILE, or add skills with `effector-serve add OWNER/REPO`.",
    );
  }
  const config = folders.length === 0 ? defaultOperatorFile() : undefined;
  return resolveSettings(folders, { config, ...optionsFrom(args) }, {
    isCommand: true,
    draft,
  });
}

export async function coreFor(
  given: Settings,
  { runsSkills, ignoreLock }: OpenOptions,
): Promise<Core> {
  const policy = policyFrom(given);
  const execute = typeof policy.run !== "object"
    ? policy.run ?? true
    : policy.run.some((command) => ["deno", given.deno].includes(command));
  const settings = { ...given, execute };
  // With an operator's file, a table may come to need any kind.
  const revoked = runsSkills && deniesByDefault(settings) && !settings.config
    ? revokeUnused(policy, settings)
    : [];
  return await createCore(settings, {
    policy,
    revoked,
    ignoreLock,
    onlyLooks: !runsSkills,
  });
}

/** After the first folder, a bare word names a skill, or else another folder. */
export async function openNamed(
  args: Arguments,
): Promise<{ core: Core; named: Skill[] }> {
  const exists = (path: string): boolean => infoOf(path) !== undefined;
  const words = args.positionals.filter((word, index) =>
    /^[\w-]+$/.test(word) &&
    (index > 0 || hasOperatorFile(args) && !exists(word))
  );
  const openWithout = (names: readonly string[]): Promise<Core> =>
    openCore(args, {
      folders: args.positionals.filter((word, index) =>
        !names.includes(word) || index === 0 && exists(word)
      ),
      ignoreLock: true,
    });
  let core = await openWithout(words);
  const names = words.filter((word) =>
    core.library.findSkill(word) || !exists(word)
  );
  if (names.length < words.length) core = await openWithout(names);
  const named = names.map((name) => {
    const skill = core.library.findSkill(name);
    if (skill) return skill;
    const hint = didYouMean(name, core.library.skills.map((one) => one.name));
    throw new UsageError(`There is no skill or folder ${quote(name)}.${hint}`);
  });
  return { core, named: [...new Set(named)] };
}

/** @throws {UsageError} with the nearest name, if there is no such skill. */
export function skillNamed(library: Library, name: string): Skill {
  const skill = library.findSkill(name);
  if (skill) return skill;
  const hint = didYouMean(name, library.skills.map((skill) => skill.name));
  throw new UsageError(`There is no skill ${quote(name)}.${hint}`);
}
