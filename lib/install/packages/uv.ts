/** Has uv choose Python packages, and installs each wheel once, in a folder of its own. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Python } from "../../sandbox/find_system.ts";
import { parseToml } from "../../skills/format/toml.ts";
import {
  asList,
  asObject,
  type JsonObject,
  parseJson,
} from "../../util/json.ts";
import { ecosystemOf, packageName } from "../../util/requirement.ts";
import { messageOf } from "../../util/text.ts";
import { inDraft, makeOnce, packagesFolder } from "./cache.ts";
import {
  downloadBytes,
  firstOfEach,
  type Installation,
  type Obstacle,
  type PackageFailure,
  type PackageList,
  type Resolution,
  type ResolveRequest,
  shortHash,
  solveWhatFits,
  tooLarge,
  type Wheel,
} from "./package_list.ts";
import { diskUse, inParallel, ProgramError, runProgram } from "./programs.ts";

const NO_WHEEL = "Install it for python3 yourself, if you trust its build.";

/** Runs `uv pip` in a folder. It takes wheels only, so no code of a package runs. */
async function uvPip(
  [command, ...args]: readonly string[],
  folder: string,
  { executable }: Python,
  signal: AbortSignal,
): Promise<string> {
  const options = ["--quiet", "--python", executable];
  if (command !== "list") options.push("--only-binary=:all:");
  try {
    // Without this file, uv would take the settings of a project above the cache.
    Deno.writeTextFileSync(join(folder, "uv.toml"), "");
    const words = ["uv", "pip", command, ...options, ...args];
    return await runProgram(words, signal, folder);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) {
      throw new Error("uv is not on PATH. Install it with: pip install uv");
    }
    if (!/unexpected argument|invalid value/.test(messageOf(error))) {
      throw error;
    }
    throw new Error(
      "this uv is too old. Upgrade it with: pip install --upgrade uv",
    );
  }
}

export async function resolvePython(
  request: ResolveRequest,
  python: Python,
  signal: AbortSignal,
): Promise<Resolution> {
  const { list, limit, previous } = request;
  const shared = request.preferred.filter((one) =>
    ecosystemOf(one) === "python"
  );
  const preferred = firstOfEach([...previous?.versions ?? [], ...shared]);
  // A pin overrides the shared version of a package, even if the list does not need that package.
  const sharedNames = new Set(shared.map(packageName));
  const overrides = (list.pins ?? []).filter((pin) =>
    sharedNames.has(packageName(pin)) && !shared.includes(pin)
  );
  const resolution = await solveWhatFits(request, async (some) => {
    const requirements = [...some.requirements, ...overrides];
    const entries = await compile(
      { ...some, requirements },
      preferred,
      python,
      signal,
    );
    if ("reason" in entries) return entries;
    const wheels = await inParallel(
      entries,
      (entry) => toWheel(entry, list, python),
    );
    const own = wheels.filter((one) => !shared.includes(one.requirement));
    if (limit && downloadBytes(own) > limit) return tooLarge(limit);
    return { wheels, versions: wheels.map((one) => one.requirement) };
  });
  const known = [preferred, list.pins, list.requirements].flat();
  const fresh = resolution.versions.filter((one) => !known.includes(one));
  return {
    ...resolution,
    failures: [...await checkPython(list, python), ...resolution.failures],
    notes: resolution.notes.concat(
      await olderForTheirWheels(fresh, list, python, signal),
    ),
  };
}

async function checkPython(
  { requiresPython }: PackageList,
  { executable }: Python,
): Promise<PackageFailure[]> {
  if (!requiresPython) return [];
  const { satisfies } = await import("@renovatebot/pep440");
  const [version] = /[\d.]+/.exec(await runProgram([executable, "-V"]))!;
  return requiresPython.filter((one) => one && !satisfies(version, one)).map((
    one,
  ) => ({
    what: `requires-python ${one}`,
    reason: `python3 is ${version}`,
    fix:
      "Put a Python that fits first on PATH, for prepare and for the server.",
  }));
}

