import { resolve } from "node:path";
import { EMPTY_LOCK } from "../../install/lock/lock.ts";
import { loadOptionsOf } from "../../install/sources/checkouts.ts";
import { openFiles } from "../../install/sources/open_files.ts";
import {
  fetchState,
  planSync,
  type SourceState,
} from "../../install/sources/plan_sync.ts";
import { isCalled } from "../../install/sources/read_address.ts";
import { OPERATOR } from "../../policy/caller.ts";
import type { Settings } from "../../policy/config/settings.ts";
import { commandFor } from "../../policy/grants.ts";
import { storedSecrets } from "../../policy/stored_secrets.ts";
import { loadLibrary } from "../../skills/load/load_library.ts";
import { plainName } from "../../skills/names.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { isWithin } from "../../util/paths.ts";
import { count, printable } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { applyPlan } from "../apply_plan.ts";
import type { Arguments } from "../arguments.ts";
import { takesFindings } from "../ask.ts";
import { homeFoldersOf } from "../give_grants.ts";
import { operatorFileOf, settingsFrom, skillNamed } from "../open_core.ts";
import { logErrors } from "../output/summary.ts";
import { placeOf, print } from "../output/terminal.ts";
import { syncedLines, updateLines } from "../output/update.ts";
import { printMissing } from "../readiness.ts";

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
  const repositories = Map.groupBy(
    settings.sources.filter(({ url }) => url),
    ({ url }) => url!,
  );

  async function fetchAll(
    updates: (url: string) => boolean,
  ): Promise<SourceState[]> {
    const states: SourceState[] = [];
    // One at a time, since each may ask for a password.
    for (const [url, entries] of repositories) {
      states.push(await fetchState(entries, before, updates(url)));
    }
    return states;
  }

  async function urlsOf(name = ""): Promise<(string | undefined)[]> {
    const urls = [...repositories.keys()].filter((url) => isCalled(url, name));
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

  const refused: Skill[] = [];
  const updatesInFolder = ({ name }: Skill): boolean =>
    (updatesAll || names.includes(name)) &&
    !refused.some((skill) => skill.name === name);
  let plan = await planSync(settings, before, states, updatesInFolder);
  logErrors(plan.library.diagnostics);
  (await updateLines(plan, states)).forEach(print);

  refused.push(...await wouldBeLost(settings, states, plan.library));
  for (const { name, now } of plan.updates) {
    if (now && !takesFindings(name, now.audit, args)) {
      refused.push(skillNamed(plan.library, name));
    }
  }
  if (refused.length > 0) {
    states = states.map((state) =>
      refused.some(({ location }) => location.source === state.url)
        ? held(state)
        : state
    );
    plan = await planSync(settings, before, states, updatesInFolder);
  }

  const { library, lock, updates, mismatches, dropped } = plan;
  const sound = library.skills.filter(({ name }) =>
    !mismatches.some((change) => change.name === name)
  );
  let wasWritten = false;
  const hasFailed = await applyPlan({
    settings,
    lock,
    skills: sound,
    // `add` set no limit on the size of a named skill's packages.
    areNamed: settings.sources.length > 0 &&
      settings.sources.every(({ skills }) => skills),
    question: updates.length > 0 || states.some(({ next }) => next)
      ? "Take this update?"
      : undefined,
    served: dropped.length + updates.length > 0 && mismatches.length === 0
      ? sound
      : undefined,
    save: (lock) => void (wasWritten = files.save(lock)),
  }, args);

  const place = placeOf({ file: files.lockFile });
  syncedLines(plan, before, settings).forEach(print);
  print(
    `${wasWritten ? `Wrote ${place}` : `${place} is as it was`}, with ${
      count(lock.skills.size, "skill")
    }.`,
  );
  await printMissing(args, sound);
  if (wasWritten) {
    print(
      "Nothing new was granted. A running server needs no restart.",
    );
  }
  return Number(
    hasFailed || [...problems, ...refused, ...mismatches].length > 0,
  );
}

/** Keeps a repository at its pinned commit. */
function held(state: SourceState): SourceState {
  const { url, pinned } = state;
  if (!pinned) {
    throw new UserError(
      `Nothing was changed, since ${url} has no other commit to serve.`,
    );
  }
  print(printable(`${url} stays at ${pinned.commit.slice(0, 7)}.`));
  return { ...state, next: undefined };
}

/**
 * The served skills that an update would take away, or part from their table, home
 * folder or secrets, which go by a skill's path. Only a skill that came with all
 * of its repository's, and is gone from there, may simply leave.
 */
async function wouldBeLost(
  settings: Settings,
  states: readonly SourceState[],
  after: Library,
): Promise<Skill[]> {
  const moving = states.filter(({ pinned, next }) => pinned && next);
  const pins = moving.map(({ pin }) => pin!);
  const sources = settings.sources.filter(({ url }) =>
    pins.some((pin) => pin.url === url)
  );
  if (sources.length === 0) return [];
  const { skills } = await loadLibrary({
    ...loadOptionsOf({ ...settings, sources }, pins),
    include: [],
  });
  const callers = [OPERATOR, ...settings.team?.callers ?? []];

  const lost = skills.filter((skill) => {
    const { source, key } = skill.location;
    const kin = after.skills.filter(({ location }) =>
      location.source === source
    );
    if (kin.some(({ location }) => location.key === key)) return false;
    if (kin.some((other) => plainName(other) === plainName(skill))) {
      return Boolean(skill.table?.path) ||
        homeFoldersOf(skill, callers).length +
              Object.keys(storedSecrets(skill)).length > 0;
    }
    return !sources.some(({ url, path, skills }) =>
      url === source && !skills &&
      kin.some(({ location }) => isWithin(resolve("/", path), location.key))
    );
  });
  for (const { name, location } of lost) {
    print(printable(
      `${name} is no longer at .${location.key}. To take the update, run \`${
        commandFor({ settings }, "remove", name)
      }\`, update, and add it again if it has moved. It then starts with no grants, no keys and a new home folder.`,
    ));
  }
  return lost;
}
