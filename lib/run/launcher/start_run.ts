/** One run, from the request to the report: copy files in, start the sandbox, and see what came of it. */

import { isUtf8 } from "node:buffer";
import { join, relative } from "node:path";
import { environmentFor } from "../../install/packages/environment.ts";
import type { SandboxRun } from "../../sandbox/open_sandboxes.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { infoOf, isWithin } from "../../util/paths.ts";
import {
  type ChangeReport,
  markTime,
  reportChanges,
  trackChanges,
} from "../../workspace/changes.ts";
import {
  copyInputs,
  type CopyPlaces,
  inCopyQueue,
} from "../../workspace/inputs.ts";
import {
  beginIsolatedCall,
  type IsolatedCall,
} from "../../workspace/isolated_folder.ts";
import {
  inFolder,
  makeFolder,
  withFileError,
} from "../../workspace/safe_files.ts";
import { writeCallFiles } from "../../workspace/workspace.ts";
import { buildCommand } from "./command.ts";
import { failedImports, MARK_VARIABLE, newMark } from "./failed_imports.ts";
import { homeFolder, linkGrantsInHome } from "./folders.ts";
import {
  type CallFiles,
  EMPTY_RESULT,
  type RunRequest,
  type ScriptResult,
} from "./messages.ts";
import { collectOutput, endsOf, shownOutput } from "./output.ts";
import { mountsForRun } from "./run_mounts.ts";
import type { LauncherState } from "./state.ts";
import fs from "node:fs";

export interface OpenRun {
  /** Resolves with all that no look has taken. */
  readonly finished: Promise<ScriptResult>;
  /** Returns nothing once the run has ended. */
  look(): Promise<ScriptResult | undefined>;
  /** @param gently Sends SIGTERM, and waits a moment before the kill. */
  stop(gently?: boolean): void;
  /** For a run that the server talks to. */
  readonly pipes?: {
    send(text?: string): void;
    receive(stream: "stdout" | "stderr"): Promise<Uint8Array | undefined>;
  };
}

const LEFT_PROCESSES =
  "It left a process running, which was ended with the call. To keep one, such as a server, call with background: true.";

/** Returns nothing if it needs the entries of a view. */
export async function startRun(
  request: RunRequest,
  launcher: LauncherState,
  signal: AbortSignal,
): Promise<OpenRun | undefined> {
  const { workspace, sandbox, whole } = request;
  using held = new DisposableStack();
  const copies: string[] = [];
  for (const { view } of request.skills) {
    const copy = await launcher.copyOf(view, held);
    if (!copy) return undefined;
    copies.push(copy);
  }
  const { system } = launcher;
  const scratch = launcher.scratch();
  const home = homeFolder(sandbox.home);
  const tmp = launcher.tmp(sandbox.tmp);
  const folder = sandbox.isolatedFolder
    ? launcher.isolatedFolder(workspace, sandbox.isolatedFolder)
    : workspace.folder;
  const projects = sandbox.project ? launcher.projects.folders : [];
  const packages = await environmentFor(request.packages, system, scratch);

  signal.throwIfAborted();
  const { isolated, notes } = await bringFiles(
    request,
    folder,
    projects,
    launcher,
  );
  held.use(isolated);
  await prepareCwd(request, folder);
  const command = buildCommand(
    { ...request, args: isolated?.args ?? request.args },
    system,
    { scratch, home, folder, projects, copies, packages },
  );
  const mounts = await mountsForRun(request, folder, launcher);
  notes.push(...linkGrantsInHome(home, request.paths.spelled));

  const stamp = join(scratch, crypto.randomUUID());
  held.defer(() => fs.rmSync(stamp, { force: true }));
  if (!whole) await markTime(stamp);
  const findChanges = whole ? undefined : await trackChanges(
    sandbox.isolatedFolder ? undefined : workspace,
    tmp,
    stamp,
  );

  const mark = newMark();
  const restoreModes = rememberModes([folder, home, tmp]);
  const run = await launcher.sandboxes.start({
    ...command,
    env: { ...command.env, [MARK_VARIABLE]: mark },
    mounts: [...mounts, ...command.mounts],
    home,
    tmp,
    rules: request.rules,
    memoryBytes: request.memoryBytes,
    waitsForAll: request.background === true,
  });
  run.notes.push(...notes);
  const ended = run.ended.finally(() => {
    restoreModes();
    launcher.projects.rescan();
  });
  if ("deno" in request.program) {
    return pipedRun({ ...run, ended }, held.move());
  }

  const pictures = new Set<string>();
  return collectRun({ ...run, ended }, request, held.move(), async () => {
    const copied = await isolated?.copyOut();
    const found = await findChanges?.();
    const changes = reportChanges(
      {
        changed: found ? [...copied?.changed ?? [], ...found.changed] : [],
        deleted: found?.deleted ?? [],
      },
      { workspace: workspace.folder, tmp },
      pictures,
    );
    return {
      ...changes,
      notes: [...copied?.notes ?? [], ...changes.notes],
      failedImports: await failedImports(tmp, mark),
    };
  });
}

/** Puts a call's `files` and `inputs`, and for an isolated run its arguments' files, where the run will find them. */
async function bringFiles(
  { workspace, files, inputs, args, cwd, paths, isInnerRun }: RunRequest,
  folder: string,
  projects: readonly string[],
  launcher: LauncherState,
): Promise<{ isolated?: IsolatedCall; notes: string[] }> {
  const places = launcher.copyPlaces(workspace);
  if (isInnerRun) {
    await writeCallFiles(workspace, files, folder);
    return { notes: [] };
  }
  if (folder === workspace.folder) {
    const { notes } = await bringIntoWorkspace({ files, inputs }, places);
    return { notes };
  }
  const written = await writeCallFiles(workspace, files);
  const isolated = await beginIsolatedCall(folder, {
    written: written.map(({ path }) => path),
    inputs,
    args,
    cwd: cwd ?? workspace.folder,
    granted: [...projects, ...paths.read, ...paths.write],
  }, places);
  return { isolated, notes: [...isolated.notes] };
}

