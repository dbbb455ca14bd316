/** The launcher's side of its connection to the server. */

import { Buffer } from "node:buffer";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { createInstaller } from "../../install/packages/installer.ts";
import { probeSandbox } from "../../sandbox/probe.ts";
import { LIMITS } from "../../util/limits.ts";
import { messageOf } from "../../util/text.ts";
import { tooManyChanged } from "../../workspace/changes.ts";
import { inCopyQueue } from "../../workspace/inputs.ts";
import {
  beginIsolatedCall,
  type IsolatedCall,
} from "../../workspace/isolated_folder.ts";
import {
  checkFreeSpace,
  createDraft,
  type DraftFile,
  fileStateAt,
  type OpenFile,
  openRegularFile,
  withFileError,
} from "../../workspace/safe_files.ts";
import { saveFiles } from "../../workspace/save.ts";
import {
  pathInWorkspace,
  readWorkspace,
  targetInWorkspace,
} from "../../workspace/workspace.ts";
import { adoptHome, homesOfNoKind } from "./folders.ts";
import { CHUNK_BYTES, freeChunk, readFrames, writeFrame } from "./frames.ts";
import type { LauncherReply, LauncherRequest, Operations } from "./messages.ts";
import { bringIntoWorkspace, type OpenRun, startRun } from "./start_run.ts";
import {
  type LauncherState,
  openInstallTools,
  setUpLauncher,
} from "./state.ts";

/** An operation may return at once. */
type Handlers = {
  [Name in keyof Operations]: (
    ...args: Parameters<Operations[Name]>
  ) => ReturnType<Operations[Name]> | Awaited<ReturnType<Operations[Name]>>;
};

