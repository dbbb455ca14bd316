import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import {
  basename,
  delimiter,
  dirname,
  extname,
  join,
  relative,
} from "node:path";
import { formatBytes, LIMITS } from "../../../util/limits.ts";
import { isWithin, lineage, resolveLinks } from "../../../util/paths.ts";
import { count, quote } from "../../../util/text.ts";
import type { Job, Program, ScriptResult, Workspace } from "../messages.ts";
import { changedFiles, markTime } from "./changed_files.ts";
import { interpreterOf } from "../interpreter_of.ts";
import { commandFor } from "./command_for.ts";
import type { System } from "./find_system.ts";
import type { Box, Mounts, Sandbox } from "./open_sandbox.ts";
import {
  cacheFolder,
  type Environment,
  pythonEnvironment,
} from "./python_environment.ts";
import { setAsideSettings, settingsIn } from "./settings_files.ts";
import { makeFolder, writeFile, writeFiles } from "./workspace_files.ts";

const LANGUAGES = {
  python: { interpreter: "python3", file: "__main__.py" },
  bash: { interpreter: "bash", file: "code.sh" },
  javascript: { interpreter: "node", file: "code.js" },
};

/** Where the whole of a stream that was cut is kept, in the workspace. */
const OUTPUT_FOLDER = "script-output";

export async function runJob(
  job: Job,
  sandbox: Sandbox,
  system: System,
  signal: AbortSignal,
): Promise<ScriptResult> {
  const { program, workspace } = job;
  const python = pythonEnvironment(job, system);
  const interpreter = "file" in program
    ? interpreterOf(program.file)
    : [LANGUAGES[program.language].interpreter];
  const command = commandFor(interpreter, job, system, python, sandbox.online);

  makeFolder(workspace.folder);
  const mode = Deno.statSync(workspace.folder).mode!;
  makeDeclaredFolders(job);
  const settings = settingsIn(workspace.folder, 1);
  const mounts = mountsFor(job, system, python, settings, interpreter[0]);
  writeFiles({ ...workspace, readOnly: mounts.readOnly }, job.files);

  return await sandbox.use(mounts, async (box) => {
    const stamp = `${box.folder}.stamp`;
    const argv = [...command, place(job, box), ...job.args];
    const env = variablesFor(job, system, python, box);
    const limit = job.whole ? LIMITS.outputBytes : LIMITS.streamBytes;
    const notes: string[] = [];
    const capture = async (name: "stdout" | "stderr"): Promise<Buffer> => {
      const bytes = await readUpTo(box[name], limit, signal);
      if (bytes.length > limit) {
        box.kill();
        notes.push(
          `It was ended, because its ${name} passed the limit of ${
            formatBytes(limit)
          }.`,
        );
      }
      return bytes.subarray(0, limit);
    };
    try {
      if (!job.whole) await markTime(stamp);
      signal.throwIfAborted();
      signal.addEventListener("abort", box.kill);
      const [code, out, err] = await Promise.all([
        box.run({ cwd: workspace.folder, argv, env }, job.stdin),
        capture("stdout"),
        capture("stderr"),
      ]);
      // A script may reach the limit and finish before it can be ended.
      const exitCode = notes.length > 0 ? code || 1 : code;
      // After `chmod -R 644 .`, no later script could enter to undo it.
      if ((Deno.statSync(workspace.folder).mode! & 0o700) < (mode & 0o700)) {
        Deno.chmodSync(workspace.folder, mode | 0o700);
      }
      notes.push(...setAsideSettings(workspace.folder, settings));
      signal.throwIfAborted();
      const changed = job.whole
        ? { files: [], images: [], notes: [] }
        : await changedFiles(workspace, stamp);
      const [stdout, stderr] = job.whole
        ? [{ text: out.toString() }, { text: ends(err.toString()) }]
        : [shown(workspace, "stdout", out), shown(workspace, "stderr", err)];
      return {
        exitCode,
        stdout: stdout.text,
        stderr: stderr.text,
        stdoutFile: stdout.file,
        stderrFile: stderr.file,
        ...changed,
        refusedHosts: box.refusedHosts(),
        notes: [...notes, ...changed.notes],
      };
    } finally {
      if (existsSync(stamp)) Deno.removeSync(stamp);
    }
  });
}

/** Only what exists can be mounted. A write to anything else would be lost without a word. */
function makeDeclaredFolders({ workspace, write }: Job): void {
  for (const path of write) {
    const isCovered = [workspace.folder, ...write].some((above) =>
      above !== path && isWithin(above, path)
    );
    if (isCovered || existsSync(path)) continue;
    if (extname(path) !== "") {
      throw new Error(
        `its declared path ${
          quote(basename(path))
        } does not exist. The operator can create it`,
      );
    }
    makeFolder(path);
  }
}