/** Names each of these versions that is older than another which would do, but for a wheel. */
async function olderForTheirWheels(
  versions: readonly string[],
  { requirements, constraints = [] }: PackageList,
  python: Python,
  signal: AbortSignal,
): Promise<string[]> {
  if (versions.length === 0) return [];
  // uv's resolver blames a wheel even where a release needs a newer Python. Its listing does not.
  const listing = await inDraft(packagesFolder(python), (draft) => {
    for (const version of versions) {
      const name = version.replaceAll("-", "_").replace("==", "-");
      Deno.mkdirSync(join(draft, `${name}.dist-info`));
    }
    const args = ["list", "--outdated", "--format=json", "--target=."];
    return uvPip(args, draft, python, signal);
  });
  const outdated = asList(parseJson(listing)).map(asObject);
  const notes = await inParallel(outdated, async (one) => {
    const { name, version, latest_version: latest } = one;
    const bounds = [...requirements, ...constraints]
      .filter((bound) => packageName(bound) === name)
      .map((bound) => bound.replace(/\[.*?\]/, ""));
    const newer = [...bounds, `${name}>${version},<=${latest}`];
    const found = await compile({ requirements: newer }, [], python, signal);
    return "reason" in found && found.fix === NO_WHEEL
      ? `${name} ${version} was taken, though there is ${latest}: for the newer ones, ${found.reason}.`
      : [];
  });
  return notes.flat();
}

/** Gives the entries of the `pylock.toml` that uv writes. */
function compile(
  list: Omit<PackageList, "ecosystem">,
  preferred: readonly string[],
  python: Python,
  signal: AbortSignal,
): Promise<JsonObject[] | Obstacle> {
  const { requirements, constraints = [], pins = [], excluded = [] } = list;
  return inDraft(packagesFolder(python), async (draft) => {
    // The names are relative, since uv splits some options' values at spaces.
    function write(name: string, lines: readonly string[]): string {
      Deno.writeTextFileSync(join(draft, name), lines.join("\n"));
      return name;
    }
    // uv keeps the versions that it finds in its output file.
    const entries = preferred.map((one) =>
      one.replace(/(.*)==(.*)/, '{ name = "$1", version = "$2" }')
    );
    const output = write("pylock.toml", [
      'lock-version = "1.0"\ncreated-by = "uv"',
      `packages = [${entries.join()}]`,
    ]);
    const never = excluded.map((name) => `${name}; sys_platform == "never"`);
    const args = [
      "compile",
      write("wanted.txt", requirements),
      `--constraints=${write("bounds.txt", [...constraints, ...pins])}`,
      `--overrides=${write("excluded.txt", never)}`,
      `--output-file=${output}`,
    ];
    try {
      await uvPip(args, draft, python, signal);
    } catch (error) {
      const obstacle = error instanceof ProgramError && explain(error, pins);
      if (!obstacle) throw error;
      return obstacle;
    }
    const parsed = parseToml(Deno.readTextFileSync(join(draft, output)));
    if ("problem" in parsed) throw new Error(`uv wrote ${parsed.problem}`);
    return asList(parsed.value.packages).map(asObject)
      .filter(({ name, version }) => packageName(`${name}==${version}`));
  });
}

/** Gives nothing for an error that is no fault of a requirement, such as an index that is down. */
function explain(
  { stderr }: ProgramError,
  pins: readonly string[],
): Obstacle | undefined {
  const said = stderr.replace(/[│╰─▶×]/g, "").replace(/\s+/g, " ");
  if (said.includes("Couldn't parse requirement")) {
    return { reason: "uv cannot read it", fix: "Correct it." };
  }
  if (!said.includes("No solution found")) return undefined;
  const unbuilt = [...said.matchAll(/Wheels are required for `(.*?)`/g)].at(-1);
  if (unbuilt) return { reason: `${unbuilt[1]} has no wheel`, fix: NO_WHEEL };
  const unknown = /(\S+) was not found in the /.exec(said)?.[1];
  if (unknown) {
    return {
      reason: `the index has no ${unknown}`,
      fix: "Correct the name, or give uv the index that has it.",
    };
  }
  return {
    reason: /Because (.{1,300}?),? we can conclude/.exec(said)?.[1] ??
      "no versions fit together",
    fix: pins.length > 0
      ? "Run prepare with --upgrade, to choose other versions than the lock's."
      : "Change the versions that are asked for.",
  };
}

