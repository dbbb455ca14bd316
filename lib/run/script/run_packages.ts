/** Installs packages around a run: before it what the call asks for or the code imports, and after it what was missed. */

import { readSource } from "../../audit/skill_files.ts";
import type { Lock } from "../../install/lock/lock.ts";
import { findInstalled } from "../../install/packages/cache.ts";
import type { ServedPackages } from "../../install/packages/open_packages.ts";
import type { PackageList } from "../../install/packages/package_list.ts";
import {
  comesOnDemand,
  packagesOf,
} from "../../install/packages/packages_of.ts";
import { collectPins } from "../../install/packages/prepare_packages.ts";
import type { Caller } from "../../policy/caller.ts";
import type { Skill } from "../../skills/skill.ts";
import { packageName } from "../../util/requirement.ts";
import type { ScriptProgram, ScriptResult } from "../launcher/messages.ts";
import {
  failedModules,
  onDemandPackages,
  visibleImports,
} from "../missing/imports.ts";
import { missingPrograms } from "../missing/run_lacks.ts";
import { RunError } from "../runner.ts";
import { codeOwnerOf } from "./choose_sandbox.ts";

export interface ScriptCode {
  readonly program: ScriptProgram;
  /** Each has been admitted. The first decides the sandbox. */
  readonly skills: readonly Skill[];
  /** Whether it is the first skill's own code, with its permissions and private files. */
  readonly isSkillsOwn: boolean;
  /** Plain requirements that the agent's code asks for. */
  readonly requested?: readonly string[];
}

export interface RunInstalls {
  /** Whether a call may ask for a package without `--install`. */
  comesOnDemand(requirement: string): boolean;
  /**
   * Starts to install what a run needs, and returns nothing if all is there.
   *
   * @throws {RunError} at once if code that holds a grant asks for more than the common set.
   */
  before(
    run: ScriptCode,
    caller: Caller,
  ): Promise<void> | undefined;
  /** Starts to install what a run missed of the common set, and returns the names. */
  after(result: ScriptResult, caller: Caller): string[];
  /** Installs a skill's own lists, since the user has agreed to them, and gives their versions. */
  ofSkill(skill: Skill, caller: Caller): Promise<Lock["resolved"]>;
}

export function createRunInstalls(packages: ServedPackages): RunInstalls {
  /** A caller's next run waits for the install that its last one began. */
  const begun = new Map<string, Promise<void>>();
  /** What has just failed is not tried at each call, so that no agent is told to retry for ever. */
  const failedAt = new Map<string | undefined, number>();

  async function install(
    lists: readonly PackageList[],
    { name }: Caller,
  ): Promise<void> {
    const causes: string[] = [];
    await Promise.all(lists.map(async (list) => {
      const failures = await packages.install(list, name);
      if (list.requestedWith) {
        causes.push(
          ...failures.map(({ what, reason }) => `${what}: ${reason}`),
        );
      } else if (failures.length > 0) {
        for (const one of list.requirements) {
          failedAt.set(packageName(one), Date.now());
        }
      }
    }));
    if (causes.length > 0) {
      throw new RunError(
        `its packages could not be installed. ${causes.join("; ")}`,
      );
    }
  }

  function begin(lists: readonly PackageList[], caller: Caller): Promise<void> {
    const done: Promise<void> = Promise.allSettled([
      begun.get(caller.name),
      install(lists, caller),
    ]).then(() => {
      if (begun.get(caller.name) === done) begun.delete(caller.name);
    });
    begun.set(caller.name, done);
    return done;
  }

  function demanded(
    modules: readonly string[],
    skills: readonly Skill[] = [],
  ): PackageList[] {
    const names = onDemandPackages(modules, packages.shared())
      .filter((name) => Date.now() - (failedAt.get(name) ?? 0) > 60_000);
    if (names.length === 0 || packages.demanded(names).length === 0) return [];
    const own = skills.flatMap((skill) =>
      packagesOf(skill, packages.shared()).lists
    )
      .flatMap(({ list }) =>
        findInstalled(packages.locations, list)?.versions.map(packageName) ?? []
      );
    return packages.demanded(names.filter((name) => !own.includes(name)));
  }

  return {
    comesOnDemand: (requirement) =>
      comesOnDemand(requirement, packages.shared()),
    before({ program, skills, isSkillsOwn, requested = [] }, caller) {
      const asked = packages.requested(requested, skills);
      if (asked.length > 0 && codeOwnerOf(skills, isSkillsOwn) !== "agent") {
        throw new RunError(
          "code that holds a skill's grant gets only the packages that the operator has prepared. Ask for others in a call without that skill",
        );
      }
      const isOnDemand = packages.shared().lists.some(({ onDemandKey }) =>
        onDemandKey
      );
      const wanted = isOnDemand
        ? [...requested.map((one) => packageName(one)!), ...importsOf(program)]
        : [];
      const lists = [...asked, ...demanded(wanted, skills)];
      const earlier = begun.get(caller.name);
      if (lists.length === 0) return earlier;
      return Promise.all([earlier, install(lists, caller)]).then(() => {});
    },
    after(result, caller) {
      const lists = demanded([
        ...failedModules(result, packages.shared()),
        ...missingPrograms(result),
      ]);
      if (lists.length > 0) void begin(lists, caller);
      return lists.flatMap(({ requirements }) =>
        requirements.map((one) => packageName(one)!)
      );
    },
    async ofSkill(skill, caller) {
      const lists = packagesOf(skill, packages.shared()).lists.map(({ list }) =>
        list
      );
      await begin(lists, caller);
      return collectPins(
        lists.map((list) => ({
          list,
          installation: findInstalled(packages.locations, list),
        })),
      );
    },
  };
}

function importsOf(program: ScriptProgram): string[] {
  if ("code" in program) {
    return visibleImports(program.code, program.language === "javascript");
  }
  const code = readSource({ name: program.file, path: program.file }) ?? "";
  return visibleImports(code, /\.[cm]?[jt]s$/.test(program.file));
}
