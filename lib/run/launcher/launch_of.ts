/** Turns a request into the command, the variables and the files of one run. */

import fs from "node:fs";
import { delimiter, dirname, join, relative } from "node:path";
import type { PackageEnvironment } from "../../install/packages/environment.ts";
import type { System } from "../../sandbox/find_system.ts";
import type { Mount } from "../../sandbox/mounts.ts";
import { isOnline } from "../../sandbox/proxy/rules.ts";
import { mapValues } from "../../util/json.ts";
import { infoOf, isWithin } from "../../util/paths.ts";
import { interpreterOf } from "../script/interpreter_of.ts";
import type { RunRequest, ScriptProgram } from "../script/messages.ts";
import { commandFor } from "./command_for.ts";
import { helpersIn } from "./helpers_folder.ts";
import { mountsOfCopy } from "./skill_copies.ts";

const LANGUAGES = {
  python: { interpreter: "python3", file: "__main__.py" },
  bash: { interpreter: "bash", file: "code.sh" },
  javascript: { interpreter: "node", file: "code.js" },
};

export interface Launch {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly own: readonly Mount[];
  /** Whether it looks for packages in every folder above its own. */
  readonly isJavaScript: boolean;
}

export interface LaunchPlaces {
  readonly scratch: string;
  readonly home: string;
  /** The copy of each skill's view. */
  readonly copies: readonly string[];
  readonly packages: PackageEnvironment;
}

export function launchOf(
  request: RunRequest,
  system: System,
  { scratch, home, copies, packages }: LaunchPlaces,
): Launch {
  const { skills, program: given, rules } = request;
  const folders = skills.map(({ folder }) => folder);
  const inCopy = (path: string, index = 0): string =>
    join(copies[index], relative(skills[index].view.root, path));
  const helpers = helpersIn(scratch);
  const own: Mount[] = [
    ...[helpers.folder, ...packages.read].map((path): Mount => (
      { path, mode: "read", source: path }
    )),
    ...skills.flatMap((skill, index) => mountsOfCopy(skill, copies[index]))
      .toReversed(),
  ];
  /** Node and Deno look for packages in every folder above a file, up to the root. */
  function linkPackages(folder: string): void {
    const target = packages.nodeModules;
    if (target) {
      own.push({ path: join(folder, "node_modules"), mode: "link", target });
    }
  }
  if (Deno.build.os === "linux") linkPackages("/");

  const interpreter = "file" in given
    ? interpreterOf(inCopy(given.file))
    : "code" in given
    ? [LANGUAGES[given.language].interpreter]
    : [];
  function place(program: ScriptProgram): string {
    if ("file" in program) return program.file;
    // Under `/tmp`, a `package.json` or `node_modules` that a run left there would apply to it.
    const folder = Deno.build.os === "linux"
      ? "/.code"
      : join(scratch, crypto.randomUUID());
    // JavaScript looks for packages and modules beside the file that asks.
    if (program.language === "javascript") {
      if (Deno.build.os !== "linux") linkPackages(folder);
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
      ...commandFor(interpreter, folders, system, packages, online, source),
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
  const isJavaScript = ["node", "deno"].includes(interpreter[0]);
  if (Deno.build.os === "linux") return { argv, env, own, isJavaScript };

  // Only a mount can put a copy at the skill's path. Elsewhere, it runs where it lies.
  const moved = (text: string): string =>
    text.replace(/\/[^:"]*/g, (path) => {
      const index = skills.findIndex(({ folder, view }) =>
        isWithin(folder, path) || path === view.root
      );
      return index < 0 ? path : inCopy(path, index);
    });
  return {
    argv: argv.map(moved),
    env: mapValues(env, moved),
    own: [
      ...own.map((mount) =>
        mount.mode === "link"
          ? { ...mount, target: moved(mount.target) }
          : mount
      ),
      ...copies.map((path): Mount => ({ path, mode: "read" })),
    ],
    isJavaScript,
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
