import { Buffer } from "node:buffer";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { readLines } from "../../util/lines.ts";
import { LAUNCHER_ARGUMENT } from "../../util/program.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { RunError } from "../run_error.ts";
import type { LauncherReply, LauncherRequest, Operations } from "./messages.ts";

export interface Launcher {
  /** @throws {RunError} with the launcher's reason. */
  ask<K extends keyof Operations>(
    operation: K,
    argument: Parameters<Operations[K]>[0],
    signal?: AbortSignal,
  ): ReturnType<Operations[K]>;
  /** Keeps the server from exiting, as an open request does. */
  hold(): Disposable;
  isAlive(): boolean;
  /** Resolves once its scripts have ended and its folders are gone. */
  close(): Promise<void>;
}

/** Source that is run from a URL has no deno.json beside it. */
export const IMPORT_MAP = {
  imports: {
    "@anthropic-ai/sandbox-runtime/":
      "npm:/@anthropic-ai/sandbox-runtime@0.0.83/",
    "@renovatebot/pep440": "npm:@renovatebot/pep440@^5.0.1",
    "js-yaml": "npm:js-yaml@^4.3.3",
    "mime": "npm:mime@^4.1.2",
    "smol-toml": "npm:smol-toml@^1.9.1",
  },
};

/**
 * The launcher inherits the server's variables, which the server itself may
 * not read. Deno starts no listed program while one of these has a value.
 */
const CLEARED = Object.fromEntries(
  [
    ...["LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH"],
    ...["DYLD_FALLBACK_LIBRARY_PATH", "NODE_OPTIONS"],
  ].map((name) => [name, ""]),
);

/** @throws {RunError} if `deno` cannot be started. */
export async function startLauncher(deno: string): Promise<Launcher> {
  const process = await spawnTrusted(deno, LAUNCHER_ARGUMENT);
  const stdin = process.stdin.getWriter();
  const open = new Map<number, PromiseWithResolvers<unknown>>();
  let nextId = 0;
  let alive = true;

  // A failed write means that the process has ended, which `ended` reports.
  const send = (request: LauncherRequest): void =>
    void stdin.write(Buffer.from(`${JSON.stringify(request)}\n`))
      .catch(() => {});
  const gone = (): RunError => new RunError("its launcher has ended");

  const ended = (async () => {
    try {
      for await (const line of readLines(process.stdout, Infinity)) {
        const { id, value, error }: LauncherReply = JSON.parse(line as string);
        if (error === undefined) open.get(id)?.resolve(value);
        else open.get(id)?.reject(new RunError(error));
      }
    } catch { /* Its death cut the last line short. */ }
    alive = false;
    for (const call of open.values()) call.reject(gone());
    await stdin.close().catch(() => {});
    await process.status;
    // A sandbox that was only starting does not yet end with its launcher.
    try {
      if (denoGrant("run", true) === "granted") {
        Deno.kill(-process.pid, "SIGKILL");
      }
    } catch { /* Nothing is left of it. */ }
  })();

  let holds = 0;
  function hold(): Disposable {
    if (holds++ === 0) process.ref();
    return {
      // An idle launcher does not keep the server from exiting.
      [Symbol.dispose]: () => void (--holds === 0 && alive && process.unref()),
    };
  }

  async function ask(
    operation: keyof Operations,
    argument: unknown,
    signal?: AbortSignal,
  ): Promise<unknown> {
    signal?.throwIfAborted();
    if (!alive) throw gone();
    const id = nextId++;
    const cancel = (): void => send({ id, operation: "cancel" });
    const reply = Promise.withResolvers<unknown>();
    open.set(id, reply);
    // A warm code skill is always being listened to.
    using _held = operation === "receive" ? undefined : hold();
    signal?.addEventListener("abort", cancel);
    send({ id, operation, argument });
    try {
      return await reply.promise;
    } finally {
      signal?.removeEventListener("abort", cancel);
      open.delete(id);
    }
  }

  return {
    ask: ask as Launcher["ask"],
    hold,
    isAlive: () => alive,
    async close() {
      alive = false;
      process.ref();
      await stdin.close().catch(() => {});
      await ended;
    },
  };
}

/** Starts the launcher's entry. The last of `words` says what it is to do. */
export async function spawnTrusted(
  deno: string,
  ...words: string[]
): Promise<Deno.ChildProcess> {
  const { ENTRY_URL: entry } = await import("../launcher/entry.ts");
  // Deno looks for settings beside a local entry. Only the source has its own
  // there: above a bundle may lie a workspace.
  const settings = entry.startsWith("file:") && entry.endsWith(".ts") ? [] : [
    "--no-config",
    "--no-lock",
    `--import-map=data:application/json,${
      encodeURIComponent(JSON.stringify(IMPORT_MAP))
    }`,
  ];
  const [program, ...args] = Deno.build.standalone
    ? [Deno.execPath(), ...words]
    : [deno, "run", "--allow-all", "--quiet", ...settings, entry, ...words];
  if (denoGrant("run", [program]) !== "granted") {
    throw new RunError(
      `Deno must be started with ${shellWord(`--allow-run=${deno}`)}`,
    );
  }
  try {
    return new Deno.Command(program, {
      args,
      cwd: "/",
      env: { ...CLEARED, DENO_NO_UPDATE_CHECK: "1", OTEL_DENO: "false" },
      stdin: "piped",
      stdout: "piped",
      // A signal to the server's process group must leave it to clean up.
      detached: true,
    }).spawn();
  } catch (error) {
    throw new RunError(
      error instanceof Deno.errors.NotFound
        ? `${quote(deno)} was not found. Put deno on PATH, or pass --deno=PATH`
        : `${quote(program)} cannot be started: ${messageOf(error)}`,
    );
  }
}
