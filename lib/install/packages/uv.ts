/** Runs uv, and reads its answers. No command here runs any code of a package. */

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Python } from "../../sandbox/find_system.ts";
import { parseToml } from "../../skills/format/toml.ts";
import { asList, asObject, type JsonObject } from "../../util/json.ts";
import { packageName } from "../../util/requirement.ts";
import { messageOf } from "../../util/text.ts";
import { inDraft, packagesFolder } from "./cache.ts";
import type { Obstacle, PackageList } from "./package_list.ts";
import { ProgramError, type PythonTools, runProgram } from "./programs.ts";

/** The first that writes a `pylock.toml`. */
export const OLDEST_UV = "0.6.15";

export function builtWheelsFolder(python: Python): string {
  return join(packagesFolder(python), "built");
}

/** Runs `uv pip` in a folder, with the wheels that were built here beside the index's. */
export async function uvPip(
  args: readonly string[],
  folder: string,
  { python, signal }: PythonTools,
  settings = "",
): Promise<string> {
  const built = builtWheelsFolder(python);
  Deno.mkdirSync(built, { recursive: true });
  // Without this file, uv would take the settings of a project above the cache.
  Deno.writeTextFileSync(join(folder, "uv.toml"), settings);
  const options = [
    "--quiet",
    "--python",
    python.executable,
    `--find-links=${pathToFileURL(built)}`,
  ];
  try {
    return await runProgram(["uv", "pip", ...args, ...options], signal, folder);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) {
      throw new Error("uv is not on PATH. Install it with: pip install uv");
    }
    if (!/unexpected argument|invalid value/.test(messageOf(error))) {
      throw error;
    }
    throw new Error(
      `this uv is older than ${OLDEST_UV}. Upgrade it with: pip install --upgrade uv`,
    );
  }
}

export interface CompileOptions {
  /** Versions to keep where they fit. */
  readonly preferred: readonly string[];
  /**
   * The packages that may come as source archives. uv is told that they have no
   * dependencies, since it would build them to find out.
   */
  readonly sources?: readonly string[];
  /** Looks only at the requirements themselves, which must all be in `sources`. */
  readonly withoutDependencies?: boolean;
  /** Does not trust what uv remembers of the index. */
  readonly refresh?: boolean;
}

/** Chooses versions, and gives the entries of the `pylock.toml` that uv writes. */
export function compile(
  { requirements, constraints = [], pins = [], excluded = [] }: PackageList,
  { preferred, sources = [], withoutDependencies, refresh }: CompileOptions,
  tools: PythonTools,
): Promise<JsonObject[] | Obstacle> {
  return inDraft(packagesFolder(tools.python), async (draft) => {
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
      ...withoutDependencies ? ["--no-deps"] : [
        "--only-binary=:all:",
        ...sources.map((name) => `--no-binary=${name}`),
      ],
      ...refresh ? ["--refresh"] : [],
    ];
    const metadata = sources.map((name) =>
      `[[dependency-metadata]]\nname = "${name}"\n`
    );
    try {
      await uvPip(args, draft, tools, metadata.join(""));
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
  if (unbuilt) {
    return {
      reason: `${unbuilt[1]} has no wheel for this machine`,
      fix: "Install it for python3 yourself.",
      unbuilt: unbuilt[1],
    };
  }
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
