/**
 * The values of secrets that `allow` was given. Each skill has a file in the state
 * folder, which only the user can read, and which no run sees.
 */

import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import {
  type Recipient,
  SHORTEST_SECRET,
} from "../skills/permissions/grant_table.ts";
import { identityOf, type Skill } from "../skills/skill.ts";
import { readVariable } from "../util/environment.ts";
import { own } from "../util/json.ts";
import { infoOf, ownFolder } from "../util/paths.ts";
import { UserError } from "../util/user_error.ts";
import type { Caller } from "./caller.ts";
import { replaceFiles } from "./replace_files.ts";
import fs from "node:fs";

/** By the variable's name, the value and the hosts that it was given for. */
export type StoredSecrets = Record<string, { value: string; hosts: string[] }>;

/** Another source's skill of the same name has another file. */
export function secretsFileOf({ location }: Skill): string | undefined {
  const state = ownFolder("state");
  const name = createHash("sha256").update(identityOf(location)).digest("hex");
  return state && join(state, "secrets", `${name}.json`);
}

export function storedSecrets(skill: Skill): StoredSecrets {
  const file = secretsFileOf(skill);
  return file && infoOf(file) ? JSON.parse(Deno.readTextFileSync(file)) : {};
}

/** Replaces all that is stored for a skill. */
export function storeSecrets(skill: Skill, secrets: StoredSecrets): void {
  const file = secretsFileOf(skill);
  if (Object.keys(secrets).length === 0) {
    if (file && infoOf(file)) Deno.removeSync(file);
    return;
  }
  if (!file) throw new UserError("Set HOME, so that a secret can be stored.");
  fs.mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  if (!infoOf(file)) Deno.writeTextFileSync(file, "{}", { mode: 0o600 });
  replaceFiles([[file, JSON.stringify(secrets)]]);
}

/** A secret's value, and where the skill may send it. A variable that is set wins over a stored value. */
export function secretOf(
  skill: Skill,
  name: string,
  { secrets = {} }: Caller,
): { value: string; recipients: readonly Recipient[] } | undefined {
  const recipients = skill.table?.secrets?.[name] ?? [];
  // A key that was read from a file often ends in a line break.
  const callers = own(secrets, name);
  const value = readVariable(callers ?? name)?.trim();
  // A caller with a key of their own never falls back to the shared one.
  if (callers) {
    return value && value.length >= SHORTEST_SECRET
      ? { value, recipients }
      : undefined;
  }
  if (value) return { value, recipients };
  const stored = own(storedSecrets(skill), name);
  const agreed = recipients.filter(({ host }) => stored?.hosts.includes(host));
  return agreed.length > 0
    ? { value: stored!.value, recipients: agreed }
    : undefined;
}