/** `files` comes second, so that it can replace one of the inputs. */
export async function bringIntoWorkspace(
  { files, inputs }: CallFiles,
  places: CopyPlaces,
): Promise<{ changed: string[]; notes: string[] }> {
  const { workspace } = places;
  const { copies = [], notes = [] } = inputs.length > 0
    ? await inCopyQueue(places, () => copyInputs(inputs, places))
    : {};
  const written = await writeCallFiles(workspace, files);
  const paths = written.map(({ path }) => join(workspace.folder, path));
  return { changed: [...new Set([...copies, ...paths])], notes };
}

async function prepareCwd(
  { cwd, workspace }: RunRequest,
  folder: string,
): Promise<void> {
  if (cwd === undefined) return;
  const inWorkspace = isWithin(workspace.folder, cwd);
  const name = inWorkspace ? relative(workspace.folder, cwd) : cwd;
  await withFileError(name, "the working directory", () => {
    if (inWorkspace && folder !== workspace.folder) {
      makeFolder(join(folder, name));
    } else inFolder(cwd, () => {});
  });
}

/** Returns a function that undoes a `chmod -R 644 .`, after which no later run could enter to undo it. */
function rememberModes(folders: readonly string[]): () => void {
  const modes = folders.map((folder) => Deno.statSync(folder).mode!);
  return () =>
    folders.forEach((folder, index) => {
      const now = infoOf(folder)?.mode ?? 0o700;
      const lostOwnerBits = modes[index] & 0o700 & ~now;
      if (lostOwnerBits) Deno.chmodSync(folder, modes[index]);
    });
}

/** Returns what the sandbox has had to say since the last time. */
function takeRemarks(
  run: SandboxRun,
): Pick<ScriptResult, "notes" | "refusedHosts"> {
  const refusedHosts = [...run.refusedHosts.values()];
  run.refusedHosts.clear();
  return { refusedHosts, notes: run.notes.splice(0) };
}

/** A run whose output is gathered for a reply. */
function collectRun(
  run: SandboxRun,
  request: RunRequest,
  held: DisposableStack,
  findEffects: () => Promise<
    ChangeReport & Pick<ScriptResult, "failedImports">
  >,
): OpenRun {
  const { stdin, whole } = request;
  // After `end`, a quick exit would destroy the pipe while it shuts down, and Deno never frees it.
  run.stdin.write(stdin, () => run.stdin.destroy());
  const limit = whole ? LIMITS.outputBytes : LIMITS.streamBytes;
  const [out, err] = (["stdout", "stderr"] as const).map((name) =>
    collectOutput(
      run[name],
      limit,
      () => run.end(`its ${name} passed the limit of ${formatBytes(limit)}`),
    )
  );
  let state: "running" | "stopped" | "ended" = "running";

  async function report(exitCode: number | null): Promise<ScriptResult> {
    const [takenOut, takenErr] = [out.take(), err.take()];
    const remarks = takeRemarks(run);
    const effects = await findEffects();
    const result = {
      exitCode,
      ...effects,
      ...remarks,
      notes: [...remarks.notes, ...effects.notes],
    };
    if (whole) {
      const isBinary = !isUtf8(takenOut.bytes);
      return {
        ...result,
        stdout: takenOut.text,
        stderr: endsOf(takenErr.text, LIMITS.shownCharacters),
        isBinary,
      };
    }
    const stdout = shownOutput(request, "stdout", takenOut, takenErr.text);
    const stderr = shownOutput(request, "stderr", takenErr, stdout.text);
    return {
      exitCode,
      stdout: stdout.text,
      stderr: stderr.text,
      stdoutFile: stdout.file,
      stderrFile: stderr.file,
      ...effects,
      ...remarks,
      notes: result.notes.concat(stdout.note ?? [], stderr.note ?? []),
    };
  }

  async function finish(): Promise<ScriptResult> {
    using _held = held;
    const [{ exitCode, leftProcesses }] = await Promise.all([
      run.ended,
      out.ended,
      err.ended,
    ]);
    const wasStopped = state === "stopped";
    state = "ended";
    if (leftProcesses && !whole) run.notes.push(LEFT_PROCESSES);
    if (wasStopped) return await report(null);
    // A script may pass a limit and finish before it can be ended.
    return await report(run.wasEnded() ? exitCode || 1 : exitCode);
  }

  return {
    finished: finish(),
    look: async () => state === "ended" ? undefined : await report(null),
    stop(gently) {
      if (state === "running") state = "stopped";
      if (gently) run.endGently();
      else run.end();
    },
  };
}

/** A run that the server talks to while it lasts. Its results hold only notes and refusals. */
function pipedRun(run: SandboxRun, held: DisposableStack): OpenRun {
  const chunks = {
    stdout: run.stdout[Symbol.asyncIterator](),
    stderr: run.stderr[Symbol.asyncIterator](),
  };
  const report = (exitCode: number | null): ScriptResult => ({
    ...EMPTY_RESULT,
    exitCode,
    ...takeRemarks(run),
  });
  return {
    finished: run.ended.then(({ exitCode }) => report(exitCode))
      .finally(() => held.dispose()),
    look: () => Promise.resolve(report(null)),
    stop: () => run.end(),
    pipes: {
      send: (text) => void (text ? run.stdin.write(text) : run.stdin.end()),
      receive: async (stream) => (await chunks[stream].next()).value,
    },
  };
}
