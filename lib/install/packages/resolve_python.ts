/** Chooses a Python and the versions of a list. What has no wheel is built on the way. */

import { existsSync } from "node:fs";
import { findPython, type Python } from "../../sandbox/find_system.ts";
import { asList, asObject, type JsonObject } from "../../util/json.ts";
import { ecosystemOf, packageName } from "../../util/requirement.ts";
import { shellWord } from "../../util/text.ts";
import { buildWheel, hasBuiltWheel } from "./build.ts";
import { wheelFolder } from "./install_wheels.ts";
import {
  downloadBytes,
  firstOfEach,
  type Obstacle,
  type PackageFailure,
  type PackageList,
  type Resolution,
  type ResolveRequest,
  solveWhatFits,
  tooLarge,
  type Wheel,
} from "./package_list.ts";
import { inParallel, type PythonTools, runProgram } from "./programs.ts";
import { compile, type CompileOptions } from "./uv.ts";

/** Another Python than the system's, if the list requires one and the machine has it. */
export async function choosePython(
  { requiresPython = [] }: PackageList,
  { python, signal }: PythonTools,
): Promise<{ python?: Python; failures: PackageFailure[] }> {
  const wanted = requiresPython.filter(Boolean).join();
  if (!wanted) return { failures: [] };
  const { satisfies } = await import("@renovatebot/pep440");
  const [version] = /[\d.]+/.exec(await runProgram([python.executable, "-V"]))!;
  if (satisfies(version, wanted)) return { failures: [] };

  const find = [
    "uv",
    "python",
    "find",
    "--system",
    "--no-project",
    "--no-python-downloads",
  ];
  const found = await runProgram([...find, "--", wanted], signal)
    .then((path) => findPython(path.trim()), () => undefined);
  if (found) return { python: found, failures: [] };
  return {
    failures: [{
      what: `requires-python ${wanted}`,
      reason: `python3 is ${version}, and no other Python here fits`,
      fix: `Install one with \`uv python install ${
        shellWord(wanted)
      }\`, and prepare again.`,
    }],
  };
}

export async function resolvePython(
  request: ResolveRequest,
  tools: PythonTools,
): Promise<Resolution> {
  const { list, limit, previous, isShared, onlyVersions } = request;
  const shared = request.preferred.filter((one) =>
    ecosystemOf(one) === "python"
  );
  const options = {
    preferred: firstOfEach([...previous?.versions ?? [], ...shared]),
    refresh: Boolean(previous?.failures.length),
  };
  // A pin overrides the shared version of a package, even if the list does not need that package.
  const sharedNames = new Set(shared.map(packageName));
  const overrides = (list.pins ?? []).filter((pin) =>
    sharedNames.has(packageName(pin)) && !shared.includes(pin)
  );

  const builds = new Map<string, Promise<Obstacle | undefined>>();
  const build: Build = (entry) =>
    builds.getOrInsertComputed(
      versionOf(entry),
      () => buildWheel(entry, declaredHashes(entry, list), tools),
    );
  const notes = isShared || list.requirements.length === 0
    ? []
    : await buildNewest(list, options, build, tools);

  const resolution = await solveWhatFits(request, async (some) => {
    const requirements = [...some.requirements, ...overrides];
    const entries = await compileAndBuild(
      { ...some, requirements },
      options,
      build,
      tools,
    );
    if ("reason" in entries) return entries;
    const wheels = onlyVersions ? [] : await inParallel(
      entries,
      (entry) => toWheel(entry, list, tools.python),
    );
    const own = wheels.filter((one) => !shared.includes(one.requirement));
    if (limit && downloadBytes(own) > limit) return tooLarge(limit);
    return { wheels, versions: entries.map(versionOf) };
  });
  return { ...resolution, notes: resolution.failures.length > 0 ? [] : notes };
}

/** Builds an entry of a `pylock.toml`, and says why not if it cannot. */
type Build = (entry: JsonObject) => Promise<Obstacle | undefined>;

const versionOf = ({ name, version }: JsonObject): string =>
  `${name}==${version}`;

/** uv would fall back to an old release that has a wheel. Returns a note for each that it still will. */
async function buildNewest(
  list: PackageList,
  options: CompileOptions,
  build: Build,
  tools: PythonTools,
): Promise<string[]> {
  const sources = [
    ...new Set(list.requirements.map((one) => packageName(one)!)),
  ];
  const entries = await compile(list, {
    ...options,
    sources,
    withoutDependencies: true,
  }, tools);
  const notes: string[] = [];
  for (const entry of "reason" in entries ? [] : entries) {
    const obstacle = entry.wheels ? undefined : await build(entry);
    if (obstacle) {
      notes.push(
        `An older ${entry.name} was taken, since ${obstacle.reason}. ${obstacle.fix}`,
      );
    }
  }
  return notes;
}

/** Each wheel that is built may bring dependencies that need building too. */
async function compileAndBuild(
  list: PackageList,
  options: CompileOptions,
  build: Build,
  tools: PythonTools,
): Promise<JsonObject[] | Obstacle> {
  const tried = new Set<string>();
  let sources: string[] = [];
  for (;;) {
    const found = await compile(list, { ...options, sources }, tools);
    if ("reason" in found) {
      if (!found.unbuilt || tried.has(found.unbuilt)) return found;
      tried.add(found.unbuilt);
      sources.push(found.unbuilt);
      continue;
    }
    if (sources.length === 0) return found;
    for (
      const entry of found.filter(({ name }) => sources.includes(`${name}`))
    ) {
      const obstacle = await build(entry);
      if (obstacle) return obstacle;
    }
    sources = [];
  }
}

function declaredHashes(
  { name }: JsonObject,
  { hashes = [] }: PackageList,
): string[] {
  return hashes.map((line) => line.split(" ")).filter(([of]) => of === name)
    .map(([, hash]) => hash);
}

async function toWheel(
  entry: JsonObject,
  list: PackageList,
  python: Python,
): Promise<Wheel> {
  const requirement = versionOf(entry);
  const declared = declaredHashes(entry, list);
  // The hashes of a package that was built here are those of its archive.
  if (hasBuiltWheel(entry, declared, python)) {
    return { requirement, hashes: [], bytes: 0 };
  }

  const files = asList(entry.wheels).map(asObject);
  const listed = files.flatMap(({ hashes }) => asObject(hashes).sha256 ?? [])
    .map((hash) => `sha256:${hash}`);
  const wheel = {
    requirement,
    hashes: declared.length > 0 ? declared : listed.sort(),
  };
  const isThere = existsSync(wheelFolder({ wheel }, python));
  return { ...wheel, bytes: isThere ? 0 : await fileSize(files[0] ?? {}) };
}

async function fileSize(
  { size, url }: JsonObject,
): Promise<number | undefined> {
  if (typeof size === "number") return size;
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(String(url), { method: "HEAD", signal })
    .catch(() => undefined);
  return response?.ok && Number(response.headers.get("content-length")) ||
    undefined;
}
