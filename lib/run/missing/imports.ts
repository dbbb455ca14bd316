/** The modules that a run will import or has failed to import, and the packages that have them. */

import { join, relative } from "node:path";
import { libraryOf } from "../../audit/code/libraries.ts";
import { findInstalled } from "../../install/packages/cache.ts";
import {
  comesOnDemand,
  packagesOf,
  partOf,
  type SharedPackages,
} from "../../install/packages/packages_of.ts";
import { allowCommand, grantsOfKind } from "../../policy/grants.ts";
import type { Skill } from "../../skills/skill.ts";
import { infoOf } from "../../util/paths.ts";
import { ecosystemOf, packageName } from "../../util/requirement.ts";
import { quote } from "../../util/text.ts";
import type { ScriptResult } from "../launcher/messages.ts";
import { filesMention, type RunFacts } from "./facts.ts";
import { fixByGranting, type Lack } from "./lack.ts";
import { prepareCommand } from "./skill_lacks.ts";

const NPM_NAME = String.raw`((?:@[\w.-]+\/)?\w[\w.-]{0,100})`;

/** Only `require` can be watched, so a failed `import` is read from what Node or Deno said. */
const FAILED_IN_JAVASCRIPT = new RegExp(
  String
    .raw`(?:Cannot find (?:module|package)|npm package not found in cache:|Could not find (?:a matching )?package(?: for)?|Import(?= \S+ not a dependency)) ['"](?:npm:)?${NPM_NAME}[/@'"]`,
  "g",
);
const VISIBLE_IN_JAVASCRIPT = new RegExp(
  String
    .raw`\b(?:(?:from|import|require)[ (]*['"](?:npm:)?|(?:npx|npm (?:install|i)) +(?:-\S+ +)*)${NPM_NAME}`,
  "g",
);
const VISIBLE_IN_PYTHON =
  /(?:\bfrom|\bimport|-m|\bpip3? install) +(\w[\w-]*(?:[ ,]+\w[\w-]*){0,20})/g;

/** A module is given as it is imported, and as `npm:NAME` for JavaScript. */
function knownPackageOf(module: string): string | undefined {
  return ecosystemOf(module) === "npm"
    ? module
    : libraryOf(module, true)?.package;
}

/** Those of some modules or programs that the common set has, by the names of their packages. */
export function onDemandPackages(
  modules: readonly string[],
  shared: SharedPackages,
): string[] {
  const names = modules.map((module) =>
    packageName(knownPackageOf(module) ?? module)!
  );
  return [...new Set(names)].filter((name) => comesOnDemand(name, shared));
}

/** What code seems to import. A wrong guess costs only an install, or a second call. */
export function visibleImports(code: string, isJavaScript: boolean): string[] {
  return [
    ...code.matchAll(VISIBLE_IN_JAVASCRIPT).map(([, name]) => `npm:${name}`),
    // The system's pip would not see the run's packages, and would ask an index for them.
    ...code.match(/\bpip(?=3?\b.{1,4}install)/) ?? [],
    ...isJavaScript
      ? []
      : code.matchAll(VISIBLE_IN_PYTHON).flatMap(([, names]) =>
        names.split(/[ ,]+/)
      ),
  ];
}

/** Libraries try many modules that they can do without, so one of those counts only if the run complains of it. */
export function failedModules(
  { exitCode, stdout, stderr, failedImports = { own: [], byLibraries: [] } }:
    ScriptResult,
  shared: SharedPackages,
): string[] {
  const said = `${stderr.slice(-4000)}\n${stdout.slice(-2000)}`;
  // A library's warning goes to stderr too. That is reason enough only for what needs no question.
  const lastWords = `${
    exitCode === 0 ? "" : stderr.trimEnd().split("\n").at(-1)
  }\n${stdout.slice(-2000)}`;
  const byLibraries = failedImports.byLibraries.filter((module) =>
    complainsOf(
      onDemandPackages([module], shared).length > 0 ? said : lastWords,
      module,
    )
  );
  const reported = exitCode === 0
    ? []
    : said.matchAll(FAILED_IN_JAVASCRIPT).map(([, name]) => `npm:${name}`);
  return [...new Set([...failedImports.own, ...byLibraries, ...reported])]
    .slice(0, 10);
}

function complainsOf(text: string, module: string): boolean {
  const named = new RegExp(String.raw`(?<![\w.])${module}\b`);
  return text.split("\n").some((line) =>
    /module|import|install|depend|require/i.test(line) && named.test(line)
  );
}

