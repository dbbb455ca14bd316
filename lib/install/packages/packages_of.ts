/** Turns what skills and the operator say of packages into lists. Nothing is installed here. */

import { basename, join, posix, relative } from "node:path";
import { readerOf, statementsIn } from "../../audit/packages/package_files.ts";
import {
  requirementAt,
  type Statement,
} from "../../audit/packages/statement.ts";
import { skillFiles } from "../../audit/skill_files.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type { Skill } from "../../skills/skill.ts";
import {
  type Ecosystem,
  ecosystemOf,
  normalRequirement,
  packageName,
} from "../../util/requirement.ts";
import { EMPTY_LOCK, type Lock } from "../lock/lock.ts";
import { COMMON_SET } from "./common_set.ts";
import {
  listKey,
  type PackageFailure,
  type PackageList,
} from "./package_list.ts";

/** What holds for all the skills of a server. */
export interface SharedPackages {
  /** The operator's own and then the common set: they lie beneath every skill's. */
  readonly lists: readonly PackageList[];
  readonly pins: Lock["resolved"];
}

export interface OwnList {
  readonly list: PackageList;
  /** The PEP 723 script or the package.json that it is, by its path in the skill. */
  readonly file?: string;
}

export interface SkillPackages {
  /** Every requirement, including those that the shared lists meet. */
  readonly requirements: readonly string[];
  readonly lists: readonly OwnList[];
  /** The lines that are not honoured. */
  readonly problems: readonly PackageFailure[];
  /** The names of the packages that it takes from a path, a URL or another index. */
  readonly elsewhere: readonly string[];
  /** It has a `.venv`, so nothing of Python's is installed for it. */
  readonly hasVenv: boolean;
  /** Its own `node_modules` folders. */
  readonly brought: readonly string[];
}

const ECOSYSTEMS: readonly Ecosystem[] = ["python", "npm"];

export function sharedPackages(
  { packages = [], commonPackages }: Pick<
    Settings,
    "packages" | "commonPackages"
  >,
  { resolved: pins }: Lock = EMPTY_LOCK,
): SharedPackages {
  const listsFor = (some: readonly string[]): PackageList[] =>
    listsOf(some, { lists: [], pins });
  const common = listsFor(commonPackages ? COMMON_SET : []).map((list) =>
    commonPackages === "on-demand"
      ? { ...list, onDemandKey: listKey(list) }
      : list
  );
  const lists = [...listsFor(packages), ...common];
  return { lists, pins };
}

/** The lists for some plain requirements, less those that the shared lists meet. */
export function listsOf(
  requirements: readonly string[],
  shared: SharedPackages,
): PackageList[] {
  const statements = requirements.flatMap((text) =>
    requirementAt({ file: "", line: 0 }, text)
  );
  return ECOSYSTEMS.flatMap((one) => listOf(one, statements, shared) ?? []);
}

/** Reads a skill's files as they are now. Each PEP 723 script and package.json is a list apart. */
export function packagesOf(
  { location, table }: Skill,
  shared: SharedPackages,
): SkillPackages {
  const installed: string[] = [];
  const files = skillFiles(location, {
    onOther: ({ name }) => installed.push(name),
  });
  const hasVenv = installed.includes(".venv");
  const read = readerOf(files);
  const inTable = (table?.packages ?? []).flatMap((text) =>
    requirementAt({ file: basename(table!.file), line: 0 }, text.trim())
  );
  const apart = new Map<string | undefined, Statement[]>([[
    undefined,
    inTable,
  ]]);
  for (const { name, isFixture } of files) {
    const hasNodeModules = name.endsWith("package.json") &&
      installed.includes(posix.join(name, "../node_modules"));
    const statements = !isFixture && !hasNodeModules &&
      statementsIn(name, read);
    if (!statements) continue;
    const key = /\.(txt|toml)$/.test(name) ? undefined : name;
    apart.set(key, statements.concat(apart.get(key) ?? []));
  }
  const all = [...apart.values()].flat();
  const elsewhere = all.filter(({ says }) => says === "elsewhere");
  const ecosystems = hasVenv ? ["npm"] as const : ECOSYSTEMS;
  return {
    hasVenv,
    elsewhere: textsOf(all, "elsewhere"),
    brought: installed.filter((name) => name.endsWith("node_modules")).map((
      name,
    ) => join(location.realFolder, name)),
    requirements: textsOf(all, "package").filter((one) =>
      !elsewhere.some(({ text }) => text === packageName(one))
    ),
    lists: [...apart].flatMap(([file, statements]) =>
      ecosystems.flatMap((ecosystem) => {
        const list = listOf(ecosystem, [...statements, ...elsewhere], shared);
        return list ? { list, file } : [];
      })
    ),
    problems: all.filter(({ says, file }) =>
      says === "problem" && (!hasVenv || file.endsWith(".json"))
    ).map(({ file, line, text }) => ({
      what: line ? `${file}:${line}` : file,
      reason: text,
      fix: /^it is not (JSON|TOML)/.test(text)
        ? "Correct that line."
        : "Only names from your own index are installed. If the skill needs more, install that for python3 or node yourself.",
    })),
  };
}

