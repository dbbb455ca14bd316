import mime from "mime";
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import { basename, join } from "node:path";
import { environmentFor } from "../../install/packages/environment.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { isWithin } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import type { RunRequest, ScriptResult } from "../script/messages.ts";
import { changedFiles, markTime } from "./changed_files.ts";
import { collectOutput, endsOf, shownOutput } from "./collect_output.ts";
import { failedImports, MARK_VARIABLE, newMark } from "./failed_imports.ts";
import { launchOf } from "./launch_of.ts";
import type { Machine } from "./open_machine.ts";
import type { OpenRun } from "./open_run.ts";
import { pipedRun } from "./piped_run.ts";
import { projectFiles, refuseProjectInTmp } from "./project_files.ts";
import { makeFolder, writeFiles } from "./workspace_files.ts";

const LEFT_PROCESSES =
  "It left a process running, which was ended with the call. To keep one, such as a server, call with background: true.";

/** Gives nothing if it needs the entries of a view. */
export async function startRun(
  request: RunRequest,
  machine: Machine,
  signal: AbortSignal,
): Promise<OpenRun | undefined> {
  const { workspace, skills, whole } = request;
  using starting = new DisposableStack();
  const copies: string[] = [];
  for (const { view } of skills) {
    const copy = await machine.copyOf(view, starting);
    if (!copy) return undefined;
    copies.push(copy);
  }
  const scratch = machine.scratch();
  const home = machine.home(request.home);
  const tmp = machine.tmp(request.tmp);
  const { argv, env, own, isJavaScript } = launchOf(request, machine.system, {
    scratch,
    home,
    copies,
    packages: await environmentFor(
      request.packages,
      machine.system,
      scratch,
    ),
  });

  signal.throwIfAborted();
  if (isJavaScript) refuseProjectInTmp(request, tmp);
  makeFolder(workspace.folder);
  makeDeclaredFolders(request, machine.system.ownFolders);
  writeFiles(machine.guarded(workspace), request.files);
  const stamp = join(scratch, crypto.randomUUID());
  starting.defer(() => fs.rmSync(stamp, { force: true }));
  if (!whole) await markTime(stamp);

  const mark = newMark();
  const run = await machine.sandboxes.start({
    argv,
    env: { ...env, [MARK_VARIABLE]: mark },
    rules: request.rules,
    memoryBytes: request.memoryBytes,
    lingers: request.background === true,
    reach: {
      workspace: workspace.folder,
      ...{ home, tmp, own, readOnly: workspace.readOnly },
      read: request.read,
      write: request.write,
      unguarded: request.unguarded,
      closed: [
        ...workspace.closed,
        ...isJavaScript ? projectFiles(request) : [],
      ],
    },
  });
  if ("deno" in request.program) return pipedRun(run, starting.move());
  // After `end`, a quick exit would destroy the pipe while it shuts down, and Deno never frees it.
  run.stdin.write(request.stdin, () => run.stdin.destroy());
  const limit = whole ? LIMITS.outputBytes : LIMITS.streamBytes;
  const [out, err] = (["stdout", "stderr"] as const).map((name) =>
    collectOutput(
      run[name],
      limit,
      () => run.end(`its ${name} passed the limit of ${formatBytes(limit)}`),
    )
  );
  const pictures = new Set<string>();
  let state: "running" | "stopped" | "ended" = "running";

  async function report(exitCode: number | null): Promise<ScriptResult> {
    const taken = [out.take(), err.take()];
    const notes = run.notes.splice(0);
    const refusedHosts = [...run.refusedHosts];
    run.refusedHosts.clear();
    const changed = whole
      ? { files: [], images: [], notes: [] }
      : await changedFiles(workspace, tmp, stamp, pictures);
    const [stdout, stderr] = whole
      ? [{ text: taken[0].text }, { text: endsOf(taken[1].text) }]
      : [
        shownOutput(workspace, "stdout", taken[0]),
        shownOutput(workspace, "stderr", taken[1]),
      ];
    return {
      exitCode,
      stdout: stdout.text,
      stderr: stderr.text,
      ...whole && !isUtf8(taken[0].bytes) && { isBinary: true },
      stdoutFile: stdout.file,
      stderrFile: stderr.file,
      ...changed,
      refusedHosts,
      failedImports: await failedImports(tmp, mark),
      notes: [...notes, ...changed.notes],
    };
  }

  async function finish(held: DisposableStack): Promise<ScriptResult> {
    using _held = held;
    const [{ exitCode, leftProcesses }] = await Promise.all([
      run.ended,
      out.ended,
      err.ended,
    ]);
    const wasStopped = state === "stopped";
    state = "ended";
    if (leftProcesses && !whole) run.notes.push(LEFT_PROCESSES);
    // A script may pass a limit and finish before it can be ended.
    return await report(
      wasStopped ? null : run.wasEnded() ? exitCode || 1 : exitCode,
    );
  }

  return {
    finished: finish(starting.move()),
    look: async () => state === "ended" ? undefined : await report(null),
    stop() {
      if (state === "running") state = "stopped";
      run.end();
    },
  };
}

/** Only what exists can be mounted. A name such as `report.csv` is no folder's, and `reports.v2` is. */
function makeDeclaredFolders(
  { workspace, write }: RunRequest,
  ownFolders: readonly string[],
): void {
  for (const path of write) {
    const others = write.filter((other) => other !== path);
    const isCovered = [workspace.folder, ...others, ...ownFolders]
      .some((above) => isWithin(above, path));
    if (isCovered || fs.existsSync(path)) continue;
    if (
      /.\.(db|sqlite3?)$/.test(path) ||
      /[^/]\.\w+$/.test(path) && mime.getType(path)
    ) {
      throw new Error(
        `its declared file ${
          quote(basename(path))
        } does not exist. The operator can create it`,
      );
    }
    makeFolder(path);
  }
}
