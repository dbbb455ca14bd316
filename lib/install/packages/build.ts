/**
 * Builds what an index has only as source. A package's code runs in the sandbox
 * alone, with no network and nothing of the user's, and writes only its own folder.
 */

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import type { OwnCommand } from "../../sandbox/back_end.ts";
import { foldersOfPython, type Python } from "../../sandbox/find_system.ts";
import { installCommand } from "../../sandbox/install_command.ts";
import type { Mount } from "../../sandbox/mounts.ts";
import { parseToml } from "../../skills/format/toml.ts";
import {
  asObject,
  isString,
  type JsonObject,
  parseJson,
  textsIn,
} from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { ecosystemOf, packageName } from "../../util/requirement.ts";
import { quote, truncate } from "../../util/text.ts";
import { inDraft, packagesFolder } from "./cache.ts";
import type { Obstacle, PackageFailure } from "./package_list.ts";
import { ProgramError, type PythonTools, type Tools } from "./programs.ts";
import { builtWheelsFolder, uvPip } from "./uv.ts";

/** One step of PEP 517, in the folder of the build. Only its result goes to stdout. */
const BUILD_STEP = `import glob, importlib, json, os, shutil, sys
result = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
step, *rest = sys.argv[1:]
if step == "unpack":
    shutil.unpack_archive(rest[0], "unpacked")
    os.rename(glob.glob("unpacked/*/")[0], "project")
    if os.path.exists("project/pyproject.toml"):
        result.write(open("project/pyproject.toml", encoding="utf-8").read())
else:
    wheels = os.getcwd()
    os.chdir("project")
    sys.path[:1] = map(os.path.abspath, rest[1:])
    module, _, attributes = rest[0].partition(":")
    backend = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        backend = getattr(backend, name)
    if step == "requires":
        json.dump(getattr(backend, "get_requires_for_build_wheel", list)(), result)
    else:
        backend.build_wheel(wheels)
result.close()
`;

class BuildError extends Error {}

/** @throws {BuildError} with all that the command printed. */
async function runBuild(
  command: Omit<OwnCommand, "signal">,
  tools: Tools,
): Promise<string> {
  const limit = AbortSignal.timeout(LIMITS.buildSeconds * 1000);
  const { exitCode, stdout, stderr } = await (await tools.sandboxes()).runToEnd(
    {
      ...command,
      signal: AbortSignal.any([tools.signal, limit]),
    },
  );
  tools.signal.throwIfAborted();
  if (exitCode === 0) return stdout;
  throw new BuildError(
    limit.aborted
      ? `it passed the limit of ${LIMITS.buildSeconds} s`
      : stdout + stderr,
  );
}

const mountOf = (mode: "read" | "write", path: string): Mount => ({
  path,
  mode,
  source: path,
});

function isWheelOf({ name, version }: JsonObject, file: string): boolean {
  const [, ownName = "", ownVersion] =
    /^([\w.]+)-([^-]+)-[\w.-]+\.whl$/.exec(file) ?? [];
  return packageName(ownName) === name && ownVersion === version;
}

/** Lies beside a built wheel, and holds the hash of its source archive. */
function sourceHashFile({ name, version }: JsonObject, python: Python): string {
  return join(builtWheelsFolder(python), `${name}-${version}.source`);
}

/** @param hashes If there are any, it must have been built from one of these. */
export function hasBuiltWheel(
  entry: JsonObject,
  hashes: readonly string[],
  python: Python,
): boolean {
  const file = sourceHashFile(entry, python);
  return existsSync(file) &&
    (hashes.length === 0 || hashes.includes(Deno.readTextFileSync(file)));
}

/**
 * Builds an entry of a `pylock.toml` into the folder of built wheels.
 *
 * @param hashes Those that the skill's list allows for it, if it names any.
 */
export function buildWheel(
  entry: JsonObject,
  hashes: readonly string[],
  tools: PythonTools,
): Promise<Obstacle | undefined> {
  const { python, system } = tools;
  return inDraft(packagesFolder(python), async (draft) => {
    const [given, work] = [join(draft, "given"), join(draft, "work")];
    const modules = join(given, "modules");
    Deno.mkdirSync(modules, { recursive: true });
    Deno.mkdirSync(work);

    const step = (...args: string[]): Promise<string> =>
      runBuild({
        argv: [python.executable, "-s", "-c", BUILD_STEP, ...args],
        cwd: work,
        env: {
          PYTHONPATH: modules,
          PATH: [join(modules, "bin"), ...system.path].join(delimiter),
        },
        mounts: [
          ...[given, ...foldersOfPython(python)].map((path) =>
            mountOf("read", path)
          ),
          mountOf("write", work),
        ],
      }, tools);

    async function install(requirements: readonly string[]): Promise<void> {
      if (requirements.length === 0) return;
      const odd = requirements.find((one) =>
        !packageName(one) || ecosystemOf(one) !== "python"
      );
      if (odd) {
        throw new BuildError(
          `it needs ${quote(odd)}, which is not from the index`,
        );
      }
      const options = [
        "--only-binary=:all:",
        "--link-mode=copy",
        "--target=given/modules",
      ];
      await uvPip(["install", ...options, ...requirements], draft, tools);
    }

    try {
      const { archive, hash } = await downloadArchive(
        asObject(entry.sdist),
        hashes,
        given,
        tools,
      );
      const project = parseToml(await step("unpack", archive));
      const settings = asObject(
        "value" in project && project.value["build-system"],
      );
      const backend = [
        String(settings["build-backend"] ?? "setuptools.build_meta:__legacy__"),
        ...textsIn(settings["backend-path"]),
      ];
      await install(textsIn(settings.requires ?? ["setuptools"]));
      await install(textsIn(parseJson(await step("requires", ...backend))));
      await step("build", ...backend);

      const wheel = [...Deno.readDirSync(work)].find(({ name, isFile }) =>
        isFile && isWheelOf(entry, name)
      );
      if (!wheel) {
        throw new BuildError("it gave no wheel of that name and version");
      }
      Deno.renameSync(
        join(work, wheel.name),
        join(builtWheelsFolder(python), wheel.name),
      );
      Deno.writeTextFileSync(sourceHashFile(entry, python), hash);
    } catch (error) {
      if (!(error instanceof BuildError || error instanceof ProgramError)) {
        throw error;
      }
      return explainBuild(`${entry.name} ${entry.version}`, error.message);
    }
  });
}

