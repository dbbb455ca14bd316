/** Works out what `sync` would change. It writes neither of the operator's files. */

import type { Settings } from "../../policy/config/settings.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import { tomlPairs } from "../../policy/config/toml_text.ts";
import { loadLibrary } from "../../skills/load/load_library.ts";
import { plainName, secondName } from "../../skills/names.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { UserError } from "../../util/user_error.ts";
import type { Lock, PinnedSource } from "../lock/lock.ts";
import { type LockChange, updateLock } from "../lock/update_lock.ts";
import { loadOptionsOf } from "./checkouts.ts";
import { type Checkout, fetchCheckout } from "./fetch_checkout.ts";

/** One repository of the operator's file. */
export interface SourceState {
  readonly url: string;
  readonly ref?: string;
  readonly pin?: PinnedSource;
  /** The pinned commit, if it could be had. */
  readonly pinned?: Checkout;
  /** What `ref` names now, if that was asked for and is not what is pinned. */
  readonly next?: Checkout;
  readonly problem?: string;
}

/**
 * Fetches the pinned commit, and the newest one too if an update is wanted, or
 * if the entry is new or has another ref than the lock.
 *
 * @param wanted The entries of one repository.
 */
export async function fetchState(
  wanted: readonly SourceEntry[],
  { sources }: Lock,
  wantsUpdate: boolean,
): Promise<SourceState> {
  const [url, ref] = [wanted[0].url!, wanted[0].ref];
  const pin = sources.find((pin) => pin.url === url);
  let problem: string | undefined;
  const fetch = (ref?: string) =>
    fetchCheckout({ url, ref, wanted }).catch((error): undefined => {
      if (!(error instanceof UserError)) throw error;
      problem = error.message;
    });
  const pinned = pin && await fetch(pin.commit);
  const isPinned = pin && pin.ref === ref;
  if (isPinned && !wantsUpdate) {
    problem &&=
      `${problem} If that commit is gone, \`effector-serve sync --update\` offers the newest.`;
    return { url, ref, pin, pinned, problem };
  }
  // A commit that a force-push took away does not stand in the way of the next.
  problem = undefined;
  const next = await fetch(ref);
  return isPinned && next?.commit === pin.commit
    ? { url, ref, pin, pinned: next }
    : { url, ref, pin, pinned, next, problem };
}

export interface SyncPlan {
  readonly library: Library;
  readonly lock: Lock;
  /** What that lock accepts, and a person should see first. */
  readonly updates: readonly LockChange[];
  /** The skills that differ from the lock and are no part of an update. They stay blocked. */
  readonly mismatches: readonly LockChange[];
  /** The names that leave the lock. */
  readonly dropped: readonly LockChange[];
}

/**
 * The lock that moves each source that has a `next`.
 *
 * @param updatesInFolder Whether a skill that lies in no repository is to be updated.
 */
export async function planSync(
  settings: Settings,
  before: Lock,
  states: readonly SourceState[],
  updatesInFolder: (skill: Skill) => boolean,
): Promise<SyncPlan> {
  const sources = states.flatMap(({ url, ref, pin, next }) =>
    next ? { url, ref, commit: next.commit } : pin ?? []
  );
  const library = await loadLibrary(loadOptionsOf(settings, sources));
  const start = withNewNames({ ...before, sources }, library);
  const { changes } = updateLock(start, library, settings, {
    onlyChanges: true,
  });
  const { updates = [], mismatches = [], dropped = [] } = Object.groupBy(
    changes,
    ({ name, now, problem }) => {
      const skill = now && library.findSkill(name);
      if (!skill) return problem ? "mismatches" : "dropped";
      const state = states.find(({ url }) => url === skill.location.source);
      return (state ? state.next : updatesInFolder(skill))
        ? "updates"
        : "mismatches";
    },
  );
  for (const change of mismatches) checkName(change, library, before);
  const names = [...updates, ...dropped].map(({ name }) => name);
  const { lock } = updateLock(start, library, settings, { names });
  return { library, lock, updates, mismatches, dropped };
}

/** When one of two skills with one name goes, the other gets that name. Its entry goes with it. */
export function withNewNames(lock: Lock, library: Library): Lock {
  const skills = new Map(lock.skills);
  for (const skill of library.skills) {
    const { name } = skill;
    const entry = name === plainName(skill) &&
      skills.get(secondName(skill));
    if (!entry) continue;
    skills.delete(entry.name);
    skills.set(name, { ...entry, name });
  }
  return { ...lock, skills };
}

/** @throws {UserError} if the skill is not in the lock only because a newcomer took its name. */
function checkName(
  { name, locked, now }: LockChange,
  library: Library,
  lock: Lock,
): void {
  const skill = library.findSkill(name);
  if (!skill || locked || !now) return;
  const plain = plainName(skill);
  if (lock.skills.get(plain)?.checksum !== now.entry.checksum) return;
  const { source, folder } = skill.location;
  const [line] = tomlPairs(source ? { source } : { path: folder });
  throw new UserError(
    `A new skill would take the name ${plain} from the one of ${
      source ?? folder
    }, so nothing was changed. To keep the name there, add the table [skills.${plain}] with ${line}.`,
  );
}
