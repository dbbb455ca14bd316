import { join, posix, relative } from "node:path";
import type { Skill } from "../../skills/skill.ts";
import type { PackageList } from "./package_list.ts";
import {
  type OwnList,
  packagesOf,
  type SharedPackages,
} from "./packages_of.ts";

/** The packages of one run, as JSON. Where two lists have a package, the first one counts. */
export interface RunPackages {
  readonly layers: readonly PackageList[];
  /** The layers of each PEP 723 script, by its real path, for `uv run`. */
  readonly scripts: Readonly<Record<string, readonly PackageList[]>>;
  /** The real folders of the skills' own `.venv`s. */
  readonly venvs: readonly string[];
}

/**
 * Orders the lists: what was asked for with the call, each skill's, then the shared ones.
 *
 * @param script The real path of the first skill's script, if that is what runs.
 */
export function runPackages(
  skills: readonly Skill[],
  shared: SharedPackages,
  script?: string,
  requested: readonly PackageList[] = [],
): RunPackages {
  const layers = [...requested];
  const scripts: Record<string, PackageList[]> = {};
  const venvs: string[] = [];
  for (const skill of skills) {
    const { realFolder } = skill.location;
    const { lists, hasVenv } = packagesOf(skill, shared);
    if (hasVenv) venvs.push(join(realFolder, ".venv"));
    layers.push(...layersFor(lists, script && relative(realFolder, script)));
    for (const { file } of lists.filter(isScript)) {
      scripts[join(realFolder, file!)] = [
        ...layersFor(lists, file),
        ...shared.lists,
      ];
    }
  }
  return { layers: [...layers, ...shared.lists], scripts, venvs };
}

function isScript({ list, file }: OwnList): boolean {
  return file !== undefined && list.ecosystem === "python";
}

/** A PEP 723 script gets no other's list. Anything else may import them all, so it gets them all. */
function layersFor(lists: readonly OwnList[], script?: string): PackageList[] {
  const hasOwn = lists.some(({ file }) => script && file === script);
  const nearness = ({ file }: OwnList): number => {
    if (file === undefined) return 0;
    if (file === script) return 1000;
    const folder = posix.join(file, "../");
    const isAbove = file.endsWith(".json") &&
      `./${script ?? ""}`.startsWith(folder === "./" ? folder : `./${folder}`);
    return isAbove ? folder.length : -1;
  };
  return lists.filter((one) => !hasOwn || !isScript(one) || one.file === script)
    .toSorted((a, b) => nearness(b) - nearness(a)).map(({ list }) => list);
}
