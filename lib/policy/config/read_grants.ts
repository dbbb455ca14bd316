import {
  parseDeclaration,
  type Permissions,
} from "../../skills/permissions/declaration.ts";
import {
  type GrantTable,
  parseRecipient,
  type Recipient,
} from "../../skills/permissions/grant_table.ts";
import { mergePermissions } from "../../skills/permissions/merge_permissions.ts";
import { scopeProblem } from "../../skills/permissions/scope.ts";
import { isOwnSecret } from "../../util/environment.ts";
import { isString, isStrings } from "../../util/json.ts";
import { quote } from "../../util/text.ts";
import type { TomlTable } from "./toml_table.ts";
import { choice, list, SWITCH, type ValueKind } from "./values.ts";

export const GRANT_KEYS = [
  "permissions",
  "private-hosts",
  "secrets",
  "env",
  "agent-code",
  "project",
];

const SET_BY_SANDBOX =
  /^(HOME|PATH|TMPDIR|PYTHON(PATH|USERBASE)|(CLAUDE_)?SKILL_DIR|CLAUDE_PLUGIN_ROOT|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

const HOSTS: ValueKind<readonly string[]> = {
  ...list("HOSTS"),
  expected: `a list of hosts, such as ["wiki.corp.example", "db.lan:5432"]`,
  accepts: (value): value is string[] =>
    isStrings(value) && !value.some((host) => scopeProblem("net", host)),
};

/**
 * Reads what a skill's table grants.
 *
 * @param resolve Makes a path in the file absolute.
 * @throws {UsageError} with the line.
 */
export function readGrants(
  table: TomlTable,
  resolve: (path: string) => string,
): GrantTable {
  const written = table.table("permissions");
  const permissions = written && readPermissions(written, resolve);
  const secrets = readVariables(table.table("secrets"), readRecipients);
  const env = readVariables(table.table("env"), readValue);
  const both = Object.keys(secrets ?? {}).find((name) =>
    Object.hasOwn(env ?? {}, name) || permissions?.envRead?.includes(name)
  );
  if (both !== undefined) {
    table.fail(
      `${both} is a secret, so it cannot also be in env or env-read. Keep one.`,
      "secrets",
    );
  }
  const privateHosts = table.optional("private-hosts", HOSTS);
  const recipients = Object.values(secrets ?? {}).flat();
  const hosts = [
    ...new Set([
      ...permissions?.networkHosts ?? [],
      ...privateHosts ?? [],
      ...recipients.map(({ host }) => host),
    ]),
  ];
  return {
    permissions: mergePermissions(
      permissions,
      hosts.length > 0 ? { network: true, networkHosts: hosts } : undefined,
    ),
    hosts,
    privateHosts,
    secrets,
    env,
    agentCode: table.optional("agent-code", SWITCH),
    project: table.optional("project", choice("read|write", "read", "write")),
  };
}

function readPermissions(
  table: TomlTable,
  resolve: (path: string) => string,
): Permissions {
  const { permissions, problems } = parseDeclaration(table.values);
  for (const { key, cause, fix } of problems) {
    table.fail(`${cause}. ${fix}`, key);
  }
  const { filesystem = [], filesystemPaths = ["."] } = permissions;
  const { readPaths, writePaths } = permissions;
  return {
    ...permissions,
    ...filesystem.length > 0 &&
      { filesystemPaths: filesystemPaths.map(resolve) },
    ...readPaths && { readPaths: readPaths.map(resolve) },
    ...writePaths && { writePaths: writePaths.map(resolve) },
  };
}

function readVariables<T>(
  table: TomlTable | undefined,
  read: (table: TomlTable, name: string) => T,
): Record<string, T> | undefined {
  const names = Object.keys(table?.values ?? {});
  if (!table || names.length === 0) return undefined;
  return Object.fromEntries(names.map((name) => {
    if (!/^[a-z_]\w*$/i.test(name)) {
      table.fail(
        `${quote(name)} is not a variable's name. Use letters, digits and _.`,
        name,
      );
    }
    if (SET_BY_SANDBOX.test(name)) {
      table.fail(`The sandbox sets ${name} itself. Remove it.`, name);
    }
    return [name, read(table, name)];
  }));
}

/** No message shows what was written, since it may be the key itself. */
function readRecipients(table: TomlTable, name: string): Recipient[] {
  if (isOwnSecret(name)) {
    table.fail(`${name} is the server's own, and no skill may use it.`, name);
  }
  const written = table.values[name];
  const recipients = list("HOSTS").accepts(written)
    ? written.map(parseRecipient)
    : [];
  if (recipients.length > 0 && recipients.every((each) => each !== undefined)) {
    return recipients;
  }
  table.fail(
    `${name} must list the hosts that may receive it, without paths or wildcards, such as ["api.example.com", "http://localhost:8080", "maps.example.com?key"]. A path must end in {} where the key goes, as in "chat.example.com/bot{}". Its value belongs in the server's environment.`,
    name,
  );
}

function readValue(table: TomlTable, name: string): string {
  const value = table.values[name];
  if (isString(value) && !value.includes("\0")) return value;
  table.fail(`${name} must be text in quotes, without NUL.`, name);
}