/** Answers the server until its pipe closes, then ends every script and exits. */
export async function serveRequests(entryUrl: string): Promise<never> {
  const running = new Map<number, AbortController>();
  const answers = new Set<Promise<void>>();
  const stdout = Deno.stdout.writable.getWriter();
  const runs = new Map<number, OpenRun>();
  const isolatedCalls = new Map<number, IsolatedCall>();
  const uploads = new Map<
    number,
    { path: string; target: string; draft: DraftFile }
  >();
  const downloads = new Map<number, OpenFile>();
  let lastNumber = 0;
  function keep<T>(things: Map<number, T>, thing: T): number {
    things.set(++lastNumber, thing);
    return lastNumber;
  }
  let installTools: ReturnType<typeof openInstallTools> | undefined;
  // `open` is the first request, and nothing else is asked if it fails.
  let launcher!: LauncherState;

  function closeTransfer(transfer: number): void {
    using _file = uploads.get(transfer)?.draft ?? downloads.get(transfer);
    uploads.delete(transfer);
    downloads.delete(transfer);
  }

  const handlers: Handlers = {
    async open(setup) {
      launcher = await setUpLauncher(setup, ownCode(entryUrl));
      return launcher.places;
    },
    setProjects: (named) => launcher.setProjects(named),
    homesOfNoKind,
    adoptHomes: (homes) => homes.forEach(adoptHome),

    async start(request, signal) {
      const run = await startRun(request, launcher, signal);
      if (signal.aborted) run?.stop();
      return run && keep(runs, run);
    },
    finish: (run) => runs.get(run)!.finished.finally(() => runs.delete(run)),
    look: (run) => runs.get(run)?.look(),
    stop: ({ run, gently }) => runs.get(run)?.stop(gently),
    probe: () => probeSandbox(launcher.sandboxes.runToEnd, launcher.scratch()),
    send: ({ run, text }) => runs.get(run)?.pipes?.send(text),
    receive: async ({ run, stream }) => ({
      chunk: await runs.get(run)?.pipes?.receive(stream) ?? new Uint8Array(),
    }),

    async write({ workspace, ...files }) {
      const { changed, notes } = await bringIntoWorkspace(
        files,
        launcher.copyPlaces(workspace),
      );
      const listed = changed.slice(0, LIMITS.reportedFiles).flatMap((path) => {
        const state = fileStateAt(path);
        return state
          ? { path: relative(workspace.folder, path), ...state }
          : [];
      });
      if (changed.length > LIMITS.reportedFiles) {
        notes.push(tooManyChanged(changed.length));
      }
      return { files: listed, images: [], notes };
    },
    async copyIn({ workspace, folder, inputs }) {
      const call = await beginIsolatedCall(
        launcher.isolatedFolder(workspace, folder),
        { inputs, written: [], args: [], granted: [], cwd: workspace.folder },
        launcher.copyPlaces(workspace),
      );
      return keep(isolatedCalls, call);
    },
    async copyOut(number) {
      using call = isolatedCalls.get(number)!;
      isolatedCalls.delete(number);
      return [...call.notes, ...(await call.copyOut()).notes];
    },
    read: ({ workspace, tmp, ...page }) =>
      readWorkspace(workspace, launcher.tmp(tmp), page),
    save({ workspace, ...request }) {
      const places = launcher.copyPlaces(workspace);
      return inCopyQueue(places, () => saveFiles(request, places));
    },

    openUpload: ({ workspace, path }) =>
      withFileError(path, "written", () => {
        widenPipes();
        const target = targetInWorkspace(workspace, path);
        const name = relative(workspace.folder, target);
        return keep(uploads, {
          path: name,
          target,
          draft: createDraft(target),
        });
      }),
    writeChunk({ transfer, chunk }) {
      const { path, target, draft } = uploads.get(transfer)!;
      return withFileError(path, "written", () => {
        checkFreeSpace(target, chunk.length);
        draft.write(chunk);
        freeChunk(chunk);
      });
    },
    commitUpload(transfer) {
      const { path, draft } = uploads.get(transfer)!;
      return withFileError(
        path,
        "written",
        () => ({ path, ...draft.commit() }),
      );
    },
    openDownload: ({ workspace, path }) =>
      withFileError(path, "read", () => {
        widenPipes();
        const file = openRegularFile(pathInWorkspace(workspace, path));
        return { ...file.state, transfer: keep(downloads, file) };
      }),
    readChunk: (transfer) => ({
      chunk: downloads.get(transfer)!.read(Buffer.allocUnsafeSlow(CHUNK_BYTES)),
    }),
    closeTransfer,

    async packages({ method, argument }, signal) {
      const tools = launcher
        ? {
          system: launcher.system,
          sandboxes: () => Promise.resolve(launcher.sandboxes),
        }
        : await (installTools ??= openInstallTools(ownCode(entryUrl)));
      return await createInstaller({ ...tools, signal })[method](
        argument as never,
      );
    },
  };

  async function answer(
    { id, operation, value }: LauncherRequest,
  ): Promise<void> {
    if (operation === "cancel") return running.get(id)?.abort();
    const cancel = new AbortController();
    running.set(id, cancel);
    let reply: LauncherReply;
    try {
      reply = {
        id,
        value: await handlers[operation](value as never, cancel.signal),
      };
    } catch (error) {
      reply = { id, error: messageOf(error) };
    }
    running.delete(id);
    void writeFrame(stdout, reply);
  }

  async function follow(): Promise<void> {
    for await (
      const request of readFrames<LauncherRequest>(Deno.stdin.readable)
    ) {
      const answered = answer(request);
      answers.add(answered);
      void answered.then(() => answers.delete(answered));
    }
  }

  const stopped = new Promise<void>((stop) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      Deno.addSignalListener(signal, stop);
    }
  });
  // Nothing here may depend on the folder in which the server was started.
  Deno.chdir("/");
  await Promise.race([follow(), stopped]);
  for (const cancel of running.values()) cancel.abort();
  for (const run of runs.values()) run.stop();
  await Promise.all(answers);
  await Promise.allSettled(runs.values().map(({ finished }) => finished));
  await Promise.allSettled(
    isolatedCalls.values().map((call) => call.copyOut()),
  );
  [...uploads.keys()].forEach(closeTransfer);
  await (launcher ?? await installTools)?.[Symbol.asyncDispose]();
  Deno.exit(0);
}

/** With Linux's usual 64 KiB, the two processes spend much of a transfer waking each other. */
function widenPipes(): void {
  const F_SETPIPE_SZ = 1031;
  try {
    const libc = Deno.dlopen("libc.so.6", {
      fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
    });
    for (const pipe of [0, 1]) {
      libc.symbols.fcntl(pipe, F_SETPIPE_SZ, 2 ** 20);
    }
    libc.close();
  } catch { /* Without glibc, a transfer is only slower. */ }
}

/** What the next launcher will run, outside the sandbox. */
function ownCode(entryUrl: string): string[] {
  const runtime = [
    Deno.execPath(),
    Deno.env.get("DENO_DIR") ??
      join(Deno.env.get("HOME") ?? "/", ".cache/deno"),
  ];
  if (!entryUrl.startsWith("file:") || Deno.build.standalone) return runtime;
  const folder = dirname(fileURLToPath(entryUrl));
  const [, root] = /^(.*)\/lib\/run\/launcher$/.exec(folder) ?? [];
  if (root === undefined) return [...runtime, folder];
  const source = ["lib", "main.ts", "mod.ts", "deno.json", "deno.lock"];
  return [...runtime, ...source.map((name) => join(root, name))];
}
