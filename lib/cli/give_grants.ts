/** Gives a skill grants: it edits the operator's file, stores secrets and installs packages. */

import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { looksLikeKey } from "../audit/key_uses.ts";
import type { Lock } from "../install/lock/lock.ts";
import {
  openFiles,
  type OperatorFiles,
} from "../install/sources/open_files.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { type Caller, OPERATOR } from "../policy/caller.ts";
import { splitSecret, withGrants } from "../policy/config/edit_grants.ts";
import { readOperatorText } from "../policy/config/toml_table.ts";
import {
  type Grant,
  GRANT_KINDS,
  grantFlag,
  grantsOfKind,
} from "../policy/grants.ts";
import {
  type StoredSecrets,
  storedSecrets,
  storeSecrets,
} from "../policy/stored_secrets.ts";
import { adoptHome, homesFolder } from "../run/launcher/folders.ts";
import { HOME_KINDS } from "../run/launcher/messages.ts";
import { homesOf } from "../run/script/choose_sandbox.ts";
import {
  parseRecipient,
  SHORTEST_SECRET,
} from "../skills/permissions/grant_table.ts";
import type { Skill } from "../skills/skill.ts";
import { readVariable } from "../util/environment.ts";
import { own } from "../util/json.ts";
import { expandHome, infoOf } from "../util/paths.ts";
import { printable } from "../util/text.ts";
import { UserError } from "../util/user_error.ts";
import { applyPlan } from "./apply_plan.ts";
import type { Arguments } from "./arguments.ts";
import { ask, askForText } from "./ask.ts";
import {
  coreFor,
  operatorFileOf,
  settingsFrom,
  skillNamed,
} from "./open_core.ts";
import { print } from "./output/terminal.ts";
import { readinessOf } from "./readiness.ts";

/** The operator's file, open for one edit. */
export interface Edit {
  readonly files: OperatorFiles;
  readonly text: string;
  readonly core: Core;
}

/** A server that was given folders beside its operator's file names them before the skill. */
export function withServedFolders(args: Arguments): Arguments {
  const { folders = [], positionals = [] } = Object.groupBy(
    args.positionals,
    (word) => /[/\\]/.test(word) ? "folders" : "positionals",
  );
  return { ...args, folders, positionals };
}

export async function openEdit(args: Arguments): Promise<Edit> {
  const config = operatorFileOf(args);
  if (!infoOf(config)) {
    throw new UserError(
      `There is no ${config} yet. Start with: effector-serve add SOURCE`,
    );
  }
  const files = openFiles(config);
  const core = await coreFor(await settingsFrom(args, []), {});
  return { files, text: readOperatorText(config), core };
}

/** The library that another text of the operator's file would serve. */
export async function loadDraft(args: Arguments, text: string): Promise<Core> {
  return await coreFor(await settingsFrom(args, [], text), {
    ignoreLock: true,
  });
}

/** Nothing is written unless all of it can be. */
export async function giveGrants(
  args: Arguments,
  { files, text, core }: Edit,
  skill: Skill,
  grants: readonly Grant[],
): Promise<void> {
  const edited = withGrants(
    text,
    { config: files.config, tables: core.settings.tables },
    skill,
    grants,
  );
  const { settings, library } = await loadDraft(args, edited);
  const secrets = await readSecrets(skill, grants);

  function save(lock: Lock | undefined, hasFailed: boolean): void {
    if (hasFailed) {
      throw new UserError(
        "Nothing was granted, since a package could not be installed.",
      );
    }
    // An older home folder must go to the side that the skill is on before this grant.
    homesOf(skill, [OPERATOR, ...settings.team?.callers ?? []]).forEach(
      adoptHome,
    );
    storeSecrets(skill, secrets);
    files.save(lock, edited === text ? undefined : edited);
  }
  if (grants.some(({ kind }) => kind === "package")) {
    const skills = [skillNamed(library, skill.name)];
    await applyPlan({
      settings,
      lock: files.lock,
      skills,
      areNamed: true,
      save,
    }, args);
  } else save(files.lock, false);
  print(printable(`${skill.name} now has ${grants.map(grantFlag).join(" ")}.`));
}