export async function importLacks(
  result: ScriptResult,
  facts: RunFacts,
): Promise<Lack[]> {
  const lacks: Lack[] = [];
  for (const module of failedModules(result, facts.shared)) {
    const isNpm = ecosystemOf(module) === "npm";
    const what = isNpm
      ? `The package ${quote(module.slice(4))} was not found`
      : `The Python module ${module} was not found`;
    const file = ownFileOf(module, facts);
    if (!file) {
      const requirement = knownPackageOf(module) ??
        await packageNamedBy(facts.skills[0], module);
      lacks.push({ what, ...howToInstall(module, requirement, facts) });
    } else if (result.exitCode !== 0) {
      // Scripts try several ways to a module of their own, so only a failure counts.
      const how = isNpm
        ? "Import it by its path."
        : "Put its folder on sys.path.";
      lacks.push({ what, fix: `It is no package, but ${file}. ${how}` });
    }
    if (lacks.length === 3) break;
  }
  return lacks;
}

/** The package of a module's name, if an install command in the skill's files has it. */
async function packageNamedBy(
  skill: Skill | undefined,
  module: string,
): Promise<string | undefined> {
  const name = module.replaceAll("_", "[-_]");
  const command = new RegExp(
    String.raw`(pip3? install|uv add)\b.{0,500}[ "']${name}(?![\w-])`,
    "i",
  );
  return skill && await filesMention(skill, command)
    ? packageName(module)
    : undefined;
}

/** A file of that name which the run can read, though not where the import looks. */
function ownFileOf(
  module: string,
  { request, skills }: RunFacts,
): string | undefined {
  const name = RegExp.escape(module.replace(/^npm:/, ""));
  const extension = ecosystemOf(module) === "npm" ? "[cm]?[jt]s" : "py";
  const isModule = new RegExp(`(^|/)${name}(/[^/]+)?\\.${extension}$`);
  for (const [index, { folder, view }] of request.skills.entries()) {
    const found = view.entries!.find(({ path }) =>
      isModule.test(path) && !/(^|\/)(node_modules|\.venv)\//.test(path)
    );
    if (found) {
      return `${skills[index].name}'s own ${
        quote(relative(folder, join(view.root, found.path)))
      }`;
    }
  }
  const isInWorkspace = infoOf(join(request.workspace.folder, `${module}.py`));
  return isInWorkspace &&
    `the workspace's ${quote(`${module}.py`)}, where imports do not look`;
}

function howToInstall(
  module: string,
  requirement: string | undefined,
  facts: RunFacts,
): Omit<Lack, "what"> {
  const { skills, request, settings, owner, locations, shared } = facts;
  const name = packageName(requirement ?? module);

  if (
    skills.some((skill) => packagesOf(skill, shared).elsewhere.includes(name!))
  ) {
    return {
      fix:
        "The skill takes it from a path, a URL or another index, so the user must install it for python3 or node.",
    };
  }
  const list = request.packages.layers.find((list) =>
    partOf(list, [name]).requirements.length > 0
  );
  const failure = list &&
    findInstalled(locations, list)?.failures.find(({ what }) =>
      packageName(what) === name
    );
  if (failure && !failure.isTooLarge) {
    return {
      fix:
        `${failure.what} could not be installed: ${failure.reason}. ${failure.fix}`,
    };
  }
  if (list?.onDemandKey) return {};
  if (settings.install && owner === "agent" && !list) {
    return {
      fix: requirement
        ? `Send packages: ${JSON.stringify([requirement])} with the code.`
        : "If it is a package's, send that package's name in packages.",
    };
  }

  const grants = grantsOfKind("package", [requirement ?? "NAME"]);
  // Nothing of Python's is installed for a skill that has a `.venv`, but it gets what all skills have.
  const hasVenv = request.packages.venvs.length > 0 &&
    ecosystemOf(module) === "python";
  const forAll = {
    command: allowCommand(facts, undefined, grants),
  };
  const { command, offer: bare }: Omit<Lack, "what"> =
    skills.length > 0 && !hasVenv
      ? fixByGranting(facts, skills[0], grants)
      : forAll;
  const offer = bare && { ...bare, word: module.replace(/^npm:/, "") };
  const isUnprepared = request.packages.layers.some((list) =>
    !list.onDemandKey && !findInstalled(locations, list)
  );
  if (list || !requirement && isUnprepared) {
    return {
      command: prepareCommand(facts, ...skills.map(({ name }) => name)),
      offer: requirement ? offer : undefined,
    };
  }
  return requirement ? { command, offer } : {
    fix: "If a package has it, put that package's name for NAME.",
    command,
  };
}
