import {
  withoutGrant,
  withoutPackage,
} from "../../policy/config/edit_grants.ts";
import { grantFlag } from "../../policy/grants.ts";
import { storedSecrets, storeSecrets } from "../../policy/stored_secrets.ts";
import type { Skill } from "../../skills/skill.ts";
import { printable } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import {
  grantsFrom,
  loadDraft,
  openEdit,
  withServedFolders,
} from "../give_grants.ts";
import { skillNamed } from "../open_core.ts";
import { print } from "../output/terminal.ts";

export async function run(given: Arguments): Promise<number> {
  const args = withServedFolders(given);
  const [name, ...more] = args.positionals;
  const grants = grantsFrom(args);
  const isForAll = name === undefined &&
    grants.every(({ kind }) => kind === "package");
  if (
    name === undefined && !isForAll || more.length > 0 || grants.length === 0
  ) {
    throw new UsageError(
      "revoke takes one skill, and the flags of what to take from it. `allow SKILL` shows what it has.",
    );
  }
  const { files, text, core } = await openEdit(args);
  const skill = isForAll ? undefined : skillNamed(core.library, name);

  let edited = text;
  for (const grant of grants) {
    const next = skill
      ? skill.table && withoutGrant(edited, skill.table, grant)
      : withoutPackage(edited, [], grant.value!);
    const alone = skill?.table ? withoutGrant(text, skill.table, grant) : next;
    if (next === undefined || alone === text) {
      throw new UserError(
        `${skill ? `The table of ${skill.name}` : "packages"} has no ${
          grantFlag(grant)
        }, so nothing was changed. What you allowed until the server stops ends when you restart it.`,
      );
    }
    edited = next;
  }

  const { library } = await loadDraft(args, edited);
  files.save(files.lock, edited);
  if (skill) keepGrantedSecrets(skillNamed(library, skill.name));
  print(
    printable(
      `Revoked ${grants.map(grantFlag).join(" ")}${
        skill ? ` from ${skill.name}` : ""
      }.`,
    ),
  );
  return 0;
}

function keepGrantedSecrets(skill: Skill): void {
  const kept = Object.entries(storedSecrets(skill)).flatMap(
    ([name, { value, hosts }]) => {
      const granted = hosts.filter((host) =>
        skill.table?.secrets?.[name]?.some((one) => one.host === host)
      );
      return granted.length > 0 ? [[name, { value, hosts: granted }]] : [];
    },
  );
  storeSecrets(skill, Object.fromEntries(kept));
}
