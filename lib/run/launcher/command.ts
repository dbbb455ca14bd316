/** Turns a request into the command, the variables and the files of one run. */

import fs, { existsSync } from "node:fs";
import {
  basename,
  delimiter,
  dirname,
  isAbsolute,
  join,
  relative,
} from "node:path";
import type { PackageEnvironment } from "../../install/packages/environment.ts";
import type { System } from "../../sandbox/find_system.ts";
import type { Mount } from "../../sandbox/mounts.ts";
import { isOnline } from "../../sandbox/proxy/rules.ts";
import { mapValues } from "../../util/json.ts";
import { infoOf, isWithin } from "../../util/paths.ts";
import { interpreterOf } from "../script/interpreter_of.ts";
import { helpersIn } from "./helpers.ts";
import type { RunRequest, ScriptProgram } from "./messages.ts";
import { mountsOfCopy } from "./skill_copies.ts";

const LANGUAGES = {
  python: { interpreter: "python3", file: "__main__.py" },
  bash: { interpreter: "bash", file: "code.sh" },
  javascript: { interpreter: "node", file: "code.js" },
};

export interface RunCommand {
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  /** The skills' copies, the packages and the files that are generated for it. */
  readonly mounts: readonly Mount[];
}

export interface CommandPlaces {
  readonly scratch: string;
  readonly home: string;
  /** The folder that takes the workspace's place, or else the workspace. */
  readonly folder: string;
  /** The projects that the run sees. */
  readonly projects: readonly string[];
  /** The copy of each skill's view. */
  readonly copies: readonly string[];
  readonly packages: PackageEnvironment;
}

const IS_LINUX = Deno.build.os === "linux";

