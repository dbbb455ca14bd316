/** Keeps a running server's settings up to date with the operator's file. */

import { followFile } from "../../util/follow_file.ts";
import { log } from "../../util/log.ts";
import { messageOf } from "../../util/text.ts";
import { revocation } from "../grants.ts";
import { readOperatorFile } from "./operator_file.ts";
import { OPTIONS, type Options } from "./options.ts";
import { type Settings, settingsOver } from "./settings.ts";
import type { Team } from "./team.ts";
import { readOperatorText } from "./toml_table.ts";

/** Any other option takes effect only at a start. */
const LIVE_OPTIONS: readonly (keyof Options)[] = [
  "include",
  "exclude",
  "project",
  "packages",
  "commonPackages",
];

/** A server with no operator's file has an empty one of this name, for what is granted while it runs. */
export const NO_FILE = "/grants of this server";

const NOBODY: Team = { callers: [], groups: new Map() };

export interface FollowedSettings {
  /** The same object until the file changes. While the file is wrong, it is the last good one. */
  now(): Settings;
  /**
   * Lays an edit of a skill's table over the file's text, until the server stops or that table loses a grant.
   *
   * @throws {UserError} if the file cannot be used now.
   */
  overlay(table: string, edit: (text: string) => string): void;
}

export function followSettings(first: Settings): FollowedSettings {
  const { config, given } = first;
  const { folders, ...flags } = given;
  let edits: { table: string; edit(text: string): string }[] = [];
  let savedTables = first.tables;
  let last = first;
  let lastOptions: Options | undefined;

  function read(): Settings {
    const saved = config ? readOperatorText(config) : "";
    let file = readOperatorFile(config ?? NO_FILE, saved);
    edits = edits.filter(({ table }) =>
      !revocation(savedTables.find(({ name }) => name === table), file)
    );
    savedTables = file.tables;
    if (edits.length > 0) {
      const text = edits.reduce((text, { edit }) => edit(text), saved);
      file = readOperatorFile(config ?? NO_FILE, text);
    }
    const fresh = settingsOver(file, folders, flags);
    for (const { name, flag } of OPTIONS) {
      const isChanged = lastOptions && !(name in flags) &&
        String(file.options[name]) !== String(lastOptions[name]);
      if (isChanged && !LIVE_OPTIONS.includes(name)) {
        log(`${flag} has changed in ${config}. Restart the server to use it.`);
      }
    }
    lastOptions = file.options;
    return last = {
      ...first,
      ...Object.fromEntries(LIVE_OPTIONS.map((name) => [name, fresh[name]])),
      folders: fresh.folders,
      sources: fresh.sources,
      tables: fresh.tables,
      // A file that has lost its callers must not open the server to all.
      team: fresh.team ?? (last.team && NOBODY),
    };
  }

  function follow(): () => Settings {
    if (!config) {
      const settings = read();
      return () => settings;
    }
    return followFile(config, read, (error) => {
      log(
        `error: ${messageOf(error)} The settings as last read stay in force.`,
      );
      return last;
    });
  }

  let current = follow();
  return {
    now: () => current(),
    overlay(table, edit) {
      const before = edits;
      edits = [...edits, { table, edit }];
      try {
        current = follow();
      } catch (error) {
        edits = before;
        throw error;
      }
    },
  };
}
