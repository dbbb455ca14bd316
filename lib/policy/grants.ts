/** A grant is one thing that a table gives its skill, under the name of the flag by which `allow` and `revoke` know it. */

import { join } from "node:path";
import {
  type GrantTable,
  spellRecipient,
} from "../skills/permissions/grant_table.ts";
import type { Kind } from "../skills/permissions/scope.ts";
import type { SkillTable } from "../skills/skill.ts";
import { ownFolder } from "../util/paths.ts";
import { shellWord } from "../util/text.ts";
import type { Settings } from "./config/settings.ts";
import { type Need, needsOf } from "./permissions/needs.ts";

export const GRANT_KINDS = [
  "host",
  "private-host",
  "read",
  "write",
  "env",
  "run",
  "sys",
  "package",
  "project",
  "agent-code",
  "secret",
] as const;
export type GrantKind = typeof GRANT_KINDS[number];

export interface Grant {
  readonly kind: GrantKind;
  /** `*` is all of a kind, and a secret is `NAME:HOST`. `agent-code` has no value. */
  readonly value?: string;
}

export function grantFlag({ kind, value }: Grant): string {
  return value === undefined ? `--${kind}` : `--${kind}=${value}`;
}

export function grantsOfKind(
  kind: GrantKind,
  values: readonly string[] = [],
): Grant[] {
  return values.map((value) => ({ kind, value }));
}

/** The grants that would meet a need. */
export function grantsForNeed({ kind, scope }: Need): Grant[] {
  const flag: Record<Kind, GrantKind> = {
    net: "host",
    run: "run",
    read: "read",
    write: "write",
    env: "env",
    sys: "sys",
  };
  return grantsOfKind(flag[kind], scope === true ? ["*"] : scope);
}

/** All that a table grants, except its packages. */
export function grantsIn(table: GrantTable = {}): Grant[] {
  const { permissions, privateHosts, secrets = {}, project, agentCode } = table;
  const recipients = Object.entries(secrets).flatMap(([name, recipients]) =>
    recipients.map((recipient) => `${name}:${spellRecipient(recipient)}`)
  );
  return [
    ...needsOf(permissions).flatMap(grantsForNeed),
    ...grantsOfKind("env", Object.keys(table.env ?? {})),
    ...grantsOfKind("private-host", privateHosts),
    ...grantsOfKind("secret", recipients),
    ...grantsOfKind("project", project && [...new Set(["read", project])]),
    ...agentCode ? [{ kind: "agent-code" } as const] : [],
  ];
}

/** Why a run that started with a table may not go on under these settings, if it may not. */
export function revocation(
  held: SkillTable | undefined,
  { tables }: Pick<Settings, "tables">,
): string | undefined {
  if (!held || tables.includes(held)) return undefined;
  const kept = grantsIn(tables.find(({ name }) => name === held.name))
    .map(grantFlag);
  const lost = grantsIn(held).find((grant) =>
    !kept.includes(grantFlag(grant)) && !kept.includes(`--${grant.kind}=*`)
  );
  return lost && `its grant ${grantFlag(lost)} was revoked`;
}

/** The operator's file that is used when neither one nor a folder is given. */
export function defaultOperatorFile(): string | undefined {
  const folder = ownFolder("config");
  return folder && join(folder, "config.toml");
}

/** Where a command is shown. A remote client is not told where the server keeps its files. */
export interface Audience {
  readonly settings: Pick<Settings, "given">;
  readonly remote?: boolean;
}

/** A command that acts on what these settings serve, ready to paste in any folder. */
export function commandFor(
  { settings: { given }, remote }: Audience,
  command: string,
  ...words: string[]
): string {
  const { config } = given;
  const folders = given.folders.map((folder) => remote ? "DIR" : folder);
  const isImplied = folders.length === 0 && config === defaultOperatorFile();
  const option = `--config=${remote ? "FILE" : config}`;
  return [
    "effector-serve",
    command,
    ...folders,
    ...words,
    ...config && !isImplied ? [option] : [],
  ].map(shellWord).join(" ");
}

/** The command that gives a skill some grants, or with no skill gives all of them packages. A server with no operator's file first needs one. */
export function allowCommand(
  audience: Audience,
  skill: { readonly name: string } | undefined,
  grants: readonly Grant[],
): string {
  const { given } = audience.settings;
  const words = [
    ...skill ? [skill.name] : [],
    ...new Set(grants.map(grantFlag)),
  ];
  if (given.config) return commandFor(audience, "allow", ...words);
  const adds = given.folders.map((folder) =>
    `effector-serve add ${
      audience.remote ? "DIR" : shellWord(folder)
    } --editable`
  );
  const allow = ["effector-serve", "allow", ...words].map(shellWord);
  return `${
    [...adds, allow.join(" ")].join(" && ")
  } # then start the server with no folder`;
}
