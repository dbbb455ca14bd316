/** Says what to do about an import that failed. Each step of the advice is checked first. */

import { join, posix, relative } from "node:path";
import { libraryOf } from "../../audit/code/libraries.ts";
import { inCommands } from "../../audit/packages/named_packages.ts";
import { hasModule, inStock } from "../../install/packages/cache.ts";
import {
  missingIn,
  prepareAdvice,
} from "../../install/packages/missing_packages.ts";
import type { ServedPackages } from "../../install/packages/open_packages.ts";
import { packagesOf } from "../../install/packages/packages_of.ts";
import { tomlKey } from "../../policy/config/toml_text.ts";
import { inventory } from "../../skills/files/inventory.ts";
import { sharedCodeOf } from "../../skills/files/plugin.ts";
import type { Skill } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { type Pausable, runPaced } from "../../util/pace.ts";
import { infoOf } from "../../util/paths.ts";
import { ecosystemOf, packageName } from "../../util/requirement.ts";
import { quote } from "../../util/text.ts";
import type { ScriptResult } from "../launcher/messages.ts";
import type { RunContext } from "../runner.ts";
import { codeOwnerOf } from "./choose_sandbox.ts";
import type { RunFacts } from "./missing_path_cause.ts";

/** What a run lacked. `module` is as it is imported, and both are given as `npm:NAME` for JavaScript. */
interface Lack {
  readonly module?: string;
  readonly requirement?: string;
}

type Facts = RunFacts & Pick<RunContext, "access" | "settings"> & {
  readonly packages: ServedPackages;
};