export function buildCommand(
  request: RunRequest,
  system: System,
  { scratch, home, folder, projects, copies, packages }: CommandPlaces,
): RunCommand {
  const { skills, program: given, rules, workspace } = request;
  const folders = skills.map(({ folder }) => folder);
  const inCopy = (path: string, index = 0): string =>
    join(copies[index], relative(skills[index].view.root, path));
  const interpreter = "file" in given
    ? interpreterOf(inCopy(given.file))
    : "code" in given
    ? [LANGUAGES[given.language].interpreter]
    : [];
  const places = skills.map(({ view: { root } }, index) => {
    // Only a mount can put a copy at another path.
    if (!IS_LINUX) return copies[index];
    // In a project, git would report a copy at the skill's own path as a change.
    const isInProject = projects.some((project) =>
      isWithin(project, root) || isWithin(root, project)
    );
    // JavaScript looks for packages in every folder above it, and runs may write in /tmp.
    const looksInTmp = isWithin("/tmp", root) &&
      ["node", "deno"].includes(interpreter[0]);
    return isInProject || looksInTmp
      ? join("/.skills", `${index}`, basename(root))
      : root;
  });
  const helpers = helpersIn(scratch, system);
  const own: Mount[] = [
    ...[helpers.folder, ...packages.read].map((path): Mount => (
      { path, mode: "read", source: path }
    )),
    ...skills.flatMap((skill, index) =>
      mountsOfCopy(skill, copies[index], places[index])
    )
      .toReversed(),
  ];
  /** Node and Deno look for packages in every folder above a file, up to the root. */
  function linkPackages(folder: string): void {
    const target = packages.nodeModules;
    if (target) {
      own.push({ path: join(folder, "node_modules"), mode: "link", target });
    }
  }
  if (IS_LINUX) linkPackages("/");

  function place(program: ScriptProgram): string {
    if ("file" in program) return program.file;
    // Under `/tmp`, a `package.json` or `node_modules` that a run left there would apply to it.
    const folder = IS_LINUX ? "/.code" : join(scratch, crypto.randomUUID());
    // JavaScript looks for packages and modules beside the file that asks.
    if (program.language === "javascript") {
      if (!IS_LINUX) linkPackages(folder);
      for (const [index, skill] of [...folders.entries()].reverse()) {
        for (const name of fs.readdirSync(inCopy(skill, index))) {
          if (name === "package.json") continue;
          const target = join(skill, name);
          own.push({ path: join(folder, name), mode: "link", target });
        }
      }
    }
    const path = join(folder, LANGUAGES[program.language].file);
    own.push({ path, mode: "text", text: program.code });
    return path;
  }
  function command(): string[] {
    if ("deno" in given) {
      for (const [path, target] of Object.entries(given.links)) {
        own.push({ path, mode: "link", target });
      }
      return [system.deno ?? "deno", ...given.deno];
    }
    const source = (): string =>
      "code" in given ? given.code : Deno.readTextFileSync(inCopy(given.file));
    const online = isOnline(rules);
    return [
      ...interpreterWords(
        interpreter,
        folders,
        system,
        packages,
        online,
        source,
      ),
      place(
        "file" in given &&
            asModule(folders[0], given.file, inCopy(given.file)) || given,
      ),
      ...request.args,
    ];
  }
  const argv = command();

  const modules = skills.flatMap(({ folder, view }) => [
    folder,
    ..."code" in given ? [join(folder, "scripts"), join(folder, "assets")] : [],
    ...view.root === folder ? [] : [view.root],
  ]);
  // A folder with the delimiter in its name would be read as two.
  const searchPath = (paths: readonly string[]): string =>
    paths.filter((path) => !path.includes(delimiter)).join(delimiter);
  const env: Record<string, string> = {
    ...helpers.env,
    ...packages.env,
    // Output that waits in a buffer is lost to a time-out, and to a look at a job.
    PYTHONUNBUFFERED: "1",
    ...request.env,
    PATH: searchPath([
      ...packages.path,
      helpers.shims,
      ...system.path,
      helpers.programs,
    ]),
    PYTHONPATH: searchPath([
      ...modules,
      ...packages.pythonPath,
      helpers.modules,
    ]),
    ...system.python && { PYTHONUSERBASE: system.python.userBase },
    // Under a lock a `.venv` is a copy with no compiled files, and is slow to import without them.
    ...folders.some((folder, index) =>
      infoOf(inCopy(join(folder, ".venv/pyvenv.cfg"), index))
    ) &&
      { PYTHONPYCACHEPREFIX: join(home, ".cache/python") },
    DENO_NO_UPDATE_CHECK: "1",
    NO_COLOR: "1",
    ..."deno" in given && given.env,
    ...skills.length > 0 && {
      SKILL_DIR: folders[0],
      CLAUDE_SKILL_DIR: folders[0],
      CLAUDE_PLUGIN_ROOT: skills[0].pluginRoot,
    },
  };

  const movePath = (path: string): string => {
    const index = skills.findIndex(({ folder, view }) =>
      isWithin(folder, path) || path === view.root
    );
    if (index >= 0) {
      return places[index] + path.slice(skills[index].view.root.length);
    }
    const isMoved = !IS_LINUX && isWithin(workspace.folder, path);
    return isMoved ? folder + path.slice(workspace.folder.length) : path;
  };
  const movePaths = (text: string): string =>
    text.replace(/\/[^:"]*/g, movePath);
  const cwd = request.cwd ?? workspace.folder;
  return {
    argv: argv.map(movePaths),
    cwd: isWithin(workspace.folder, cwd) ? movePath(cwd) : cwd,
    env: mapValues(env, movePaths),
    mounts: own.map((mount) =>
      mount.mode === "link"
        ? { ...mount, target: movePaths(mount.target) }
        : mount
    ),
  };
}

/**
 * Starts a Python script that has a relative import, which works only in a
 * module of a package. `python3 -m` would put the workspace on the path.
 */
function asModule(
  folder: string,
  file: string,
  copy: string,
): ScriptProgram | undefined {
  const [, path] = /^([^.]+\/[^.]+)\.py$/.exec(relative(folder, file)) ?? [];
  if (!path || !/^from +\./m.test(Deno.readTextFileSync(copy))) return;
  const [inner, name] = [dirname(path), path.replaceAll("/", ".")]
    .map((text) => JSON.stringify(text));
  return {
    language: "python",
    code: `import os, runpy, sys
sys.path[0] = os.path.join(os.environ["SKILL_DIR"], ${inner})
runpy.run_module(${name}, run_name="__main__", alter_sys=True)`,
  };
}

/** Deno's own test for CommonJS overlooks an `await` inside a top-level block. */
const isLoneModule = (source: string): boolean =>
  /\bawait\b/.test(source) &&
  !/\b(require|exports|__dirname|__filename)\b|^\s*import\b[^(]/m.test(source);

/** The words before a script's path. That path is absolute, so no option can follow it. */
function interpreterWords(
  [program, ...options]: readonly string[],
  folders: readonly string[],
  { node, deno, read }: System,
  { python, nodeModules }: PackageEnvironment,
  online: boolean,
  source: () => string,
): string[] {
  const missing = (name: string): never => {
    throw new Error(
      `it needs ${name}, which is not on the server's PATH`,
    );
  };
  if (program === "python3") {
    return [python ?? missing(program), ...options];
  }
  if (program !== "node" && program !== "deno") {
    // A #! line gives the place that the program has on its author's machine.
    const isHere = isAbsolute(program) && existsSync(program) &&
      [...folders, ...read].some((path) => isWithin(path, program));
    return [isHere ? program : basename(program), ...options];
  }
  // The proxy is the only way out, and the `fetch` of an older Node ignores it.
  if (program === "node" && node && (node.usesProxy || !online || !deno)) {
    return [node.executable];
  }
  const [folder] = folders;
  const has = (name: string): boolean =>
    folder !== undefined && existsSync(join(folder, name));
  const config = ["deno.json", "deno.jsonc"].find(has);
  return [
    deno ?? missing(program),
    ...["run", "--allow-all", "--quiet", "--no-lock", "--cached-only"],
    // Most scripts are written for Node, Bun or tsx.
    "--sloppy-imports",
    ...isLoneModule(source()) ? [] : ["--unstable-detect-cjs"],
    `--node-modules-dir=${
      nodeModules || has("node_modules") ? "manual" : "none"
    }`,
    config ? `--config=${join(folder, config)}` : "--no-config",
  ];
}