/** All that is to be stored for the skill. A variable that is set needs no stored value. */
async function readSecrets(
  skill: Skill,
  grants: readonly Grant[],
): Promise<StoredSecrets> {
  const secrets = storedSecrets(skill);
  const named = grants.filter(({ kind }) => kind === "secret").map((
    { value },
  ) => splitSecret(value!));
  for (const [name, pairs] of Map.groupBy(named, ([name]) => name)) {
    if (readVariable(name)?.trim()) {
      print(
        `${name} is set here, so no value is stored. A variable that the server has wins over a stored value.`,
      );
      continue;
    }
    const value = Deno.stdin.isTerminal()
      ? askForText(`The value of ${name}, which is not shown:`, {
        isSecret: true,
      })
      : (await readAll(Deno.stdin.readable)).trim();
    if (value.length < SHORTEST_SECRET || /\p{Cc}/u.test(value)) {
      throw new UserError(
        `${name} needs one line of at least ${SHORTEST_SECRET} characters, typed or on stdin. Nothing was granted.`,
      );
    }
    const hosts = pairs.map(([, recipient]) => parseRecipient(recipient)!.host);
    // A new value of a key goes where the old one did.
    secrets[name] = {
      value,
      hosts: [...new Set([...own(secrets, name)?.hosts ?? [], ...hosts])],
    };
  }
  return secrets;
}

/** Asks about each thing that the skills lack and a grant would mend. An answer may bring a further question. */
export async function askForGrants(
  args: Arguments,
  names: readonly string[],
): Promise<void> {
  const asked = new Set<string>();
  for (let open = names; open.length > 0;) {
    const { core } = await openEdit(args);
    const skills = open.flatMap((name) => core.library.findSkill(name) ?? []);
    const granted = new Set<string>();

    for (const { name, missing } of await readinessOf(core, skills)) {
      for (const { what, offer } of missing) {
        const flags = offer?.grants.map(grantFlag).join(" ");
        if (!offer || asked.has(`${name} ${flags}`)) continue;
        asked.add(`${name} ${flags}`);
        if (!ask(`${name}: ${what}. Allow ${flags}?`)) continue;
        const grants = offer.grants.flatMap(withValue);
        if (grants.length === 0) continue;
        const edit = await openEdit(args);
        await giveGrants(
          args,
          edit,
          skillNamed(edit.core.library, name),
          grants,
        );
        granted.add(name);
      }
    }
    open = [...granted];
  }
}

/** A setting such as a URL can go in the operator's file, where the server needs no restart to find it. */
function withValue(grant: Grant): Grant[] {
  const { kind, value: name = "" } = grant;
  if (kind !== "env" || name === "*" || looksLikeKey(name)) return [grant];
  const isSet = readVariable(name) !== undefined;
  const value = askForText(
    `A value for ${name}, or Enter to ${
      isSet ? "use your variable" : "leave it out"
    }:`,
  );
  if (value) return [{ kind, value: `${name}=${value}` }];
  return isSet ? [grant] : [];
}

/** The grants that the flags of `allow` or `revoke` name. */
export function grantsFrom(args: Arguments): Grant[] {
  return GRANT_KINDS.flatMap((kind): Grant[] =>
    args.uses(kind).flatMap((value) => {
      if (value === undefined) return { kind };
      if (kind === "read" || kind === "write") {
        return { kind, value: expandHome(value) };
      }
      // Requirements and values hold commas of their own.
      const isOne = kind === "package" || kind === "secret" ||
        value.includes("=");
      return grantsOfKind(kind, isOne ? [value] : value.split(","));
    })
  );
}

/** What lies in the state folder for a skill's homes, of every kind. */
export function homeFoldersOf(
  skill: Skill,
  callers: readonly Pick<Caller, "name">[],
): string[] {
  const endings = ["", ...HOME_KINDS.map((kind) => `-${kind}`)];
  return homesOf(skill, callers).flatMap(({ owner }) =>
    endings.map((ending) => join(homesFolder(), owner + ending))
  ).filter(infoOf);
}
