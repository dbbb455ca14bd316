import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { packageName } from "../../../util/requirement.ts";
import { parseToml } from "../../../skills/format/toml.ts";
import {
  asList,
  asObject,
  type JsonObject,
  parseJson,
} from "../../../util/json.ts";
import { inParallel } from "../in_parallel.ts";
import type { Obstacle, Solution, Wheel } from "../installer.ts";
import type { PackageList } from "../package_list.ts";
import { inDraft, type Interpreter, packagesFolder } from "./cache.ts";
import { ProgramError } from "./run_program.ts";
import { uvPip } from "./uv.ts";
import { installedWheel } from "./wheels.ts";

const NO_WHEEL = "Install it for python3 yourself, if you trust its build.";

/** Has uv choose versions, and prefer those of `preferred`. */
export async function solvePython(
  list: PackageList,
  preferred: readonly string[],
  python: Interpreter,
  signal: AbortSignal,
): Promise<Solution | Obstacle> {
  const packages = await compile(list, preferred, python, signal);
  if ("reason" in packages) return packages;
  const wheels = await inParallel(packages, async (entry): Promise<Wheel> => {
    const files = asList(entry.wheels).map(asObject);
    const declared = (list.hashes ?? []).map((line) => line.split(" "))
      .filter(([name]) => name === entry.name).map(([, hash]) => hash);
    const listed = files.flatMap(({ hashes }) => {
      const { sha256 } = asObject(hashes);
      return sha256 ? `sha256:${sha256}` : [];
    });
    const wheel = {
      requirement: `${entry.name}==${entry.version}`,
      hashes: declared.length > 0 ? declared : listed.sort(),
    };
    const isThere = installedWheel(wheel, python) !== undefined;
    return { ...wheel, bytes: isThere ? 0 : await sizeOf(files[0] ?? {}) };
  });
  return { wheels, versions: wheels.map(({ requirement }) => requirement) };
}

/** Names each of these versions that is older than another which would do, but for a wheel. */
export async function olderForTheirWheels(
  versions: readonly string[],
  { requirements, constraints = [] }: PackageList,
  python: Interpreter,
  signal: AbortSignal,
): Promise<string[]> {
  // uv's resolver blames a wheel even where a release needs a newer Python. Its listing does not.
  const listing = await inDraft(packagesFolder(python), (draft) => {
    for (const version of versions) {
      const name = version.replaceAll("-", "_").replace("==", "-");
      Deno.mkdirSync(join(draft, `${name}.dist-info`));
    }
    const args = ["--outdated", "--format=json", `--target=${draft}`];
    return uvPip("list", args, python, signal);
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

function compile(
  list: Omit<PackageList, "ecosystem">,
  preferred: readonly string[],
  python: Interpreter,
  signal: AbortSignal,
): Promise<JsonObject[] | Obstacle> {
  const { requirements, constraints = [], pins = [], excluded = [] } = list;
  return inDraft(packagesFolder(python), async (draft) => {
    const file = (name: string, lines: readonly string[]): string => {
      Deno.writeTextFileSync(join(draft, name), lines.join("\n"));
      return join(draft, name);
    };
    // uv keeps the versions that it finds in its output file.
    const output = file("pylock.toml", [
      'lock-version = "1.0"\ncreated-by = "uv"',
      ...preferred.map((one) =>
        one.replace(/(.*)==(.*)/, '[[packages]]\nname = "$1"\nversion = "$2"')
      ),
      ...preferred.length === 0 ? ["packages = []"] : [],
    ]);
    const args = [
      file("wanted.txt", requirements),
      `--constraints=${file("bounds.txt", [...constraints, ...pins])}`,
      ...excluded.length ? [`--excludes=${file("not.txt", excluded)}`] : [],
      `--output-file=${output}`,
    ];
    try {
      await uvPip("compile", args, python, signal);
    } catch (error) {
      const obstacle = error instanceof ProgramError && obstacleIn(error, list);
      if (!obstacle) throw error;
      return obstacle;
    }
    const parsed = parseToml(Deno.readTextFileSync(output));
    if ("problem" in parsed) throw new Error(`uv wrote ${parsed.problem}`);
    return asList(parsed.value.packages).map(asObject).filter((
      { name, version },
    ) => packageName(`${name}==${version}`));
  });
}

/** Any other error, such as an index that is down, is no fault of a requirement. */
function obstacleIn(
  { stderr }: ProgramError,
  { pins }: Pick<PackageList, "pins">,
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
    fix: pins?.length
      ? "Run prepare with --upgrade, to choose other versions than the lock's."
      : "Change the versions that are asked for.",
  };
}

async function sizeOf(
  { size, url, path }: JsonObject,
): Promise<number | undefined> {
  if (typeof size === "number") return size;
  try {
    if (path) return Deno.statSync(String(path)).size;
    const address = String(url);
    if (address.startsWith("file:")) {
      return Deno.statSync(fileURLToPath(address)).size;
    }
    const { ok, headers } = await fetch(address, {
      method: "HEAD",
      signal: AbortSignal.timeout(10_000),
    });
    return ok && Number(headers.get("content-length")) || undefined;
  } catch {
    return undefined;
  }
}
