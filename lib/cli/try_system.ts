/** Tries the sandbox, each interpreter inside it, and each program that the server itself starts. */

import { packagesOf, sharedPackages } from "../install/packages/packages_of.ts";
import { OLDEST_UV } from "../install/packages/uv.ts";
import { defaultDeno } from "../mcp/create_core.ts";
import type { Core } from "../mcp/protocol/core.ts";
import type { Language } from "../run/launcher/messages.ts";
import type { Lack } from "../run/missing/lack.ts";
import { isDenoSkill } from "../run/runner.ts";
import { createScheduler } from "../run/scheduler.ts";
import { openScripts } from "../run/script/open_scripts.ts";
import { installCommand } from "../sandbox/install_command.ts";
import type { ProbeResult } from "../sandbox/probe.ts";
import { listFiles } from "../skills/files/files.ts";
import { messageOf } from "../util/text.ts";
import { UserError } from "../util/user_error.ts";

export interface Readiness {
  /** A skill, or a part of the system. */
  readonly name: string;
  readonly version?: string;
  readonly missing: readonly Lack[];
  /** What the probe found, for the sandbox. */
  readonly promises?: readonly ProbeResult[];
}

/** With its program, the files that need it, and code that prints its version. */
const INTERPRETERS: Record<
  Language,
  [program: string, files: RegExp, code: string]
> = {
  python: ["python3", /\.py$/, "import sys; print(sys.version.split()[0])"],
  bash: ["bash", /\.(ba)?sh$/, "echo $BASH_VERSION"],
  javascript: [
    "node",
    /\.[cm]?js$/,
    "console.log(process.versions.deno ? `Deno ${process.versions.deno}` : process.version)",
  ],
};

export async function trySystem(core: Core): Promise<Readiness[]> {
  const { settings, library } = core;
  const shared = sharedPackages(settings);
  const ecosystems = new Set(
    library.skills.flatMap((skill) => packagesOf(skill, shared).lists)
      .map(({ list }) => list).concat(shared.lists).map(({ ecosystem }) =>
        ecosystem
      ),
  );
  const runsScripts = settings.scripts !== false;
  return [
    ...await trySandbox(core, { isThorough: true }),
    await tryProgram(
      "deno",
      "npm install -g deno",
      settings.execute && library.skills.some(isDenoSkill),
      settings.deno ?? defaultDeno(),
    ),
    tooOld(
      await tryProgram(
        "uv",
        "pip install uv",
        runsScripts && ecosystems.has("python"),
      ),
    ),
    // Deno can run npm itself, unless this is the compiled binary.
    await tryProgram(
      "npm",
      installCommand(["npm"]),
      runsScripts && ecosystems.has("npm") && Deno.build.standalone,
    ),
    await tryProgram(
      "git",
      installCommand(["git"]),
      settings.sources.some(({ url }) => url),
    ),
  ];
}

function tooOld(uv: Readiness): Readiness {
  if (
    !uv.version ||
    uv.version.localeCompare(OLDEST_UV, "en", { numeric: true }) >= 0
  ) return uv;
  const what = `It is older than ${OLDEST_UV}`;
  return {
    ...uv,
    missing: [{ what, command: "pip install --upgrade uv", isNeeded: true }],
  };
}

/** @param isThorough Probes it again, and tries each interpreter in it. */
export async function trySandbox(
  core: Core,
  { isThorough = false } = {},
): Promise<Readiness[]> {
  const { settings, library, enforcer, accessFor } = core;
  const { deno = defaultDeno(), scripts: mode } = settings;
  const scheduler = createScheduler(settings);
  await using opened = new AsyncDisposableStack();
  opened.defer(scheduler.close);
  let scripts;
  try {
    scripts = await openScripts({
      settingsNow: () => settings,
      deno,
      scheduler,
      enforcer,
      library,
      accessFor,
    });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [
      {
        name: "sandbox",
        missing: [{
          what: "It does not start",
          fix: error.message,
          isNeeded: mode !== false,
        }],
      },
    ];
  }
  opened.defer(scripts.close);

  const tried: Readiness[] = [{ name: "sandbox", missing: [] }];
  if (!isThorough) return tried;
  tried[0] = { ...tried[0], promises: await scripts.probe() };

  for (const [language, [name, files, code]] of Object.entries(INTERPRETERS)) {
    const program = { code, language: language as Language };
    const { exitCode, stdout, stderr } = await scripts.run(
      {
        skills: [],
        isSkillsOwn: false,
        program,
        args: [],
        stdin: "",
        files: {},
      },
      { access: accessFor(), settings },
    ).catch((error) => ({
      exitCode: null,
      stdout: "",
      stderr: messageOf(error),
    }));
    const isUsed = (): boolean =>
      library.skills.some((skill) =>
        listFiles({ library, isVisible: () => false }, skill).some((path) =>
          files.test(path)
        )
      );
    tried.push(
      exitCode === 0 ? { name, version: stdout.trim(), missing: [] } : lacking(
        name,
        `It does not run in the sandbox: ${stderr.trim().split("\n").at(-1)}`,
        installCommand([name]),
        mode === "any" || mode && isUsed(),
      ),
    );
  }
  return tried;
}

async function tryProgram(
  name: string,
  install: string,
  isNeeded: boolean,
  path = name,
): Promise<Readiness> {
  const output = await Promise.try(() =>
    new Deno.Command(path, { args: ["--version"], cwd: "/" }).output()
  ).catch(() => undefined);
  const [version] = /\d[\d.]*/.exec(new TextDecoder().decode(output?.stdout)) ??
    [];
  return output?.success
    ? { name, version, missing: [] }
    : lacking(name, "It cannot be started", install, isNeeded);
}

function lacking(
  name: string,
  what: string,
  command: string,
  isNeeded: boolean,
): Readiness {
  return { name, missing: [{ what, command, isNeeded }] };
}