async function downloadArchive(
  { url, hashes: listed }: JsonObject,
  declared: readonly string[],
  folder: string,
  { signal }: Tools,
): Promise<{ archive: string; hash: string }> {
  const response = isString(url) &&
    await fetch(withIndexLogin(url), { signal });
  if (!response || !response.ok) {
    throw new BuildError("its source archive cannot be downloaded");
  }
  const bytes = await response.bytes();
  const digest = createHash("sha256").update(bytes).digest("hex");
  const hash = `sha256:${digest}`;
  const isListed = (asObject(listed).sha256 ?? digest) === digest;
  if (!isListed || declared.length > 0 && !declared.includes(hash)) {
    throw new BuildError(
      "its source archive does not have the hash that is asked for",
    );
  }
  const isZip = /\.zip($|[?#])/.test(response.url);
  const archive = join(folder, isZip ? "source.zip" : "source.tar");
  await Deno.writeFile(archive, bytes);
  return { archive, hash };
}

/** uv leaves the login out of the URLs that it writes. */
function withIndexLogin(address: string): URL {
  const url = new URL(address);
  const { username = "", password = "" } = Object.entries(Deno.env.toObject())
    .filter(([name]) => /^UV_\w*INDEX/.test(name))
    .flatMap(([, value]) => value.match(/https?:\S+/g) ?? [])
    .map((index) => URL.parse(index))
    .find((index) => index?.origin === url.origin) ?? {};
  return Object.assign(url, { username, password });
}

/** Runs the install scripts of an npm tree, each with only its own package writable. */
export async function runInstallScripts(
  tree: string,
  tools: Tools,
): Promise<PackageFailure[]> {
  const lock = asObject(
    parseJson(Deno.readTextFileSync(join(tree, "package-lock.json"))),
  );
  const prefix = join(
    tools.system.node?.executable ?? "/usr/bin/node",
    "../..",
  );
  const failures: PackageFailure[] = [];

  for (const [path, entry] of Object.entries(asObject(lock.packages))) {
    const folder = join(tree, path);
    if (!asObject(entry).hasInstallScript || !existsSync(folder)) continue;
    const name = path.split("node_modules/").at(-1)!;
    try {
      await runBuild({
        argv: [
          "npm",
          "rebuild",
          "--offline",
          "--no-bin-links",
          "--no-update-notifier",
          folder,
        ],
        cwd: tree,
        env: {
          // node-gyp would download the headers that lie beside Node.
          npm_config_nodedir: prefix,
          PUPPETEER_SKIP_DOWNLOAD: "1",
        },
        mounts: [mountOf("read", tree), mountOf("write", folder)],
      }, tools);
    } catch (error) {
      if (!(error instanceof BuildError)) throw error;
      failures.push({
        what: `npm:${name}`,
        ...explainBuild(name, error.message),
      });
    }
  }
  return failures;
}

const MISSING_HEADER =
  /fatal error: '?(\S+\.h\w*)(?:: No such file|' file not found)/;
const MISSING_COMPILER =
  /command '(\S+)' failed: No such file|No such file or directory: '([\w+-]+)'|not found: ([\w+-]+)|\b([\w+-]+): (?:command not found|not found|No such file or directory)$/m;

function explainBuild(what: string, said: string): Obstacle {
  const failed = (cause: string, fix: string): Obstacle => ({
    reason: `${what} could not be built: ${cause}`,
    fix,
  });
  const installing = (name: string): string =>
    `Install it with \`${installCommand([name])}\`, and prepare again.`;

  const header = MISSING_HEADER.exec(said)?.[1];
  if (header) {
    return failed(
      `the header ${header} is missing`,
      header === "Python.h"
        ? installing(header)
        : "Install the system's package that has it, and prepare again.",
    );
  }
  const program = MISSING_COMPILER.exec(said)?.slice(1).find(Boolean);
  if (program) {
    return failed(
      `the program ${program} is missing`,
      installing(basename(program)),
    );
  }
  const lastWords =
    said.split("\n").findLast((line) =>
      /\w/.test(line) && !/A complete log|_logs/.test(line)
    ) ?? "";
  return failed(
    truncate(lastWords.trim(), 300),
    "A build has no network. If it needs more, install the package for python3 or node yourself.",
  );
}
