/** The packages of a running server, and the installs that calls bring about. */

import type { Settings } from "../../policy/config/settings.ts";
import type { Skill } from "../../skills/skill.ts";
import { followFile } from "../../util/follow_file.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { memoize } from "../../util/memoize.ts";
import { packageName } from "../../util/requirement.ts";
import { EMPTY_LOCK, type Lock, readLock } from "../lock/lock.ts";
import { findInstalled, type PackageLocations } from "./cache.ts";
import type { Installer } from "./installer.ts";
import {
  firstOfEach,
  listKey,
  type PackageFailure,
  type PackageList,
} from "./package_list.ts";
import {
  listsOf,
  partOf,
  runPackages,
  type SharedPackages,
  sharedPackages,
} from "./packages_of.ts";
import { installLists, planFailures, planList } from "./prepare_packages.ts";

export interface ServedPackages {
  readonly locations: PackageLocations;
  /** The lock as it is now. While it is damaged, the last good one holds. */
  lock(): Lock;
  shared(): SharedPackages;
  /** The lists for what a call asks for, which keep to its skills' bounds. No skill's own list is ever the same. */
  requested(
    requirements: readonly string[],
    skills: readonly Skill[],
  ): PackageList[];
  /** The parts of the common set that have these packages, and are not installed yet. */
  demanded(names: readonly string[]): PackageList[];
  /** Installs a list, once for all who ask, and gives what failed. */
  install(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]>;
}

export function openPackages(
  settingsNow: () => Settings,
  locations: PackageLocations,
  installer: Installer,
): ServedPackages {
  const { lock: file } = settingsNow();
  const lock = file === undefined
    ? () => EMPTY_LOCK
    : followFile(file, () => readLock(file) ?? EMPTY_LOCK, (_, last) => last);
  const sharedBy = memoize((settings: Settings) =>
    memoize((lock: Lock) => sharedPackages(settings, lock))
  );
  const shared = (): SharedPackages => sharedBy(settingsNow())(lock());

  const installing = new Map<string, Promise<readonly PackageFailure[]>>();
  /** The parts of the common set add to one record, so they take turns. */
  let lastDemand: Promise<unknown> = Promise.resolve();
  const versionsOf = (lists: readonly PackageList[]): string[] =>
    lists.flatMap((
      one,
    ) => [...findInstalled(locations, one)?.versions ?? [], ...one.pins ?? []]);

  /** A request changes a version that a skill has chosen only by naming that package. */
  function toRequest(list: PackageList, skills: readonly Skill[]): PackageList {
    // An npm package has the dependencies of its own tree, whatever else a run has.
    const own = runPackages(skills, shared()).layers.filter((one) =>
      list.ecosystem === "python" && one.ecosystem === "python" &&
      !shared().lists.includes(one)
    );
    const asked = list.requirements.map(packageName);
    const bounds = own
      .flatMap((one) => [...one.requirements, ...one.constraints ?? []])
      .filter((one) => /^[^;]*[<>=]/.test(one))
      .filter((one) => !asked.includes(packageName(one)))
      .map((one) => one.replace(/\[.*?\]/, ""));
    return {
      ...list,
      constraints: firstOfEach(bounds).sort(),
      requestedWith: firstOfEach(versionsOf(own)),
      pins: undefined,
    };
  }

  async function install(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]> {
    const isShared = list.onDemandKey !== undefined;
    const plan = await planList(installer, {
      list,
      isShared,
      preferred: [...list.requestedWith ?? [], ...versionsOf(shared().lists)],
      limit: isShared ? undefined : LIMITS.packageBytes,
    });
    const [done] = await installLists(installer, [plan]);
    const failures = planFailures(done);
    log([
      `${isShared ? "A run needs" : `${caller} asked for`} ${
        list.requirements.join(", ")
      }.`,
      `Installed: ${plan.resolution?.versions.join(", ") || "nothing"}.`,
      ...failures.map(({ what, reason }) => `Not ${what}: ${reason}.`),
    ].join(" "));
    return failures.map(withNpmHint);
  }

  function installInTurn(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]> {
    if (!list.onDemandKey) return install(list, caller);
    const start = () => install(list, caller);
    return lastDemand = lastDemand.then(start, start);
  }

  return {
    locations,
    lock,
    shared,
    requested: (requirements, skills) =>
      listsOf(requirements, shared()).map((list) => toRequest(list, skills)),
    demanded: (names) =>
      shared().lists.filter(({ onDemandKey }) => onDemandKey).map((list) => {
        const present =
          findInstalled(locations, list)?.versions.map(packageName) ?? [];
        const { requirements } = partOf(list, names);
        return {
          ...list,
          requirements: requirements.filter((one) =>
            !present.includes(packageName(one))
          ),
        };
      }).filter(({ requirements }) => requirements.length > 0),
    async install(list, caller) {
      if (
        !list.onDemandKey &&
        findInstalled(locations, list)?.failures.length === 0
      ) {
        return [];
      }
      const key = `${listKey(list)} ${list.requirements}`;
      if (!installing.has(key) && installing.size >= LIMITS.installs) {
        const what = list.requirements.join(", ");
        const reason = `the limit is ${LIMITS.installs} installs at a time`;
        return [{ what, reason, fix: "Try again." }];
      }
      return await installing.getOrInsertComputed(
        key,
        () => installInTurn(list, caller).finally(() => installing.delete(key)),
      );
    },
  };
}

/** A name without `npm:` goes to Python's index, whatever the code's language. */
function withNpmHint(failure: PackageFailure): PackageFailure {
  const { what, reason } = failure;
  return reason === `the index has no ${what}`
    ? { ...failure, reason: `${reason} (for JavaScript, send npm:${what})` }
    : failure;
}
