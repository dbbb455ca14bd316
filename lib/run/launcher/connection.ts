/** The server's side of its connection to the launcher. */

import type { Installer } from "../../install/packages/installer.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { LAUNCHER_ARGUMENT } from "../../util/program.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { RunError } from "../runner.ts";
import { readFrames, writeFrame } from "./frames.ts";
import type {
  LauncherReply,
  LauncherRequest,
  Operations,
  Places,
  Setup,
} from "./messages.ts";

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
    "@renovatebot/pep440": "npm:@renovatebot/pep440@^5.0.1",
    "js-yaml": "npm:js-yaml@^4.3.3",
    "mime": "npm:mime@^4.1.2",
    "smol-toml": "npm:smol-toml@^1.9.1",
  },
};

/** Deno starts no listed program while one of these has a value. */
const CLEARED = {
  LD_LIBRARY_PATH: "",
  LD_PRELOAD: "",
  DYLD_LIBRARY_PATH: "",
  DYLD_FALLBACK_LIBRARY_PATH: "",
  NODE_OPTIONS: "",
};

/** @throws {RunError} if `deno` cannot be started. */
export async function startLauncher(deno: string): Promise<Launcher> {
  const process = await spawnLauncher(deno);
  const stdin = process.stdin.getWriter();
  const open = new Map<number, PromiseWithResolvers<unknown>>();
  let nextId = 0;
  let alive = true;

  const send = (request: LauncherRequest): void =>
    void writeFrame(stdin, request);
  const gone = (): RunError => new RunError("its launcher has ended");

  const ended = (async () => {
    for await (
      const { id, value, error } of readFrames<LauncherReply>(process.stdout)
    ) {
      if (error === undefined) open.get(id)?.resolve(value);
      else open.get(id)?.reject(new RunError(error));
    }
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
    value: unknown,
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
    send({ id, operation, value });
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

async function spawnLauncher(deno: string): Promise<Deno.ChildProcess> {
  const { ENTRY_URL: entry, COMMAND_VARIABLE } = await import("./entry.ts");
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
    ? [Deno.execPath(), LAUNCHER_ARGUMENT]
    : [
      deno,
      "run",
      "--allow-all",
      "--quiet",
      ...settings,
      entry,
      LAUNCHER_ARGUMENT,
    ];
  if (denoGrant("run", [program]) !== "granted") {
    throw new RunError(
      `Deno must be started with ${shellWord(`--allow-run=${deno}`)}`,
    );
  }
  try {
    return new Deno.Command(program, {
      args,
      cwd: "/",
      env: {
        ...CLEARED,
        DENO_NO_UPDATE_CHECK: "1",
        OTEL_DENO: "false",
        [COMMAND_VARIABLE]: JSON.stringify(args),
      },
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

/** The server's one launcher. */
export interface LauncherLink {
  /** Starts another if the last has died, with the same workspace and `/tmp`. */
  get(): Promise<Launcher & Places>;
  /** Takes a new value of the option `project`, and returns its real paths. */
  setProjects(named: readonly string[]): Promise<readonly string[]>;
  close(): Promise<void>;
}

/** `get` rejects with a `RunError` where no sandbox can start. */
export function connectLauncher(deno: string, setup: Setup): LauncherLink {
  let current: Promise<Launcher & Places> | undefined;
  let before: Places | undefined;
  let isClosed = false;

  async function open(): Promise<Launcher & Places> {
    const launcher = await startLauncher(deno);
    try {
      before = await launcher.ask("open", { ...setup, before });
      return { ...launcher, ...before };
    } catch (error) {
      await launcher.close();
      throw error;
    }
  }

  async function get(): Promise<Launcher & Places> {
    if (isClosed) throw new RunError("the server is shutting down");
    const asked = current ??= open();
    let launcher: (Launcher & Places) | undefined;
    try {
      launcher = await asked;
    } finally {
      if (current === asked && !launcher?.isAlive()) current = undefined;
    }
    return launcher.isAlive() ? launcher : await get();
  }

  return {
    get,
    async setProjects(named) {
      const projects = await (await get()).ask("setProjects", named);
      before = { ...before!, projects };
      return projects;
    },
    async close() {
      isClosed = true;
      await current?.then((launcher) => launcher.close(), () => {});
    },
  };
}

/** The installer of a launcher, which alone may write the cache and start uv and npm. */
export function installerIn(
  launcher: () => Promise<Launcher> | Launcher,
): Installer {
  const forward = <K extends keyof Installer>(method: K): Installer[K] =>
    (async (argument: unknown) =>
      await (await launcher()).ask("packages", {
        method,
        argument,
      })) as Installer[K];
  return {
    find: forward("find"),
    locations: forward("locations"),
    resolve: forward("resolve"),
    download: forward("download"),
    finish: forward("finish"),
  };
}

/**
 * An installer for a command. It opens the sandbox only for a build. Declare it with `await using`.
 *
 * @throws {RunError} if `deno` cannot be started.
 */
export async function openInstaller(
  deno: string,
): Promise<Installer & AsyncDisposable> {
  const launcher = await startLauncher(deno);
  return {
    ...installerIn(() => launcher),
    [Symbol.asyncDispose]: launcher.close,
  };
}