const PYTHON = /No module named '?(\w{1,100})(?![\w.])/g;
const JAVASCRIPT =
  /(?:Cannot find (?:module|package)|npm package not found in cache:|Could not find (?:a matching )?package(?: for)?|Import(?= \S+ not a dependency)) ['"](?:npm:)?((?:@[\w.-]+\/)?\w[\w.-]{0,100})[/@'"]/g;
/** How a library logs an import that it does without. The run's own code is in `failedImports`. */
const LOGGED = /^(?:.*warning\b.*)?No module named .*/gim;
const MAX_NOTES = 3;
const SEARCHED_SKILLS = 5000;

export async function missingModuleCauses(
  result: ScriptResult,
  facts: Facts,
): Promise<string[]> {
  const notes: string[] = [];
  for (const lack of lacksIn(result, facts).slice(0, MAX_NOTES)) {
    notes.push(
      `${subjectOf(lack)} was not found. ${await adviceFor(lack, facts)}`,
    );
  }
  return notes;
}

function subjectOf({ module, requirement }: Lack): string {
  if (!module) return `The package ${quote(requirement!)}`;
  return ecosystemOf(module) === "npm"
    ? `The package ${quote(module.slice(4))}`
    : `The Python module ${module}`;
}

function lacksIn(
  { exitCode, stdout, stderr, failedImports = [] }: ScriptResult,
  facts: Facts,
): Lack[] {
  const said = `${stderr}\n${stdout}`;
  const { stock } = facts.packages;
  // The last words of a run that failed count, whatever their form.
  const last = exitCode === 0 ? "" : stderr.trimEnd().split("\n").at(-1);
  const errors = [stderr.replace(LOGGED, ""), last, stdout].join("\n");
  const reported = [
    ...errors.matchAll(PYTHON).map(([, name]) => name).take(10),
    ...said.matchAll(JAVASCRIPT).map(([, name]) => `npm:${name}`).take(10),
  ];
  const modules = new Set([
    // The output may be a log of some other day.
    ...reported.filter((name) =>
      !facts.request.packages.layers.some((list) =>
        hasModule(stock, list, name)
      )
    ),
    // Scripts try several ways to a module of their own.
    ...failedImports.slice(0, 10).filter((name) => !localAdvice(name, facts)),
  ]);
  if (modules.size > 0) {
    return [...modules].map((module) => ({
      module,
      requirement: ecosystemOf(module) === "npm"
        ? module
        : libraryOf(module, true)?.package,
    }));
  }
  // A script may catch the error, and print the command that its author would run.
  const complains = exitCode !== 0 || said.length < 2000 &&
      /\b(not (installed|found|available)|missing|require[ds]?|please|error)\b/i
        .test(said);
  if (!complains) return [];
  const named = inCommands(said, false).map(({ requirement }) =>
    packageName(requirement)!
  );
  return missing(named, facts).map(({ requirement }) => ({ requirement }));
}

function missing(
  requirements: readonly string[],
  { request, packages: { stock } }: Facts,
) {
  const { layers, venvs } = request.packages;
  const found = layers.map((list) => ({
    list,
    installation: inStock(stock, list),
  }));
  return missingIn(
    { requirements, hasVenv: venvs.length > 0 },
    found,
    stock.system,
  );
}

/** The nearest source first: a file in reach, another skill, `packages`, and last the operator. */
async function adviceFor(lack: Lack, facts: Facts): Promise<string> {
  const { module, requirement } = lack;
  const { skills, isSkillsOwn, settings } = facts;
  const local = module && localAdvice(module, facts);
  if (local) return local;
  const name = packageName(requirement ?? module!)!;
  const isElsewhere = skills.some((skill) =>
    packagesOf(skill, facts.packages.shared()).elsewhere.includes(name)
  );
  if (isElsewhere) {
    return "prepare does not install it: the skill takes it from a path, a URL or another index. The operator can install it for python3 or node.";
  }
  const other = module && await runPaced(skillWith(module, facts));
  if (!other) {
    const mayAsk = settings.install &&
      codeOwnerOf(skills, isSkillsOwn) === "agent";
    if (!mayAsk) return operatorAdvice(lack, facts);
    return requirement
      ? `Send packages: ${JSON.stringify([requirement])} with the code.`
      : "If it is a package's, send that package's name in packages.";
  }
  const has = `The skill ${other.name} has it`;
  if (!isSkillsOwn) return `${has}. Add ${quote(other.name)} to skills.`;
  const both = JSON.stringify([skills[0].name, other.name]);
  return [
    `${has}, but a script sees only its own skill.`,
    settings.scripts === "any" &&
    `Your own code can have both, with skills: ${both}.`,
    // Another skill's file is no package, whatever an index has under its name.
    !other.isFile && operatorAdvice(lack, facts),
  ].filter(Boolean).join(" ");
}

function operatorAdvice(
  { module = "", requirement }: Lack,
  facts: Facts,
): string {
  const { skills, settings, request: { packages: { layers, venvs } } } = facts;
  const name = packageName(requirement ?? module);
  const prepare = prepareAdvice(facts, ...skills.map(({ name }) => name));
  const absent = missing(
    layers.flatMap(({ requirements }) => requirements),
    facts,
  );
  const listed = absent.find((one) => packageName(one.requirement) === name);
  if (listed?.failure && !listed.failure.isTooLarge) {
    return `prepare could not install ${listed.requirement}: ${listed.failure.reason}.`;
  }
  if (listed) return `The operator can ${prepare}.`;
  // Nothing is prepared for a skill that has a `.venv`, and that is never edited.
  const hasVenv = venvs.length > 0 &&
    ecosystemOf(requirement ?? module) === "python";
  const add = [
    requirement
      ? `add packages = ${JSON.stringify([requirement])}`
      : "add its package to packages",
    skills.length > 0 && !hasVenv
      ? `under [skills.${tomlKey(skills[0].name)}] in`
      : "at the top of",
    settings.config
      ? "the operator's file"
      : "a file that is given with --config to prepare and to the server,",
  ].join(" ");
  return absent.some(({ failure }) => !failure)
    ? `The operator can ${prepare}. If that does not bring it, first ${
      add.replace(/,$/, "")
    }.`
    : `The operator can ${add} and ${prepare}.`;
}

const filesOf = (module: string): string[] =>
  ecosystemOf(module) === "npm"
    ? ["js", "mjs", "cjs", "ts"].map((extension) =>
      `${module.slice(4)}.${extension}`
    )
    : [`${module}.py`, `${module}/__init__.py`];

/** For each skill, the files of its plugin's code if the run was not given them. */
const withheldCode = memoize(({ request, skills, access }: Facts) =>
  request.skills.map(({ folder, view }, index) => {
    const code = view.root === folder
      ? sharedCodeOf(skills[index].location, access.files)
      : undefined;
    return new Set(Array.from(code?.items ?? [], ({ name }) => name));
  })
);

/** A file of that name is in reach, and is only not where the import looks. */
function localAdvice(
  module: string,
  facts: Facts,
): string | undefined {
  const { request, skills } = facts;
  const how = ecosystemOf(module) === "npm"
    ? "Import it by its path."
    : "Put its folder on sys.path.";
  const files = filesOf(module);
  for (const [index, { folder, view }] of request.skills.entries()) {
    const paths = new Set(
      view.entries!.map(({ path }) => relative(folder, join(view.root, path))),
    );
    const own = paths.values().filter((path) =>
      !/(^|\/)(node_modules|\.venv)\//.test(path)
    )
      .find((path) => isModuleAt(module, path, paths));
    if (own) {
      return `It is no package, but ${skills[index].name}'s own ${
        quote(own)
      }. ${how}`;
    }
    const shared = withheldCode(facts)[index];
    if (
      shared.values().some((path) =>
        !path.includes("node_modules/") && isModuleAt(module, path, shared)
      )
    ) {
      return `It is no package, but code of the skill's plugin, which this run was not given. ${
        view.isLocked
          ? "If the lock does not cover it yet, the operator can run `effector-serve lock` again. "
          : ""
      }A plugin in the workspace must lie in a served folder as a whole.`;
    }
  }
  const made = files.find((file) =>
    infoOf(join(request.workspace.folder, file))
  );
  return made &&
    `It is no package, but the workspace's ${
      quote(made)
    }, where imports do not look. ${how}`;
}

/** Whether a file is that module or lies in it. A part of a Python package has a longer name. */
function isModuleAt(
  module: string,
  path: string,
  all: ReadonlySet<string>,
): boolean {
  const [, stem] =
    (ecosystemOf(module) === "npm" ? /(.*)\.[cm]?[jt]s$/ : /(.*)\.py$/).exec(
      path,
    ) ?? [];
  const parts = stem?.split("/") ?? [];
  const at = parts.indexOf(module.replace(/^npm:/, ""));
  return at >= 0 && !all.has([...parts.slice(0, at), "__init__.py"].join("/"));
}

/** A skill that the caller may use, whose own files or installed packages have the module. */
function* skillWith(
  module: string,
  { access, skills, packages }: Facts,
): Pausable<{ name: string; isFile: boolean } | undefined> {
  const paths = ["", "scripts", "assets"].flatMap((folder) =>
    filesOf(module).map((file) => posix.join(folder, file))
  );
  const hasFile = ({ location }: Skill): boolean =>
    inventory(location, {}, {
      wanted: ({ name, role }) =>
        role === "file" &&
        paths.some((path) => `${path}/`.startsWith(`${name}/`)),
    }).some(({ kind }) => kind === "file");
  const hasPackage = (skill: Skill): boolean =>
    packagesOf(skill, packages.shared()).lists.some(({ list }) =>
      hasModule(packages.stock, list, module)
    );
  for (
    const has of ecosystemOf(module) === "npm"
      ? [hasPackage]
      : [hasPackage, hasFile]
  ) {
    for (const skill of access.library.tools.slice(0, SEARCHED_SKILLS)) {
      yield;
      if (!skills.includes(skill) && has(skill) && access.isAllowed(skill)) {
        return { name: skill.name, isFile: has === hasFile };
      }
    }
  }
}
