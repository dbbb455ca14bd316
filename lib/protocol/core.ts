import { LIMITS } from "../util/limits.ts";
import { log } from "../util/log.ts";
import { denoGrant } from "../permissions/deno_grant.ts";
import {
  createEnforcer,
  type Enforcer,
  type EnforcerOptions,
} from "../permissions/enforcer.ts";
import { createSandbox, type Sandbox } from "../runners/deno/sandbox.ts";
import { closedPaths, type FileAccess } from "../skills/files/files.ts";
import { loadLibrary } from "../skills/load/load_library.ts";
import { createReloader } from "../skills/load/reload.ts";
import type { Library } from "../skills/skill.ts";
import { watchLibrary } from "../skills/load/watch.ts";
import { createTelemetry, type Telemetry } from "../calls/telemetry.ts";
import type { Settings } from "./settings.ts";

/** The state that every transport, and the API, serves from. */
export interface Core {
  readonly settings: Settings;
  /** Replaced whole by a reload. A request reads it once. */
  readonly library: Library;
  readonly enforcer: Enforcer;
  readonly telemetry: Telemetry | null;
  /** Absent when code skills are served as instructions. */
  readonly sandbox?: Sandbox;
  /** With `watch` set, starts watching if need be, and calls back after each reload. */
  onReload(listener: () => void): void;
  /** The server is waiting to exit, so code that has stopped responding is ended. */
  windDown(): void;
  close(): Promise<void>;
}

/** What a transport knows about one request. */
export interface RequestContext {
  readonly signal?: AbortSignal;
  readonly onProgress?: (
    progress: { progress: number; total: number; message: string },
  ) => void;
  /** The client cannot see this machine's files. */
  readonly remote?: boolean;
  /** The caller cannot wait, so no code may run. */
  readonly synchronous?: boolean;
}

/** @throws {UserError} if one of the folders cannot be read. */
export async function createCore(
  folders: readonly string[],
  settings: Settings,
  grants: Omit<EnforcerOptions, "reserved">,
): Promise<Core> {
  const { address, deno = defaultDeno() } = settings;
  const reloader = settings.watch ? createReloader({ folders }) : undefined;
  let library = await (reloader?.load() ?? loadLibrary({ folders }));
  const enforcer = createEnforcer({
    ...grants,
    reserved: { deno, address: address && `${address.host}:${address.port}` },
  });
  const sandbox = settings.execute && denoGrant("run", [deno]) === "granted"
    ? createSandbox({
      deno,
      timeoutSeconds: settings.timeout,
      idleSeconds: LIMITS.idleSeconds,
      log,
      closedPaths: (skill) =>
        closedPaths(accessOf({ library, enforcer }), skill),
    })
    : undefined;

  const listeners: (() => void)[] = [];
  let stopWatching: (() => void) | undefined;

  function onLoad(next: Library): void {
    library = next;
    sandbox?.keepOnly(next.skills);
    for (const listener of listeners) listener();
  }

  return {
    settings,
    get library() {
      return library;
    },
    enforcer,
    telemetry: settings.telemetry ? createTelemetry() : null,
    sandbox,
    onReload(listener) {
      listeners.push(listener);
      if (reloader) {
        stopWatching ??= watchLibrary(reloader, { onLoad, onProblem: log });
      }
    },
    windDown: () => sandbox?.windDown(),
    async close() {
      stopWatching?.();
      await sandbox?.close();
    },
  };
}

/** The skills whose content a model may see, as of now. */
export function accessOf(
  { library, enforcer }: Pick<Core, "library" | "enforcer">,
): FileAccess {
  const isAllowed = enforcer.filter();
  return { library, isVisible: (skill) => skill.forModel && isAllowed(skill) };
}

/** A compiled binary cannot act as `deno`, and `--allow-run=deno` means the one on PATH. */
function defaultDeno(): string {
  return !Deno.build.standalone &&
      denoGrant("run", [Deno.execPath()]) === "granted"
    ? Deno.execPath()
    : "deno";
}
