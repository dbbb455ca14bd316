import type { AskedItem, Decide } from "../../audit/grants.ts";
import { NEW_FILE, withFolders } from "../../install/sources/addition_text.ts";
import { fetchSource } from "../../install/sources/fetch_source.ts";
import { openFiles } from "../../install/sources/open_files.ts";
import {
  type Candidate,
  planAddition,
} from "../../install/sources/plan_addition.ts";
import { readAddress } from "../../install/sources/read_address.ts";
import { addToList } from "../../policy/config/edit_file.ts";
import { AUTO_PROJECT } from "../../policy/config/options.ts";
import { isDenoSkill } from "../../run/typescript/confinement.ts";
import type { Skill } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { infoOf } from "../../util/paths.ts";
import { count } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { agreeTo, ask, canAsk, takesFindings } from "../ask.ts";
import { planInstall, printMissing } from "../finish_set_up.ts";
import { installerFor } from "../installer_for.ts";
import { operatorFileOf, settingsFrom } from "../open_core.ts";
import {
  additionLines,
  connectLines,
  folderLines,
  itemQuestion,
} from "../output/addition.ts";
import { logErrors } from "../output/log_errors.ts";
import { placeOf, print } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length !== 1) {
    throw new UsageError(
      "add takes one source: owner/repo, a URL or a folder. Choose skills with --skill=NAME,NAME.",
    );
  }
  const names = args.uses("skill").join().split(/[\s,]+/).filter(Boolean);
  if (args.has("skill") && names.length === 0) {
    throw new UsageError("--skill needs a name.");
  }
  const files = openFiles(operatorFileOf(args));
  const isNew = !infoOf(files.config);
  const settingsFor = (draft?: string) => settingsFrom(args, [], draft);
  const known = await settingsFor(isNew ? NEW_FILE : undefined);
  const stored = isNew ? NEW_FILE : Deno.readTextFileSync(files.config);
  const { workspace, project = isNew ? [AUTO_PROJECT] : [] } = known.given;
  const text = withFolders(stored, { workspace, project }, files.config);
  const address = await readAddress(args.positionals[0], args.value("ref"));
  if (address.withLogin) {
    log(
      "The login in the URL is not stored. For sync, give it to git's credential helper.",
    );
  }

  using undo = new DisposableStack();
  const source = await fetchSource(
    address,
    known.sources,
    files.lock?.sources ?? [],
    undo,
  );
  const plan = await planAddition({ source, names, files, text, settingsFor });
  logErrors(plan.errors);
  additionLines(source, plan).forEach(print);
  if (text !== stored) folderLines({ workspace, project }).forEach(print);

  const taken: Candidate[] = [];
  for (const one of plan.candidates) {
    if (await takesFindings(one.skill.name, one.audit, args)) taken.push(one);
  }
  const items: [Skill, key: string, AskedItem][] = [];
  let draft = await plan.draft(taken, (skill) => (key, item) => {
    items.push([skill, key, item]);
    return { ...item, doubt: item.doubt ?? "not granted" };
  });
  await using installer = await installerFor(draft.settings);
  let hasFailed = false;
  if (draft.skills.length === 0 || (taken.length === 0 && text === stored)) {
    print("There is nothing to add.");
  } else {
    const install = await planInstall(installer, draft, names.length > 0);
    const place = placeOf({ file: files.config });
    await agreeTo(`Add ${count(taken.length, "skill")} to ${place}?`, args);
    if (canAsk(args) && items.length > 0) {
      draft = await plan.draft(taken, await answersTo(items));
    }
    const installed = await install(draft.lock);
    const saved = isNew && draft.skills.some(isDenoSkill)
      ? addToList(draft.text, ["allow-run"], "deno")
      : draft.text;
    files.save(installed.lock, saved === stored ? undefined : saved);
    undo.move();
    hasFailed = installed.hasFailed;
    print(
      `\nAdded ${count(taken.length, "skill")} to ${place}, pinned in ${
        placeOf({ file: files.lockFile })
      }.`,
    );
  }
  if (draft.skills.length === 0) return Number(plan.unserved.length === 0);
  if (taken.length === 0) undo.move();
  await printMissing(installer, args, draft.skills);
  connectLines(args.has("config") ? files.config : undefined).forEach(print);
  return Number(
    hasFailed || names.length > 0 && taken.length < plan.candidates.length,
  );
}

async function answersTo(
  items: readonly [Skill, key: string, AskedItem][],
): Promise<(skill: Skill) => Decide> {
  const idOf = ({ name }: Skill, key: string, { value }: AskedItem): string =>
    `${name} ${key} ${value}`;
  const granted = new Set<string>();
  for (const item of items) {
    if (await ask(itemQuestion(...item))) granted.add(idOf(...item));
  }
  return (skill) => (key, item) => ({
    ...item,
    doubt: granted.has(idOf(skill, key, item))
      ? undefined
      : item.doubt ?? "not granted",
  });
}
