import { addToList } from "../../policy/config/edit_file.ts";
import { splitSecret } from "../../policy/config/edit_grants.ts";
import {
  type Grant,
  grantFlag,
  type GrantKind,
  grantsIn,
  grantsOfKind,
} from "../../policy/grants.ts";
import { parseRecipient } from "../../skills/permissions/grant_table.ts";
import { scopeProblem } from "../../skills/permissions/scope.ts";
import type { Skill } from "../../skills/skill.ts";
import { packageName } from "../../util/requirement.ts";
import { printable } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { applyPlan } from "../apply_plan.ts";
import type { Arguments } from "../arguments.ts";
import { canAsk } from "../ask.ts";
import {
  askForGrants,
  type Edit,
  giveGrants,
  grantsFrom,
  openEdit,
  withServedFolders,
} from "../give_grants.ts";
import { settingsFrom, skillNamed } from "../open_core.ts";
import { print } from "../output/terminal.ts";
import { printMissing } from "../readiness.ts";

export async function run(given: Arguments): Promise<number> {
  const args = withServedFolders(given);
  const [name, ...more] = args.positionals;
  const grants = grantsFrom(args);
  grants.forEach(checkGrant);
  const isForAll = name === undefined && grants.length > 0 &&
    grants.every(({ kind }) => kind === "package");
  if (name === undefined && !isForAll || more.length > 0) {
    throw new UsageError(
      "allow takes one skill. Only --package goes without one, for all skills and the agent's code.",
    );
  }
  const edit = await openEdit(args);
  if (isForAll) return await givePackagesToAll(args, edit, grants);

  const skill = skillNamed(edit.core.library, name);
  if (grants.length > 0) {
    await giveGrants(args, edit, skill, grants);
    return 0;
  }
  const has = grantsAsGiven(skill);
  print(
    printable(
      `${skill.name} has ${has.map(grantFlag).join(" ") || "no grant"}.`,
    ),
  );
  if (canAsk(args)) await askForGrants(args, [skill.name]);
  await printMissing(args, [skill]);
  return 0;
}

/** A table's grants as `allow` takes them: with their values, and without the hosts that others imply. */
function grantsAsGiven({ table }: Skill): Grant[] {
  const { env = {}, secrets = {}, privateHosts = [], packages } = table ?? {};
  const implied = [
    ...privateHosts,
    ...Object.values(secrets).flat().map(({ host }) => host),
  ];
  const grants = grantsIn(table).flatMap((grant) => {
    const { kind, value = "" } = grant;
    if (kind === "host" && implied.includes(value)) return [];
    return kind === "env" && Object.hasOwn(env, value)
      ? { kind, value: `${value}=${env[value]}` }
      : grant;
  });
  return [...grants, ...grantsOfKind("package", packages)];
}

function checkGrant({ kind, value = "" }: Grant): void {
  const problem = problemWith(kind, value);
  // What was typed for a secret may be the key itself.
  if (problem) {
    throw new UsageError(
      `--${kind}${kind === "secret" ? "" : `=${value}`} ${problem}.`,
    );
  }
}

function problemWith(kind: GrantKind, value: string): string | undefined {
  switch (kind) {
    case "host":
    case "private-host":
      return kind === "host" && value === "*"
        ? undefined
        : scopeProblem("net", value);
    case "package":
      return packageName(value)
        ? undefined
        : `is not a name with versions, such as "geopy>=2" or "npm:three"`;
    case "project":
      return ["read", "write"].includes(value)
        ? undefined
        : "must be read or write";
    case "secret": {
      const [name, host] = splitSecret(value);
      return /^[a-z_]\w*$/i.test(name) && parseRecipient(host)
        ? undefined
        : "takes a variable's name and a host, as in API_KEY:api.example.com. The value is asked for";
    }
  }
}

async function givePackagesToAll(
  args: Arguments,
  { files, text }: Edit,
  grants: readonly Grant[],
): Promise<number> {
  const edited = grants.reduce(
    (text, { value }) => addToList(text, ["packages"], value),
    text,
  );
  const hasFailed = await applyPlan({
    settings: await settingsFrom(args, [], edited),
    lock: files.lock,
    skills: [],
    save: (lock, hasFailed) => void (hasFailed || files.save(lock, edited)),
  }, args);
  print(
    hasFailed ? "Nothing was granted." : printable(
      `Every script now has ${grants.map(({ value }) => value).join(", ")}.`,
    ),
  );
  return Number(hasFailed);
}
