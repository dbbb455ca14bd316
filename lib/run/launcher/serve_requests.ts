import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { createInstaller } from "../../install/packages/installer.ts";
import { findProgram, findPython } from "../../sandbox/find_system.ts";
import { readLines } from "../../util/lines.ts";
import { messageOf } from "../../util/text.ts";
import type {
  LauncherReply,
  LauncherRequest,
  Operations,
} from "../script/messages.ts";
import { type Machine, openMachine } from "./open_machine.ts";
import type { OpenRun } from "./open_run.ts";
import { readWorkspace } from "./read_workspace.ts";
import { startRun } from "./start_run.ts";
import { locateFile, writeFiles } from "./workspace_files.ts";

/** Answers the server until its pipe closes, then ends every script and exits. */
export async function serveRequests(entryUrl: string): Promise<never> {
  const running = new Map<number, AbortController>();
  const answers = new Set<Promise<void>>();
  const stdout = Deno.stdout.writable.getWriter();
  const runs = new Map<number, OpenRun>();
  let nextRun = 0;
  let python: ReturnType<typeof findPython> | undefined;
  // `open` is the first request, and nothing else is asked if it fails.
  let machine!: Machine;

  const operations: Operations = {
    async open(setup) {
      machine = await openMachine(setup, ownCode(entryUrl));
      return machine.places;
    },
    async start(request, signal) {
      const run = await startRun(request, machine, signal);
      if (!run) return undefined;
      if (signal.aborted) run.stop();
      runs.set(++nextRun, run);
      return nextRun;
    },
    finish: (run) => runs.get(run)!.finished.finally(() => runs.delete(run)),
    look: async (run) => await runs.get(run)?.look(),
    stop: (run) => Promise.resolve(runs.get(run)?.stop()),
    write: ({ workspace, files }) =>
      Promise.resolve(writeFiles(machine.guarded(workspace), files)),
    locate: ({ workspace, path, writes }) =>
      Promise.resolve(locateFile(machine.guarded(workspace), path, writes)),
    send: ({ run, text }) => Promise.resolve(runs.get(run)?.pipes?.send(text)),
    receive: async ({ run, stream }) =>
      await runs.get(run)?.pipes?.receive(stream),
    read: (request) => readWorkspace(request, machine.tmp(request.tmp)),
    async packages({ method, argument }, signal) {
      const found = machine?.system.python ?? await (python ??= findPython());
      return await createInstaller(found, signal)[method](argument as never);
    },
    absent: (programs) =>
      Promise.resolve(programs.filter((name) => !findProgram(name))),
  };

  async function answer(
    { id, operation, argument }: LauncherRequest,
  ): Promise<void> {
    if (operation === "cancel") return running.get(id)?.abort();
    const cancel = new AbortController();
    running.set(id, cancel);
    const reply: { -readonly [K in keyof LauncherReply]: LauncherReply[K] } = {
      id,
    };
    try {
      reply.value = await operations[operation](
        argument as never,
        cancel.signal,
      );
    } catch (error) {
      reply.error = messageOf(error);
    }
    running.delete(id);
    // A failed write means that the server has gone, and stdin ends with it.
    stdout.write(Buffer.from(`${JSON.stringify(reply)}\n`)).catch(() => {});
  }

  async function follow(): Promise<void> {
    for await (const line of readLines(Deno.stdin.readable, Infinity)) {
      const answered = answer(JSON.parse(line as string));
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
  // A line that the server's death cut short is no JSON.
  await Promise.race([follow().catch(() => {}), stopped]);
  for (const cancel of running.values()) cancel.abort();
  for (const run of runs.values()) run.stop();
  await Promise.all(answers);
  await Promise.allSettled(runs.values().map(({ finished }) => finished));
  await machine?.close();
  Deno.exit(0);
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
  return runtime.concat(
    root === undefined
      ? folder
      : ["lib", "main.ts", "mod.ts", "deno.json", "deno.lock"].map((name) =>
        join(root, name)
      ),
  );
}
