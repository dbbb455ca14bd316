import { EMPTY_LOCK, readLock } from "../lock/lock.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type { Skill } from "../../skills/skill.ts";
import { followFile } from "../../util/follow_file.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { packageName } from "../../util/requirement.ts";
import { firstOfEach } from "./displaced.ts";
import type { Installer } from "./installer.ts";
import {
  listKey,
  type PackageFailure,
  type PackageList,
} from "./package_list.ts";
import { listsOf, type SharedPackages, sharedPackages } from "./packages_of.ts";
import { planList } from "./plan_packages.ts";
import { installLists } from "./prepare_packages.ts";
import { runPackages } from "./run_packages.ts";
import { inStock, type Stock } from "./stock.ts";

/** The packages of a running server. */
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
  settings: Settings,
  stock: Stock,
  installer: Installer,
): ServedPackages {
  const { lock } = settings;
  // The check of the lock reports one that is damaged, and keeps the last good one too.
  const shared = lock === undefined
    ? ((always) => () => always)(sharedPackages(settings))
    : followFile(
      lock,
      () => sharedPackages(settings, readLock(lock) ?? EMPTY_LOCK),
      (_, last) => last,
    );
  const installing = new Map<string, Promise<readonly PackageFailure[]>>();

  const versionsOf = (lists: readonly PackageList[]): string[] =>
    lists.flatMap((one) => inStock(stock, one)?.versions ?? []);

  /** A request changes a version that a skill has chosen only by naming that package. */
  function above(list: PackageList, skills: readonly Skill[]): PackageList {
    // An npm package keeps the dependencies of its own tree.
    if (list.ecosystem === "npm") return list;
    const own = runPackages(skills, shared()).layers.filter((one) =>
      one.ecosystem === "python" && !shared().lists.includes(one)
    );
    const asked = list.requirements.map(packageName);
    const bounds = firstOfEach(
      own.flatMap((
        { requirements, constraints = [] },
      ) => [...requirements, ...constraints])
        .filter((one) =>
          /^[^;]*[<>=]/.test(one) && !asked.includes(packageName(one))
        ),
    ).map((one) => one.replace(/\[.*?\]/, "")).sort();
    const common = versionsOf(shared().lists);
    const versions = firstOfEach(versionsOf(own)).filter((one) =>
      !common.includes(one)
    );
    return versions.length > 0
      ? { ...list, constraints: bounds, above: versions }
      : list;
  }

  async function install(
    list: PackageList,
    caller: string,
  ): Promise<readonly PackageFailure[]> {
    const beneath = [...list.above ?? [], ...versionsOf(shared().lists)];
    const plan = await planList(installer, {
      list,
      beneath,
      limit: LIMITS.packageBytes,
    });
    const [{ error, installation }] = await installLists(installer, [plan]);
    const failures = error ? [error] : installation?.failures ?? [];
    if (plan.resolution || failures.length > 0) {
      log(
        `${caller} asked for ${list.requirements.join(", ")}. Installed: ${
          installation?.versions.join(", ") || "nothing"
        }.${
          failures.map(({ what, reason }) => ` Not ${what}: ${reason}.`).join(
            "",
          )
        }`,
      );
    }
    return failures.map(withNpmHint);
  }

  return {
    stock,
    shared,
    requested: (requirements, skills) =>
      listsOf(requirements, shared()).map((list) => ({
        ...above(list, skills),
        isRequested: true,
        pins: undefined,
      })),
    install(list, caller) {
      const key = listKey(list);
      if (inStock(stock, list)?.failures.length === 0) {
        return Promise.resolve([]);
      }
      if (!installing.has(key) && installing.size >= LIMITS.installs) {
        const reason = `the limit is ${LIMITS.installs} installs at a time`;
        return Promise.resolve([{
          what: list.requirements.join(", "),
          reason,
          fix: "Try again.",
        }]);
      }
      return installing.getOrInsertComputed(
        key,
        () => install(list, caller).finally(() => installing.delete(key)),
      );
    },
  };
}

/** A name without `npm:` goes to Python's index, whatever the code's language. */
function withNpmHint(failure: PackageFailure): PackageFailure {
  const { what, reason } = failure;
  return [`the index has no ${what}`, `${what} has no wheel`].includes(reason)
    ? { ...failure, reason: `${reason} (for JavaScript, send npm:${what})` }
    : failure;
}