async function toWheel(
  entry: JsonObject,
  list: PackageList,
  python: Python,
): Promise<Wheel> {
  const files = asList(entry.wheels).map(asObject);
  const declared = (list.hashes ?? []).map((line) => line.split(" "))
    .filter(([name]) => name === entry.name).map(([, hash]) => hash);
  const listed = files.flatMap(({ hashes }) => asObject(hashes).sha256 ?? [])
    .map((hash) => `sha256:${hash}`);
  const wheel = {
    requirement: `${entry.name}==${entry.version}`,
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

export interface WheelRequest
  extends Pick<ResolveRequest, "limit" | "isShared"> {
  readonly wheel: Wheel;
}

function wheelFolder(
  { wheel, isShared }: WheelRequest,
  python: Python,
): string {
  const name = wheel.requirement.replace("==", "-");
  const [common, own] = ["common", "parts"].map((kind) =>
    join(packagesFolder(python), kind, `${name}-${shortHash(wheel.hashes)}`)
  );
  return isShared || existsSync(common) ? common : own;
}

export async function installWheels(
  { wheels, limit, isShared }: Resolution,
  python: Python,
  signal: AbortSignal,
): Promise<Pick<Installation, "versions" | "parts" | "failures">> {
  const versions: string[] = [];
  const parts: string[] = [];
  const failures: PackageFailure[] = [];
  for (const wheel of wheels) {
    const part = await installWheel({ wheel, limit, isShared }, python, signal);
    if (typeof part === "string") {
      versions.push(wheel.requirement);
      parts.push(part);
    } else failures.push({ what: wheel.requirement, ...part });
  }
  return { versions, parts, failures };
}

/** Gives the wheel's folder. */
export async function installWheel(
  request: WheelRequest,
  python: Python,
  signal: AbortSignal,
): Promise<string | Obstacle> {
  const { wheel: { requirement, hashes, bytes }, limit } = request;
  try {
    return await makeOnce(wheelFolder(request, python), async (draft) => {
      const line = [requirement, ...hashes].join(" --hash=");
      Deno.writeTextFileSync(join(draft, "wanted.txt"), line);
      // A run cannot follow a symbolic link into uv's cache, whatever the operator's link mode is.
      const options = ["--no-deps", "--link-mode=hardlink", "--prefix=."];
      const args = ["install", ...options, "-r", "wanted.txt"];
      await uvPip(args, draft, python, signal);
      if (limit && bytes === undefined && await diskUse(draft) > limit) {
        throw new RangeError();
      }
      rewriteShebangs(join(draft, "bin"));
      // A run cannot write here, so it is compiled now. A file that is not Python 3 is no fault.
      const compileAll = [python.executable, "-I", "-S", "-m", "compileall"];
      await runProgram(
        [...compileAll, "-qq", "-x", "site-packages/.*/tests/", draft],
        signal,
      ).catch(() => signal.throwIfAborted());
    });
  } catch (error) {
    if (error instanceof RangeError) return tooLarge(limit!);
    if (!(error instanceof ProgramError)) throw error;
    return error.stderr.includes("Hash mismatch")
      ? {
        reason: "the download does not have the hash that is asked for",
        fix: "Find out which of the two is wrong.",
      }
      : { reason: error.message, fix: "Run prepare again." };
  }
}

/** Makes a wheel's programs start the run's Python, since the system's lacks their packages. */
function rewriteShebangs(bin: string): void {
  for (const { name, isFile } of existsSync(bin) ? Deno.readDirSync(bin) : []) {
    const file = join(bin, name);
    if (!isFile || Deno.statSync(file).size > 1e6) continue;
    const text = Deno.readTextFileSync(file);
    const start = /^#!(.*python.*|\/bin\/sh\n'''exec' .*\n' ''')\n/.exec(text);
    if (!start) continue;
    // The file may be a hard link into uv's cache.
    Deno.removeSync(file);
    const rewritten = `#!/usr/bin/env python3\n${text.slice(start[0].length)}`;
    Deno.writeTextFileSync(file, rewritten, { mode: 0o755 });
  }
}
