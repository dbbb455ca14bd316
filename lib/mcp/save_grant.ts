/** Puts a grant that the user gave in a client into the operator's file, or over it. */

import type { Lock } from "../install/lock/lock.ts";
import { withPins } from "../install/packages/prepare_packages.ts";
import { openFiles } from "../install/sources/open_files.ts";
import { withGrants } from "../policy/config/edit_grants.ts";
import { NO_FILE } from "../policy/config/follow_settings.ts";
import { readOperatorFile } from "../policy/config/operator_file.ts";
import type { Settings } from "../policy/config/settings.ts";
import { readOperatorText } from "../policy/config/toml_table.ts";
import type { Grant } from "../policy/grants.ts";
import type { Skill } from "../skills/skill.ts";
import { UserError } from "../util/user_error.ts";

export function editFor(
  { config = NO_FILE, tables }: Settings,
  skill: Skill,
  grant: Grant,
): (text: string) => string {
  return (text) => withGrants(text, { config, tables }, skill, [grant]);
}

/** @throws {UserError} if there is no operator's file, or it cannot be written. */
export function saveEdit(
  { config }: Settings,
  edit: (text: string) => string,
): void {
  if (!config) {
    throw new UserError(
      "this server has no operator's file, so it can only be allowed until the server stops.",
    );
  }
  const files = openFiles(config);
  const text = edit(readOperatorText(config));
  readOperatorFile(config, text);
  files.save(undefined, text);
}

export function savePins({ config }: Settings, pins: Lock["resolved"]): void {
  const files = openFiles(config!);
  files.save(files.lock && withPins(files.lock, pins));
}
