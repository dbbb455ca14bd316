import { lockBeside } from "../../policy/config/operator_file.ts";
import { replaceFiles } from "../../policy/replace_files.ts";
import { stampOf } from "../../util/paths.ts";
import { UserError } from "../../util/user_error.ts";
import { type Lock, lockText, readLock } from "../lock/lock.ts";

/** The operator's file and its lock, as a command found them. */
export interface OperatorFiles {
  readonly config: string;
  readonly lockFile: string;
  readonly lock?: Lock;
  /**
   * Writes a new lock if it differs, and a new text for the operator's file.
   * Says whether anything was written.
   *
   * @throws {UserError} if someone else has written one of them meanwhile.
   */
  save(lock: Lock | undefined, text?: string): boolean;
}

export function openFiles(config: string): OperatorFiles {
  const lockFile = lockBeside(config);
  const stamps = (): string => [config, lockFile].map(stampOf).join();
  const before = stamps();
  const lock = readLock(lockFile);
  return {
    config,
    lockFile,
    lock,
    save(next, text) {
      const texts: [string, string][] = [];
      // The lock goes first: alone, its new entries serve nothing.
      if (next && (!lock || lockText(next) !== lockText(lock))) {
        texts.push([lockFile, lockText(next)]);
      }
      if (text !== undefined) texts.push([config, text]);
      if (texts.length > 0 && stamps() !== before) {
        throw new UserError(
          `${config} or its lock was changed meanwhile, so nothing was written. Run the command again.`,
        );
      }
      replaceFiles(texts);
      return texts.length > 0;
    },
  };
}
