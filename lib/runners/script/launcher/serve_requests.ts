import { Buffer } from "node:buffer";
import { mkdtempSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { readLines } from "../../../util/lines.ts";
import { isWithin, resolveLinks } from "../../../util/paths.ts";
import { messageOf } from "../../../util/text.ts";
import {
  CALLERS_FOLDER,
  type Operations,
  type Reply,
  type Request,
} from "../messages.ts";
import { findPython, findSystem, type System } from "./find_system.ts";
import { openSandbox, type Sandbox } from "./open_sandbox.ts";
import { prepareEnvironment } from "./python_environment.ts";
import { removeTree } from "./remove_tree.ts";
import { runJob } from "./run_job.ts";
import { makeFolder, readWorkspace } from "./workspace_files.ts";

/** Answers the server until its pipe closes, then ends every script and exits. */
export async function serveRequests(entryUrl: string): Promise<never> {
  const running = new Map<number, AbortController>();
  const answers = new Set<Promise<void>>();
  const stdout = Deno.stdout.writable.getWriter();
  // `open` is the first request, and nothing else is asked if it fails.
  let sandbox!: Sandbox;
  let system: System;
  let temporary: string | undefined;

  const operations: Operations = {
    async open(setup) {
      const scratch = setup.scratch ?? makeScratch();
      const own = mkdtempSync(join(scratch, "l"));
      // The launcher without network lives as long as the server does.
      temporary = setup.hosts !== true && setup.hosts.length === 0
        ? scratch
        : own;
      const workspace = makeWorkspace(setup.workspace ?? join(scratch, "work"));
      // A folder can be closed to a script only if it is there when the script starts.
      if (setup.shared) makeFolder(join(workspace, CALLERS_FOLDER));
      Deno.chdir(own);
      system = await findSystem(workspace, ownCode(entryUrl));
      sandbox = await openSandbox(setup, own, system);
      return { scratch, workspace };
    },
    run: (job, signal) => runJob(job, sandbox, system, signal),
    read: (request) => Promise.resolve(readWorkspace(request)),
    prepare: async (packages, signal) =>
      prepareEnvironment(await findPython(), packages, signal),
  };

  async function answer({ id, operation, argument }: Request): Promise<void> {
    if (operation === "cancel") return running.get(id)?.abort();
    const cancel = new AbortController();
    running.set(id, cancel);
    const reply: { -readonly [K in keyof Reply]: Reply[K] } = { id };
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
  await Promise.all(answers);
  await sandbox?.close();
  if (temporary) await removeTree(temporary);
  Deno.exit(0);
}

/** A socket's path must be short, and the sandbox puts it unquoted in a command. */
function makeScratch(): string {
  const preferred = resolveLinks(Deno.env.get("TMPDIR") || "/tmp");
  const parent = /^\/[\w./-]{1,40}$/.test(preferred) ? preferred : "/tmp";
  return Deno.realPathSync(mkdtempSync(join(parent, "effector-")));
}

function makeWorkspace(path: string): string {
  const real = resolveLinks(path);
  if (isWithin(real, resolveLinks(Deno.env.get("HOME") || "/"))) {
    throw new Error(
      `--workspace=${path} would open the home folder to scripts. Give a folder of its own`,
    );
  }
  try {
    Deno.mkdirSync(real, { recursive: true });
  } catch (error) {
    throw new Error(`--workspace cannot be made: ${messageOf(error)}`);
  }
  return real;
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
  const [, root] = /^(.*)\/lib\/runners\/script\/launcher$/.exec(folder) ?? [];
  return runtime.concat(
    root === undefined
      ? folder
      : ["lib", "main.ts", "mod.ts", "deno.json", "deno.lock"].map((name) =>
        join(root, name)
      ),
  );
}
