import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { type Duplex, PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { parseJson } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { infoOf } from "../../util/paths.ts";
import { quote, truncate } from "../../util/text.ts";
import type { Confined, ConfinedCommand } from "../back_end.ts";
import { bwrapArguments } from "./bwrap_arguments.ts";
import { resourceUse } from "./resource_use.ts";

const [STATUS, OPTIONS, INFO] = [3, 4, 5];
const [O_CLOEXEC, O_PATH] = [0o2000000, 0o10000000];

/**
 * A run's first process, whose end is the end of all the others. It is the only
 * shell code in a call, and takes the command as data. It says when the sandbox
 * is set up, and whether the command left a process that does not end by itself.
 * A job skips the low process ids, or a later run would take itself for the job.
 */
const FIRST_PROCESS = `printf + >&${STATUS}
others() { kill -0 -1 2>/dev/null; }
if [ "$0" = waitsForAll ]; then (for _ in $(seq 200); do (:); done); fi
("$@") ${STATUS}>&-
code=$?
while [ "$0" = waitsForAll ] && others; do sleep 0.2; done
others && sleep 0.1 && others && printf left >&${STATUS}
exit $code`;

/**
 * The descriptors that a child would inherit: those that whoever started the
 * server left open, and the Unix sockets of `node:net`, other sandboxes' proxies among them.
 */
function inheritedDescriptors(): number[] {
  return [...Deno.readDirSync("/proc/self/fdinfo")].flatMap(({ name }) => {
    try {
      const info = Deno.readTextFileSync(`/proc/self/fdinfo/${name}`);
      const flags = parseInt(/^flags:\s*(\d+)/m.exec(info)![1], 8);
      return flags & O_CLOEXEC ? [] : Number(name);
    } catch {
      return [];
    }
  });
}

/** A process cannot raise a hard limit that `ulimit` or a container has set. */
function withinOwnLimit(name: string, wanted: number): number {
  const limits = Deno.readTextFileSync("/proc/self/limits");
  const hard = new RegExp(`^Max ${name} +\\S+ +(\\d+)`, "m").exec(limits)?.[1];
  return Math.min(wanted, Number(hard ?? Infinity));
}

function openWithoutLinks(path: string): number {
  const descriptor = fs.openSync(path, O_PATH);
  if (fs.readlinkSync(`/proc/self/fd/${descriptor}`) === path) {
    return descriptor;
  }
  fs.closeSync(descriptor);
  throw new Error(`${quote(path)} has become a link`);
}

/** @param bwrap The words that start bubblewrap in the run's network. */
export async function startConfined(
  [program, ...bwrap]: readonly string[],
  command: ConfinedCommand,
): Promise<Confined> {
  const { argv, memoryBytes, waitsForAll } = command;
  using opened = new DisposableStack();
  const open = (path: string): number =>
    opened.adopt(openWithoutLinks(path), fs.closeSync);
  const stdio: (number | "pipe")[] = Array(INFO + 1).fill("pipe");
  const texts = new Map<number, string | Uint8Array>();
  const args = bwrapArguments(command, {
    kindOf(path) {
      const { isDirectory = true, isFile } = infoOf(path) ?? {};
      return isDirectory ? "folder" : isFile ? "file" : "other";
    },
    // Deno moves descriptors one by one, so each takes a number that no other can have.
    hand(item) {
      const descriptor = open("open" in item ? item.open : "/dev/null");
      stdio[descriptor] = "open" in item ? descriptor : "pipe";
      if ("text" in item) texts.set(descriptor, item.text);
      return String(descriptor);
    },
  });
  for (const stray of inheritedDescriptors()) {
    stdio[stray] ??= open("/dev/null");
  }

  // The stated limits are watched for the whole run. These count threads and
  // untouched memory too, so they only bound the time between two looks.
  const limits = [
    `--data=${withinOwnLimit("data size", 2 * memoryBytes + 2 ** 30)}`,
    `--nproc=${withinOwnLimit("processes", 8 * LIMITS.runProcesses)}`,
    `--fsize=${withinOwnLimit("file size", LIMITS.runFileBytes)}`,
    "--core=0",
  ];
  const first = [
    "/bin/sh",
    "-c",
    FIRST_PROCESS,
    waitsForAll ? "waitsForAll" : "sh",
  ];
  const child = spawn(
    program,
    [
      ...bwrap,
      "--args",
      String(OPTIONS),
      "--",
      "prlimit",
      ...limits,
      ...first,
      ...argv,
    ],
    { cwd: "/", env: {}, stdio: Array.from(stdio, (io) => io ?? "ignore") },
  );
  opened.dispose();
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  const pipes = [...child.stdio] as Duplex[];
  for (const pipe of pipes) pipe?.on("error", () => {});
  // What has no reader when the process exits is thrown away.
  const [stdout, stderr] = [pipes[1], pipes[2]].map((pipe) =>
    pipe.pipe(new PassThrough())
  );
  const exited = once(child, "exit");
  // The variables go through a pipe, where no other user can read them.
  pipes[OPTIONS].end(["--info-fd", INFO, ...args, ""].join("\0"));
  for (const [descriptor, text] of texts) pipes[descriptor].end(text);

  let [status, info] = ["", ""];
  const said = pipes[STATUS].on(
    "data",
    (data) => status += data.subarray(0, 8),
  );
  const silent = once(said, "close");
  await Promise.all([
    // `text` would destroy the pipe while it shuts down, and Deno never frees such a pipe.
    once(pipes[INFO].on("data", (data) => info += data), "close"),
    Promise.race([once(said, "data"), silent, exited]),
  ]);
  const ended = Promise.all([exited, silent]).then(([[code]]) => {
    pipes.slice(STATUS).forEach((pipe) => pipe?.destroy());
    return { exitCode: code ?? 137, leftProcesses: status.includes("left") };
  });
  if (!status && (await ended, !status)) {
    const cause = truncate((await text(stderr)).trim(), 1000);
    throw new Error(`the sandbox cannot start: ${cause}`);
  }
  const { "child-pid": pid } = parseJson(info) as { "child-pid": number };
  return {
    stdin: child.stdin!,
    stdout,
    stderr,
    ended,
    kill(signal) {
      try {
        if (child.exitCode === null && child.signalCode === null) {
          // The first process ignores all but SIGKILL, so another signal goes to its group.
          Deno.kill(signal === "SIGKILL" ? pid : -pid, signal);
        }
      } catch { /* It has just ended. */ }
    },
    usage: () => resourceUse(pid),
  };
}
