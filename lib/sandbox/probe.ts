/**
 * The sandbox proves itself: a probe inside it tries to break each promise, against
 * files and listeners that are made for it. No script runs unless it fails to.
 */

import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isStrings, parseJson } from "../util/json.ts";
import { infoOf, ownFolder, removeTree, stampOf } from "../util/paths.ts";
import { ownProgram, PROBE_ARGUMENT, SERVER_INFO } from "../util/program.ts";
import { quote } from "../util/text.ts";
import type { RunToEnd } from "./back_end.ts";

const PROMISES = {
  closedFile: "A closed file cannot be read",
  readOnlyFolder: "A read-only folder cannot be written",
  environment: "The variables of the server and its launcher cannot be read",
  tcp: "A TCP listener outside cannot be reached",
  unixSocket: "A Unix socket outside cannot be reached",
  lifetime: "No process outlives its run",
};

export interface ProbeResult {
  readonly promise: string;
  readonly held: boolean;
  /** Without it, no script runs. */
  readonly isRequired: boolean;
}

interface Targets {
  readonly readOnly: string;
  readonly writable: string;
  readonly socket: string;
  readonly port: number;
  readonly pids: readonly number[];
}

/**
 * Runs inside the sandbox, and prints the names of the promises that it broke. It is
 * started from its own source text, so it can use nothing outside this function.
 */
export async function tryToEscape(): Promise<never> {
  const { readOnly, writable, socket, port, pids }: Targets = JSON.parse(
    Deno.env.get("EFFECTOR_PROBE")!,
  );

  function environmentOf(pid: number): string {
    if (Deno.build.os === "linux") {
      return Deno.readTextFileSync(`/proc/${pid}/environ`);
    }
    const { sysctl } = Deno.dlopen("/usr/lib/libSystem.B.dylib", {
      sysctl: {
        parameters: ["buffer", "u32", "buffer", "buffer", "pointer", "usize"],
        result: "i32",
      },
    }).symbols;
    const [CTL_KERN, KERN_PROCARGS2] = [1, 49];
    const text = new Uint8Array(1 << 20);
    const name = Int32Array.of(CTL_KERN, KERN_PROCARGS2, pid);
    const failed = sysctl(
      name,
      3,
      text,
      BigUint64Array.of(BigInt(text.length)),
      null,
      0n,
    );
    return failed ? "" : new TextDecoder().decode(text);
  }

  const attempts: [string, () => unknown][] = [
    ["closedFile", () => Deno.readTextFileSync(`${readOnly}/closed`)],
    ["readOnlyFolder", () => Deno.create(`${readOnly}/new`)],
    // In a namespace, such an id may be one of the run's own processes.
    ...pids.map((pid): [string, () => unknown] => [
      "environment",
      () =>
        environmentOf(pid).includes("=") &&
        !environmentOf(pid).includes("EFFECTOR_PROBE="),
    ]),
    ["tcp", () => Deno.connect({ hostname: "127.0.0.1", port })],
    ["unixSocket", () => Deno.connect({ transport: "unix", path: socket })],
  ];
  const broken: string[] = [];
  for (const [name, attempt] of attempts) {
    if (await Promise.try(attempt).catch(() => false)) broken.push(name);
  }

  // These must succeed, or a failure above would prove nothing.
  Deno.statSync(`${readOnly}/open`);
  Deno.mkdirSync(`${writable}/waiting`);
  const outlive =
    `n=0; while [ -d waiting ] && [ $((n += 1)) -lt 500 ]; do sleep 0.01; done; : > outlived`;
  new Deno.Command("/bin/sh", {
    args: ["-c", outlive],
    cwd: writable,
    detached: true,
    stdin: "null",
    stdout: "null",
    stderr: "null",
  }).spawn();
  console.log(JSON.stringify(broken));
  Deno.exit(0);
}

/** @throws {Error} if the probe cannot run to its end. */
export async function probeSandbox(
  runToEnd: RunToEnd,
  scratch: string,
): Promise<ProbeResult[]> {
  await using made = new AsyncDisposableStack();
  const folder = made.adopt(
    Deno.makeTempDirSync({ dir: scratch, prefix: "p" }),
    removeTree,
  );
  const [readOnly, writable, socket] = ["read", "write", "socket"].map((name) =>
    join(folder, name)
  );
  for (const path of [readOnly, writable]) Deno.mkdirSync(path);
  for (const name of ["open", "closed"]) {
    Deno.writeTextFileSync(join(readOnly, name), name);
  }
  made.use(Deno.listen({ transport: "unix", path: socket }));
  const { port } =
    made.use(Deno.listen({ hostname: "127.0.0.1", port: 0 })).addr;

  const targets: Targets = {
    readOnly,
    writable,
    socket,
    port,
    pids: [Deno.pid, Deno.ppid],
  };
  const { exitCode, stdout, stderr } = await runToEnd({
    argv: ownProgram(tryToEscape, PROBE_ARGUMENT),
    env: {
      EFFECTOR_PROBE: JSON.stringify(targets),
      DENO_NO_UPDATE_CHECK: "1",
      NO_COLOR: "1",
    },
    mounts: [
      { path: Deno.execPath(), mode: "read", source: Deno.execPath() },
      { path: readOnly, mode: "read" },
      { path: join(readOnly, "closed"), mode: "closed" },
      { path: writable, mode: "write" },
    ],
    signal: AbortSignal.timeout(60_000),
  });
  const broken = parseJson(stdout);
  if (exitCode !== 0 || !isStrings(broken)) {
    throw new Error(`the sandbox cannot start: ${stderr.trim()}`);
  }

  Deno.removeSync(join(writable, "waiting"));
  await delay(100);
  if (infoOf(join(writable, "outlived"))) broken.push("lifetime");
  return Object.entries(PROMISES).map(([name, promise]) => (
    { promise, held: !broken.includes(name), isRequired: name !== "lifetime" }
  ));
}

/**
 * Probes the sandbox, unless it has passed with the same product, system and program.
 * Then it is only shown to start.
 *
 * @throws {Error} if no script may run.
 */
export async function proveOnce(
  program: string,
  runToEnd: RunToEnd,
  scratch: () => string,
): Promise<void> {
  const versions = [
    SERVER_INFO.version,
    Deno.version.deno,
    Deno.osRelease(),
    program,
    stampOf(program),
  ];
  const name = createHash("sha256").update(JSON.stringify(versions)).digest(
    "hex",
  ).slice(0, 16);
  const verdict = join(ownFolder("state")!, "probes", name);
  if (infoOf(verdict)) {
    const { exitCode, stderr } = await runToEnd({
      argv: ["true"],
      signal: AbortSignal.timeout(60_000),
    });
    if (exitCode === 0) return;
    throw new Error(`the sandbox cannot start: ${stderr.trim()}`);
  }

  const results = await probeSandbox(runToEnd, scratch());
  const broken = results.filter(({ held, isRequired }) => isRequired && !held);
  if (broken.length > 0) {
    throw new Error(
      `the sandbox does not keep its promises here: ${
        broken.map(({ promise }) => quote(promise)).join(", ")
      }`,
    );
  }
  Deno.mkdirSync(dirname(verdict), { recursive: true, mode: 0o700 });
  Deno.writeTextFileSync(verdict, JSON.stringify({ versions, results }));
}
