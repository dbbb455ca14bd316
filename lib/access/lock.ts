/** Reads `effector.lock`, and blocks the skills that differ from it. */

import { protectedFiles, type Settings } from "../config/settings.ts";
import { parseDeclaration } from "../permissions/declaration.ts";
import { diskReason } from "../skills/diagnostic.ts";
import { parseToml } from "../skills/format/toml.ts";
import { FileError } from "../skills/files/files.ts";
import { sharedFiles } from "../skills/files/shared_file.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { followFile } from "../util/follow_file.ts";
import { asObject, isObject, isString, type JsonObject } from "../util/json.ts";
import { log } from "../util/log.ts";
import { resolveLinks } from "../util/paths.ts";
import { messageOf, quote, shellWord } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";
import type { Check } from "./access.ts";
import { checksumOf } from "./checksum.ts";

export const LOCK_VERSION = 1;

/** One `[[package]]`. `declared` is the skill's own permissions table. */
export interface LockedSkill extends JsonObject {
  readonly name: string;
  readonly checksum: string;
}

export type Lock = ReadonlyMap<string, LockedSkill>;

/**
 * Gives `undefined` only if there is no such file.
 *
 * @throws {UsageError} if the lock is damaged, or is from a later version.
 */
export function readLock(file: string): Lock | undefined {
  function refuse(cause: string, line?: number): never {
    throw new UsageError(
      `${file}${line ? `:${line}` : ""}: The lock cannot be used: ${cause}. ` +
        "Restore it, or delete it and run `effector-serve lock` again.",
    );
  }
  let text: string;
  try {
    // A link that leads nowhere is a lock that went missing, not the lack of one.
    Deno.lstatSync(file);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
  }
  try {
    text = new TextDecoder().decode(Deno.readFileSync(file));
  } catch (error) {
    refuse(diskReason(error));
  }
  const parsed = parseToml(text);
  if ("problem" in parsed) refuse(parsed.problem, parsed.line);
  const { version, package: packages = [] } = parsed.value;
  if (typeof version === "number" && version > LOCK_VERSION) {
    throw new UsageError(
      `${file}: The lock has version ${version}, and this effector-serve reads version ${LOCK_VERSION}. Upgrade effector-serve.`,
    );
  }
  if (version !== LOCK_VERSION) refuse(`it lacks version = ${LOCK_VERSION}`);
  if (!Array.isArray(packages) || !packages.every(isLockedSkill)) {
    refuse("a [[package]] lacks its name or its checksum");
  }
  const lock = new Map(packages.map((entry) => [entry.name, entry]));
  if (lock.size < packages.length) refuse("it names one skill twice");
  return lock;
}

function isLockedSkill(entry: unknown): entry is LockedSkill {
  return isObject(entry) && isString(entry.name) && isString(entry.checksum) &&
    /^sha256:[\da-f]{64}$/.test(entry.checksum);
}

/** A skill's checksum, as the lock holds it. */
export function lockChecksum(
  library: Library,
  skill: Skill,
  settings: Settings,
): string {
  return checksumOf(
    skill.location,
    sharedFiles(library, skill),
    protectedFiles(settings).map(resolveLinks),
  );
}

/**
 * Follows the lock, so that `lock --update` needs no restart. A lock that is
 * damaged or deleted while the server runs stays in force as it was.
 *
 * @throws {UsageError} if the lock cannot be used now.
 */
export function lockCheck(settings: Settings, file: string): Check {
  let wasThere = false;
  const current = followFile(file, () => {
    const lock = readLock(file);
    if (wasThere && !lock) throw new Error(`${file} was deleted.`);
    wasThere ||= lock !== undefined;
    return lock;
  }, (error, last): Lock => {
    log(`error: ${messageOf(error)} The lock as last read stays in force.`);
    return last ?? new Map();
  });

  function difference(
    library: Library,
    skill: Skill,
    locked?: LockedSkill,
  ): string | undefined {
    if (!locked) return "is new, and is not in the lock";
    try {
      // The checksum is read through the served path, but code runs from the real one.
      const { folder, realFolder } = skill.location;
      if (folder !== realFolder && resolveLinks(folder) !== realFolder) {
        return "has moved since it was loaded, so it needs a reload or a restart";
      }
      // The files may have been put back since a changed manifest was loaded.
      const { permissions } = parseDeclaration(asObject(locked.declared));
      return lockChecksum(library, skill, settings) === locked.checksum &&
          canonical(permissions) === canonical(skill.declared)
        ? undefined
        : "has changed since the lock was written";
    } catch (error) {
      const cause = error instanceof FileError
        ? "its SKILL.md cannot be read"
        : diskReason(error);
      return `cannot be compared with the lock: ${cause}`;
    }
  }

  return (skill, { files }) => {
    const lock = current();
    const cause = lock &&
      difference(files.library, skill, lock.get(skill.name));
    if (!cause) return [];
    const accept = shellWord(`--update=${skill.name}`);
    return [{
      permission: "lock",
      reason: `Skill ${quote(skill.name)} ${cause}. The operator can ` +
        `review it with \`effector-serve lock --check\`, and accept it with \`lock ${accept}\`.`,
    }];
  };
}

function canonical(permissions: object = {}): string {
  return JSON.stringify(permissions, Object.keys(permissions).sort());
}
