import { resolve } from "node:path";
import type { Lock } from "../../install/lock/lock.ts";
import { listKey } from "../../install/packages/package_list.ts";
import {
  allLists,
  sharedPackages,
} from "../../install/packages/packages_of.ts";
import { labelOf } from "../../install/sources/addition_text.ts";
import { withNewNames } from "../../install/sources/plan_sync.ts";
import { isCalled } from "../../install/sources/read_address.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import { OPERATOR } from "../../policy/caller.ts";
import {
  addToList,
  removeKey,
  setKey,
  takeFromList,
  valueAt,
} from "../../policy/config/edit_file.ts";
import { portablePath } from "../../policy/config/edit_grants.ts";
import {
  pathFromFile,
  readOperatorFile,
} from "../../policy/config/operator_file.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import { commandFor } from "../../policy/grants.ts";
import { storeSecrets } from "../../policy/stored_secrets.ts";
import { isChosen } from "../../skills/load/choose.ts";
import { plainName } from "../../skills/names.ts";
import {
  identityOf,
  type Library,
  type Skill,
  skillPath,
} from "../../skills/skill.ts";
import { textsIn } from "../../util/json.ts";
import { absolutePath, relativeName, removeTree } from "../../util/paths.ts";
import { printable, truncate } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { ask, canAsk } from "../ask.ts";
import { homeFoldersOf, loadDraft, openEdit } from "../give_grants.ts";
import { settingsFrom, skillNamed } from "../open_core.ts";
import { print } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length === 0) {
    throw new UsageError("remove takes a skill, or a source as it was added.");
  }
  for (const name of args.positionals) await remove(args, name);
  print(
    "To free its checkouts and packages, run: " +
      commandFor({ settings: await settingsFrom(args, []) }, "clean"),
  );
  return 0;
}

async function remove(args: Arguments, name: string): Promise<void> {
  const { files, text, core: { settings, library } } = await openEdit(args);
  const entries = readOperatorFile(files.config).sources;
  const isNamed = ({ url, path }: SourceEntry): boolean =>
    url ? isCalled(url, name) : path === absolutePath(name);
  const isSource = !library.skills.some((skill) => skill.name === name) &&
    (entries.some(isNamed) || settings.folders.includes(absolutePath(name)));
  const asked = isSource ? undefined : skillNamed(library, name);

  let edited = text;
  // The last goes first, so that the indexes of the others hold.
  for (const [index, entry] of [...entries.entries()].reverse()) {
    if (asked) edited = withoutSkill(edited, index, entry, asked, library);
    else if (isNamed(entry)) edited = removeKey(edited, ["sources", index]);
  }
  for (const folder of textsIn(valueAt(text, ["folders"]))) {
    const path = pathFromFile(files.config, folder);
    if (path === (asked ? skillPath(asked.location) : absolutePath(name))) {
      edited = takeFromList(edited, ["folders"], folder);
    } else if (path === asked?.location.root) {
      edited = addToList(
        edited,
        ["exclude"],
        portablePath(skillPath(asked.location), files.config).replace(
          /^(?![.~])/,
          "./",
        ),
      );
    }
  }

  const staying = new Set(
    (await loadDraft(args, edited)).library.skills.map(({ location }) =>
      identityOf(location)
    ),
  );
  const gone = library.skills.filter(({ location }) =>
    !staying.has(identityOf(location))
  );
  for (const { table } of gone) {
    if (table) edited = removeKey(edited, ["skills", table.name]);
  }
  const after = await loadDraft(args, edited);
  files.save(files.lock && withoutSkills(files.lock, gone, after), edited);
  for (const skill of gone) storeSecrets(skill, {});
  print(
    `Removed ${
      truncate(gone.map(({ name }) => name).join(", "), 500) || printable(name)
    }.`,
  );

  const homes = gone.flatMap((skill) =>
    homeFoldersOf(skill, [OPERATOR, ...settings.team?.callers ?? []])
  );
  if (homes.length === 0) return;
  if (
    args.has("yes") ||
    canAsk(args) &&
      ask("Delete what its scripts have kept in their home folder, too?")
  ) {
    await Promise.all(homes.map(removeTree));
  } else print("Its home folder stays. `clean --data` can delete it later.");
}

/** An entry that took all of a folder's skills now lists the others. */
function withoutSkill(
  text: string,
  index: number,
  entry: SourceEntry,
  skill: Skill,
  { skills }: Library,
): string {
  const { source, root } = skill.location;
  if (entry.url !== source || !entry.url && entry.path !== root) return text;
  const folder = resolve(root, entry.path);
  const here = skills.filter(({ location }) =>
    location.root === root && isChosen({ location }, [{ root, folder }])
  );
  if (!here.includes(skill)) return text;

  const own = [
    plainName(skill),
    `./${relativeName(folder, skillPath(skill.location))}`,
  ];
  const labels = entry.skills ?? here.map((one) => labelOf(one, folder));
  const others = labels.filter((label) => !own.includes(label));
  if (others.length === labels.length) return text;
  if (others.length === 0) return removeKey(text, ["sources", index]);
  const list = ["sources", index, "skills"];
  const shorter = own.reduce(
    (text, label) => takeFromList(text, list, label),
    text,
  );
  return shorter === text ? setKey(text, list, others) : shorter;
}

function withoutSkills(
  lock: Lock,
  gone: readonly Skill[],
  { settings, library }: Core,
): Lock {
  const skills = new Map(lock.skills);
  for (const { name } of gone) skills.delete(name);
  const keys = allLists(library.skills, sharedPackages(settings, lock)).map(
    listKey,
  );
  return withNewNames({
    ...lock,
    skills,
    sources: lock.sources.filter(({ url }) =>
      settings.sources.some((entry) => entry.url === url)
    ),
    resolved: Object.fromEntries(
      Object.entries(lock.resolved).filter(([key]) => keys.includes(key)),
    ),
  }, library);
}
