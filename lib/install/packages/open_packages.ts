/** The packages of a running server, and installing those that a call asks for. */

import type { Settings } from "../../policy/config/settings.ts";
import type { Skill } from "../../skills/skill.ts";
import { followFile } from "../../util/follow_file.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { memoize } from "../../util/memoize.ts";
import { packageName } from "../../util/requirement.ts";
import { EMPTY_LOCK, type Lock, readLock } from "../lock/lock.ts";
import { inStock, type Stock } from "./cache.ts";
import type { Installer } from "./installer.ts";
import {
  firstOfEach,
  listKey,
  type PackageFailure,
  type PackageList,
} from "./package_list.ts";
import {
  listsOf,
  runPackages,
  type SharedPackages,
  sharedPackages,
} from "./packages_of.ts";
import { installLists, planFailures, planList } from "./prepare_packages.ts";

export interface ServedPackages {
  readonly stock: Stock;
  /** With the pins of the lock as it is now. */
  shared(): SharedPackages;
  /** The lists for what a call asks for, which keep to its skills' bounds. No skill's own list is ever the same. */
  requested(
    requirements: readonly string[],
    skills: readonly Skill[],
  ): PackageList[];
  /** Installs a requested list, once for all who ask, and gives what failed. */
  install(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]>;
}

export function openPackages(
  settingsNow: () => Settings,
  stock: Stock,
  installer: Installer,
): ServedPackages {
  const shared = followSharedPackages(settingsNow);
  const installing = new Map<string, Promise<readonly PackageFailure[]>>();
  const installedVersions = (lists: readonly PackageList[]): string[] =>
    lists.flatMap((one) => inStock(stock, one)?.versions ?? []);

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
      requestedWith: firstOfEach(installedVersions(own)),
      pins: undefined,
    };
  }

  async function install(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]> {
    const plan = await planList(installer, {
      list,
      preferred: [...list.requestedWith!, ...installedVersions(shared().lists)],
      limit: LIMITS.packageBytes,
    });
    const [done] = await installLists(installer, [plan]);
    const failures = planFailures(done);
    log([
      `${caller} asked for ${list.requirements.join(", ")}.`,
      `Installed: ${done.installation?.versions.join(", ") || "nothing"}.`,
      ...failures.map(({ what, reason }) => `Not ${what}: ${reason}.`),
    ].join(" "));
    return failures.map(withNpmHint);
  }

  return {
    stock,
    shared,
    requested: (requirements, skills) =>
      listsOf(requirements, shared()).map((list) => toRequest(list, skills)),
    async install(list, caller) {
      if (inStock(stock, list)?.failures.length === 0) return [];
      const key = listKey(list);
      if (!installing.has(key) && installing.size >= LIMITS.installs) {
        const what = list.requirements.join(", ");
        const reason = `the limit is ${LIMITS.installs} installs at a time`;
        return [{ what, reason, fix: "Try again." }];
      }
      return await installing.getOrInsertComputed(
        key,
        () => install(list, caller).finally(() => installing.delete(key)),
      );
    },
  };
}

/** While the lock is damaged, the last good pins hold. The check of the lock reports the damage. */
function followSharedPackages(
  settingsNow: () => Settings,
): () => SharedPackages {
  const { lock } = settingsNow();
  const lockNow = lock === undefined
    ? () => EMPTY_LOCK
    : followFile(lock, () => readLock(lock) ?? EMPTY_LOCK, (_, last) => last);
  const sharedBy = memoize((settings: Settings) =>
    memoize((lock: Lock) => sharedPackages(settings, lock))
  );
  return () => sharedBy(settingsNow())(lockNow());
}

/** A name without `npm:` goes to Python's index, whatever the code's language. */
function withNpmHint(failure: PackageFailure): PackageFailure {
  const { what, reason } = failure;
  return [`the index has no ${what}`, `${what} has no wheel`].includes(reason)
    ? { ...failure, reason: `${reason} (for JavaScript, send npm:${what})` }
    : failure;
}