/** The lists of these skills, and the shared ones. */
export function allLists(
  skills: readonly Skill[],
  shared: SharedPackages,
): PackageList[] {
  const own = skills.flatMap((skill) => packagesOf(skill, shared).lists);
  return [...own.map(({ list }) => list), ...shared.lists];
}

function textsOf(
  statements: readonly Statement[],
  kind: Statement["says"],
): string[] {
  const isRequirement = kind === "package" || kind === "constraint";
  const texts = statements.filter(({ says }) => says === kind)
    .map(({ text }) => isRequirement ? normalRequirement(text) : text);
  return [...new Set(texts)].sort();
}

function listOf(
  ecosystem: Ecosystem,
  statements: readonly Statement[],
  shared: SharedPackages,
): PackageList | undefined {
  const own = statements.filter(({ text }) => ecosystemOf(text) === ecosystem);
  const some = (kind: Statement["says"]): string[] | undefined => {
    const texts = textsOf(own, kind);
    return texts.length > 0 ? texts : undefined;
  };
  const excluded = some("elsewhere");
  const requirements = textsOf(own, "package").filter((one) =>
    !excluded?.includes(packageName(one)!)
  );
  const terms = {
    constraints: some("constraint"),
    hashes: some("hash"),
    requiresPython: some("python"),
  };
  const isMet = requirements.every((one) => isShared(one, shared)) &&
    (requirements.length === 0 || !terms.constraints && !terms.hashes);
  if (isMet && !terms.requiresPython) return undefined;
  const list = { ecosystem, requirements, excluded, ...terms };
  return { ...list, pins: shared.pins[listKey(list)] };
}

function isShared(requirement: string, { lists }: SharedPackages): boolean {
  return lists.some(({ requirements }) =>
    requirements.some((one) =>
      one === requirement ||
      one.startsWith(requirement) && packageName(one) === requirement
    )
  );
}

/** The packages of one run, as JSON. Where two lists have a package, the first one counts. */
export interface RunPackages {
  /** The list of the script that runs, or else its skill's. It may require another Python. */
  readonly ownList?: PackageList;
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
  let ownList: PackageList | undefined;
  for (const skill of skills) {
    const { realFolder } = skill.location;
    const { lists, hasVenv } = packagesOf(skill, shared);
    if (hasVenv) venvs.push(join(realFolder, ".venv"));
    const path = script && relative(realFolder, script);
    const inPython = lists.filter(({ list }) => list.ecosystem === "python");
    ownList ??= (inPython.find(({ file }) =>
      file === path
    ) ?? inPython.find(({ file }) => !file))?.list;
    layers.push(...layersFor(lists, path));
    for (const { file } of lists.filter(isScript)) {
      scripts[join(realFolder, file!)] = [
        ...layersFor(lists, file),
        ...shared.lists,
      ];
    }
  }
  return { layers: [...layers, ...shared.lists], scripts, venvs, ownList };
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

/** The part of an on-demand list that has these packages, by their names. */
export function partOf(
  list: PackageList,
  names: readonly (string | undefined)[],
): PackageList {
  const isNamed = (name?: string): boolean =>
    names.includes(name) || names.includes(name?.replace(/-headless$/, ""));
  return {
    ...list,
    requirements: list.requirements.filter((one) => isNamed(packageName(one))),
  };
}

/** Whether a package is one of the common set, which needs no question and no `prepare`. */
export function comesOnDemand(
  name: string | undefined,
  { lists }: SharedPackages,
): boolean {
  return lists.some((list) =>
    list.onDemandKey && partOf(list, [name]).requirements.length > 0
  );
}