function mountsFor(
  { folder, workspace, ...declared }: Job,
  system: System,
  python: Environment,
  settings: readonly string[],
  interpreter: string,
): Mounts {
  const write = [workspace.folder, ...declared.write];
  const isWritable = (path: string): boolean =>
    write.some((above) => isWithin(above, path));
  // Node and Deno look for these in every folder above a script.
  const projectFiles = interpreter === "node" || interpreter === "deno"
    ? [...lineage(dirname(folder))].filter(isWritable).flatMap((above) =>
      ["package.json", "node_modules"].map((name) => join(above, name))
    )
    : [];
  return {
    read: [folder, ...python.read, ...declared.read],
    write,
    // /usr is for programs, but images often keep the application in /usr/src.
    closed: [system.home, "/usr/src", ...workspace.closed, ...projectFiles]
      .filter((path) => path !== "/" && existsSync(path)),
    readOnly: [
      folder,
      cacheFolder(),
      ...system.trusted,
      ...workspace.readOnly,
      ...[...settings, ...declared.write.flatMap((path) => settingsIn(path, 0))]
        .map(resolveLinks),
    ].filter((path) => isWritable(path) && existsSync(path)),
  };
}

/** Makes the box's private folders, and returns the path of the file to run. */
function place({ program: given, folder }: Job, box: Box): string {
  for (const name of ["home", "tmp"]) Deno.mkdirSync(join(box.folder, name));
  const program = "file" in given && asModule(folder, given.file) || given;
  if ("file" in program) return program.file;
  const file = join(box.folder, LANGUAGES[program.language].file);
  Deno.writeTextFileSync(file, program.code);
  // JavaScript looks for packages and modules beside the file that asks.
  if (program.language === "javascript") {
    for (const { name } of Deno.readDirSync(folder)) {
      const link = join(box.folder, name);
      if (name !== "package.json" && !existsSync(link)) {
        Deno.symlinkSync(join(folder, name), link);
      }
    }
  }
  return file;
}

/**
 * Starts a Python script that has a relative import, which works only in a
 * module of a package. `python3 -m` would put the workspace on the path.
 */
function asModule(folder: string, file: string): Program | undefined {
  const [, path] = /^([^.]+\/[^.]+)\.py$/.exec(relative(folder, file)) ?? [];
  if (!path || !/^from +\./m.test(Deno.readTextFileSync(file))) return;
  const [home, name] = [dirname(file), path.replaceAll("/", ".")]
    .map((text) => JSON.stringify(text));
  return {
    language: "python",
    code: `import runpy, sys
sys.path[0] = ${home}
runpy.run_module(${name}, run_name="__main__", alter_sys=True)`,
  };
}

function variablesFor(
  { folder, program, env }: Job,
  system: System,
  python: Environment,
  box: Box,
): Record<string, string> {
  const own = python.executable && dirname(python.executable);
  const path = own && !system.path.includes(own)
    ? [own, ...system.path]
    : system.path;
  const modules = "code" in program
    ? ["scripts", "assets"].map((name) => join(folder, name))
    : [];
  return {
    ...system.env,
    ...env,
    PATH: path.join(delimiter),
    HOME: join(box.folder, "home"),
    TMPDIR: join(box.folder, "tmp"),
    // A folder with the delimiter in its name would be read as two.
    PYTHONPATH: [folder, ...modules, ...python.path]
      .filter((item) => !item.includes(delimiter)).join(delimiter),
    ...system.python && { PYTHONUSERBASE: system.python.userBase },
    NODE_USE_ENV_PROXY: "1",
    DENO_NO_UPDATE_CHECK: "1",
    NO_COLOR: "1",
    ..."code" in program && { SKILL_DIR: folder },
  };
}

/** Reads to the end, or until it has more than `limit` bytes. */
async function readUpTo(
  stream: ReadableStream<Uint8Array>,
  limit: number,
  signal: AbortSignal,
): Promise<Buffer> {
  const reader = stream.getReader();
  const stop = (): void => void reader.cancel().catch(() => {});
  signal.addEventListener("abort", stop);
  const chunks: Uint8Array[] = [];
  for (let length = 0; length <= limit;) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    length += value.length;
  }
  stop();
  return Buffer.concat(chunks);
}

/** A stream's text for the reply. What is too long is also saved whole. */
function shown(
  workspace: Workspace,
  name: string,
  bytes: Buffer,
): { text: string; file?: string } {
  const text = bytes.toString();
  if (text.length <= 2 * LIMITS.shownCharacters) return { text };
  const file = `${OUTPUT_FOLDER}/${name}-${
    crypto.randomUUID().slice(0, 8)
  }.txt`;
  try {
    writeFile(workspace, file.split("/"), bytes);
    return { text: ends(text, ` All of it is in ${file}.`), file };
  } catch {
    return { text: ends(text, ` ${file} could not be written.`) };
  }
}

function ends(text: string, where = ""): string {
  const kept = LIMITS.shownCharacters;
  if (text.length <= 2 * kept) return text;
  return `${text.slice(0, kept)}\n[${
    count(text.length - 2 * kept, "character")
  } left out.${where}]\n${text.slice(-kept)}`.toWellFormed();
}
