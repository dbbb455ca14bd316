import { EMPTY_LOCK } from "../../install/lock/lock.ts";
import { sharedPackages } from "../../install/packages/packages_of.ts";
import { currentPins } from "../../install/packages/prepare_packages.ts";
import { loadOptionsOf } from "../../install/sources/load_options.ts";
import { openFiles } from "../../install/sources/open_files.ts";
import {
  fetchState,
  planSync,
  type SourceState,
  type SyncPlan,
} from "../../install/sources/plan_sync.ts";
import { isSameRepository } from "../../install/sources/read_address.ts";
import { loadLibrary } from "../../skills/load/load_library.ts";
import type { Skill } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { count, printable } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { agreeTo, takesFindings } from "../ask.ts";
import { planInstall, printMissing } from "../finish_set_up.ts";
import { installerFor } from "../installer_for.ts";
import { operatorFileOf, settingsFrom } from "../open_core.ts";
import { logErrors } from "../output/log_errors.ts";
import { placeOf, print } from "../output/terminal.ts";
import { syncedLines, updateLines } from "../output/update.ts";
import { skillNamed } from "../skill_named.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length > 0) {
    throw new UsageError(
      `sync takes no folder. To update one source or skill, write --update=${
        args.positionals[0]
      }.`,
    );
  }
  const files = openFiles(operatorFileOf(args));
  const settings = await settingsFrom(args, []);
  const before = files.lock ?? EMPTY_LOCK;
  const names = args.uses("update");
  const updatesAll = names.includes(undefined);
  const refs = new Map(
    settings.sources.flatMap(({ url, ref }) => url ? [[url, ref]] : []),
  );

  using undo = new DisposableStack();
  async function fetchAll(
    updates: (url: string) => boolean,
  ): Promise<SourceState[]> {
    const states: SourceState[] = [];
    // One at a time, since each may ask for a password.
    for (const [url, ref] of refs) {
      states.push(await fetchState({ url, ref }, before, updates(url), undo));
    }
    return states;
  }
  async function urlsOf(name = ""): Promise<(string | undefined)[]> {
    const urls = [...refs.keys()].filter((url) => isCalled(url, name));
    if (urls.length > 0) return urls;
    await fetchAll(() => false);
    const library = await loadLibrary(loadOptionsOf(settings, before.sources));
    return [skillNamed(library, name).location.source];
  }
  const named: (string | undefined)[] = [];
  for (const name of updatesAll ? [] : names) named.push(...await urlsOf(name));
  let states = await fetchAll((url) => updatesAll || named.includes(url));
  const problems = states.flatMap(({ problem }) => problem ?? []);
  for (const problem of problems) log(`effector-serve: ${problem}`);
  if (states.some(({ pinned, next }) => !pinned && !next)) return 1;

  let updatesInFolder = ({ name }: Skill): boolean =>
    updatesAll || names.includes(name);
  let plan = await planSync(settings, before, states, updatesInFolder);
  logErrors(plan.library.diagnostics);
  (await updateLines(plan, states)).forEach(print);
  const refused = await withRefusedFindings(plan, args);
  if (refused.length > 0) {
    const isHeld = ({ url }: SourceState): boolean =>
      refused.some(({ location }) => location.source === url);
    for (const { url, pinned } of states.filter(isHeld)) {
      if (!pinned) {
        throw new UserError(
          `Nothing was changed, since ${url} has no other commit to serve.`,
        );
      }
      print(printable(`${url} stays at ${pinned.commit.slice(0, 7)}.`));
    }
    states = states.map((state) =>
      isHeld(state) ? { ...state, next: undefined } : state
    );
    const wanted = updatesInFolder;
    updatesInFolder = (skill) =>
      wanted(skill) && !refused.some(({ name }) => name === skill.name);
    plan = await planSync(settings, before, states, updatesInFolder);
  }

  const { library, lock, updates, mismatches } = plan;
  const isUpdate = updates.length > 0 || states.some(({ next }) => next);
  const sound = library.skills.filter(({ name }) =>
    !mismatches.some((change) => change.name === name)
  );
  // `add` set no limit on the size of a named skill's packages.
  const areNamed = settings.sources.length > 0 &&
    settings.sources.every(({ skills }) => skills);
  await using installer = await installerFor(settings);
  const install = await planInstall(installer, {
    settings,
    skills: sound,
    lock,
  }, areNamed);
  if (isUpdate) await agreeTo("Take this update?", args);
  const installed = await install(lock);
  const place = placeOf({ file: files.lockFile });
  // The versions of skills that have gone leave the lock with them.
  const resolved =
    plan.dropped.length + updates.length > 0 && mismatches.length === 0
      ? await currentPins(
        installer.find,
        sound,
        sharedPackages(settings, installed.lock),
      )
      : installed.lock.resolved;
  const wasWritten = files.save({ ...installed.lock, resolved });
  if (isUpdate) undo.move();
  syncedLines(plan, before, settings).forEach(print);
  print(
    `${wasWritten ? `Wrote ${place}` : `${place} is as it was`}, with ${
      count(lock.skills.size, "skill")
    }.`,
  );
  await printMissing(installer, args, sound);
  if (wasWritten) {
    print(
      "\nNothing new was granted. A server under --watch takes updated skills by itself, and any other needs a restart. New sources and grants always need one.",
    );
  }
  return Number(
    installed.hasFailed || [...problems, ...refused, ...mismatches].length > 0,
  );
}

/** A repository goes by its URL, or by the last parts of that, as in `owner/repo`. */
function isCalled(url: string, name: string): boolean {
  return url.split(/(?<=[/:])/).some((_, index, parts) =>
    isSameRepository(parts.slice(index).join(""), name)
  );
}

async function withRefusedFindings(
  { library, updates }: SyncPlan,
  args: Arguments,
): Promise<Skill[]> {
  const refused: Skill[] = [];
  for (const { name, now } of updates) {
    if (now && !await takesFindings(name, now.audit, args)) {
      refused.push(skillNamed(library, name));
    }
  }
  return refused;
}
