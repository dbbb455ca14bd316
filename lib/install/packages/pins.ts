/** The versions that a lock holds. */

import type { Lock } from "../lock/lock.ts";
import type { Skill } from "../../skills/skill.ts";
import type { Installer } from "./installer.ts";
import {
  type Installation,
  listKey,
  type PackageList,
} from "./package_list.ts";
import { packagesOf, type SharedPackages } from "./packages_of.ts";

/** A pin stays though this machine lacks its package, which another may need. */
export function pinsOf(
  lists: readonly { list: PackageList; installation?: Installation | null }[],
): Lock["resolved"] {
  return Object.fromEntries(lists.flatMap(({ list, installation }) => {
    const versions = new Set(
      [list.pins ?? [], installation?.versions ?? []].flat(),
    );
    return versions.size > 0 ? [[listKey(list), [...versions].sort()]] : [];
  }));
}

export function withPins(lock: Lock, pins: Lock["resolved"]): Lock {
  return { ...lock, resolved: { ...lock.resolved, ...pins } };
}

/** The pins of these skills' lists alone, with those of what is installed. It asks no index. */
export async function currentPins(
  find: Installer["find"],
  skills: readonly Skill[],
  shared: SharedPackages,
): Promise<Lock["resolved"]> {
  const lists = skills.flatMap((skill) => packagesOf(skill, shared).lists)
    .map(({ list }) => list).concat(shared.lists);
  const found = lists.length > 0 ? await find(lists) : [];
  return pinsOf(
    lists.map((list, index) => ({ list, installation: found[index] })),
  );
}
