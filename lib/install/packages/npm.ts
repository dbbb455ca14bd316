/** Has npm choose and install the packages of a list, as one tree. */

import { join } from "node:path";
import { lockedVersions } from "../../audit/packages/package_files.ts";
import { asObject, parseJson } from "../../util/json.ts";
import { infoOf } from "../../util/paths.ts";
import { packageName } from "../../util/requirement.ts";
import { runInstallScripts } from "./build.ts";
import { inDraft, makeOnce, packagesFolder } from "./cache.ts";
import {
  type Installation,
  type Obstacle,
  type PackageFailure,
  type PackageList,
  type Resolution,
  type ResolveRequest,
  shortHash,
  type Solution,
  solveWhatFits,
  tooLarge,
} from "./package_list.ts";
import { diskUse, ProgramError, runProgram, type Tools } from "./programs.ts";

/** No script runs here. A package from git would be built, so git is out of reach too. */
// deno-fmt-ignore
const SETTINGS = [
  "--ignore-scripts", "--git=false", "--allow-git=none", "--allow-remote=none",
  "--allow-file=none", "--allow-directory=none", "--no-global", "--package-lock",
  "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error",
  "--omit-lockfile-registry-resolved",
];
const OUT_OF_REACH =
  /\bcode (ECONN|ENOTFOUND|EAI_|ETIMEDOUT|ENET|E5\d\d|\w*CERT)/;

const FROM_ELSEWHERE: Obstacle = {
  reason: "it depends on a package from a URL or from git",
  fix: "Only the registry's packages are installed.",
};

async function npm(
  args: readonly string[],
  cwd: string,
  signal: AbortSignal,
): Promise<void> {
  const run = (...program: string[]): Promise<string> =>
    runProgram([...program, ...args, ...SETTINGS], signal, cwd);
  await run("npm").catch((error) => {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    if (Deno.build.standalone) {
      throw new Error("npm is not on PATH. Install Node.js");
    }
    const flags = ["--quiet", "--allow-all", "--no-config", "--no-lock"];
    return run(
      Deno.execPath(),
      "run",
      ...flags,
      "--node-modules-dir=none",
      "npm:npm@11",
    );
  });
}

export function resolveNpm(
  request: ResolveRequest,
  { signal }: Tools,
): Promise<Resolution> {
  // What is installed stays as it is when a failure is tried again.
  const pins = request.list.pins ?? request.previous?.versions;
  return solveWhatFits(request, (list) => solveNpm({ ...list, pins }, signal));
}

/** Has npm choose versions, in a project of our own. */
function solveNpm(
  list: PackageList,
  signal: AbortSignal,
): Promise<Solution | Obstacle> {
  const manifest = JSON.stringify(toManifest(list));
  return inDraft(packagesFolder(), async (draft) => {
    Deno.writeTextFileSync(join(draft, "package.json"), manifest);
    try {
      await npm(
        ["install", "--package-lock-only", "--prefer-online"],
        draft,
        signal,
      );
    } catch (error) {
      if (!(error instanceof ProgramError) || OUT_OF_REACH.test(error.stderr)) {
        throw error;
      }
      return explain(error);
    }
    const lock = Deno.readTextFileSync(join(draft, "package-lock.json"));
    // An older npm lacks --allow-remote.
    if (dependsOnAddress(lock)) return FROM_ELSEWHERE;
    return {
      versions: lockedVersions(lock),
      wheels: [],
      project: { "package.json": manifest, "package-lock.json": lock },
    };
  });
}

export async function installNpm(
  { list, versions, project, limit = Infinity }: Resolution,
  tools: Tools,
): Promise<Pick<Installation, "versions" | "parts" | "failures">> {
  if (!project) return { versions: [], parts: [], failures: [] };
  const name = shortHash([project, Deno.build.target]);
  // An index does not tell the size of a tree, so it is watched as it grows.
  const full = new AbortController();
  try {
    const tree = await makeOnce(
      join(packagesFolder(), "parts", name),
      async (draft) => {
        for (const [file, text] of Object.entries(project)) {
          Deno.writeTextFileSync(join(draft, file), text);
        }
        const measure = async (): Promise<void> => {
          if (limit < Infinity && await diskUse(draft) > limit) full.abort();
        };
        const timer = setInterval(measure, 2000);
        await npm(["ci"], draft, AbortSignal.any([tools.signal, full.signal]))
          .finally(() => clearInterval(timer));
        await measure();
        full.signal.throwIfAborted();
      },
    );
    return { versions, parts: [tree], failures: await buildOnce(tree, tools) };
  } catch (error) {
    if (!full.signal.aborted) throw error;
    const failures = list.requirements.map((what) => ({
      what,
      ...tooLarge(limit),
    }));
    return { versions: [], parts: [], failures };
  }
}

/** A tree whose build has failed is still of use, and is built again the next time. */
async function buildOnce(
  tree: string,
  tools: Tools,
): Promise<PackageFailure[]> {
  const mark = join(tree, "built");
  if (infoOf(mark)) return [];
  const failures = await runInstallScripts(tree, tools);
  if (failures.length === 0) Deno.writeTextFileSync(mark, "");
  return failures;
}

/** A range of versions holds neither `:` nor `/`, unless it is an alias. */
function dependsOnAddress(lock: string): boolean {
  const entries = Object.values(asObject(asObject(parseJson(lock)).packages))
    .map(asObject);
  return entries
    .flatMap((
      entry,
    ) => [
      entry.dependencies,
      entry.optionalDependencies,
      entry.peerDependencies,
    ])
    .flatMap((ranges) => Object.values(asObject(ranges)))
    .some((range) => /^(?!npm:).*[:/]/.test(String(range)));
}

function split(requirement: string): [name: string, range: string] {
  const name = packageName(requirement)!;
  return [name.slice(4), requirement.slice(name.length + 1) || "*"];
}

/** Holds each package to the locked versions: a direct one by its range, and any other by an override. */
function toManifest(
  { requirements, constraints = [], pins = [] }: PackageList,
): object {
  const pinned = new Set(pins.map(packageName));
  const others = constraints.filter((one) => !pinned.has(packageName(one)));
  const locked = [...pins, ...others].map(split).sort(([, a], [, b]) =>
    b.localeCompare(a, "en", { numeric: true })
  );
  const dependencies = new Map<string, string>();
  for (const [name, range] of requirements.map(split)) {
    const versions = locked.filter(([other]) => other === name);
    const isRange = /^[\d^~<>=]/.test(range) && !/ - |\|/.test(range);
    dependencies.set(
      name,
      versions.map(([, one]) => isRange ? `${range} ${one}` : one)
        .join(" || ") || range,
    );
  }
  return {
    name: "packages",
    dependencies: Object.fromEntries(dependencies),
    overrides: Object.fromEntries(
      locked.filter(([name]) => !dependencies.has(name))
        .map(([name, version]) => [`${name}@${version}`, version]),
    ),
  };
}

function explain({ stderr }: ProgramError): Obstacle {
  const [first, second = first] = stderr.trim().split("\n").map((line) =>
    line.replace(/^npm (error|ERR!) (404 |notarget )?/, "").replace(/\.$/, "")
  );
  if (first.startsWith("code EALLOW")) return FROM_ELSEWHERE;
  return first === "code E404"
    ? {
      reason: "the registry does not have it, or one of its dependencies",
      fix: "Correct the name, or give npm the registry that has it.",
    }
    : { reason: second, fix: "Change the versions that are asked for." };
}
