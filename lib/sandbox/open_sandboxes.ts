/**
 * A sandbox is a home folder, a `/tmp` and a network, and lasts. A run is a fresh
 * set of mounts and processes that joins one.
 */

import { addAbortListener } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { LIMITS } from "../util/limits.ts";
import { removeTree } from "../util/paths.ts";
import { truncate } from "../util/text.ts";
import type {
  BackEnd,
  Confined,
  ConfinedCommand,
  Network,
  ResourceUse,
  RunToEnd,
} from "./back_end.ts";
import type { System } from "./find_system.ts";
import { mountEach, resolveMounts, type WantedMount } from "./mounts.ts";
import { proveOnce } from "./probe.ts";
import { type NetworkRules, NO_NETWORK } from "./proxy/rules.ts";
import {
  type AllRuns,
  createLimitCheck,
  keepMeasuring,
  sharedMemoryLimit,
} from "./run_limits.ts";
import fs from "node:fs";

export interface SandboxRequest
  extends Omit<ConfinedCommand, "mounts" | "memoryBytes"> {
  /** Its own limit, beside that of all runs together. */
  readonly memoryBytes?: number;
  /** Runs with the same home folder and rules are in one sandbox. */
  readonly home: string;
  readonly rules: NetworkRules;
  /** The folder that is its `/tmp`. */
  readonly tmp: string;
  /** What it reaches besides the system, its home folder and `/tmp`. */
  readonly mounts: readonly WantedMount[];
}

export interface RefusedHost {
  /** With its port. */
  readonly host: string;
  /** It is granted, but has a private address. */
  readonly isPrivate: boolean;
}

export interface SandboxRun
  extends Pick<Confined, "stdin" | "stdout" | "stderr" | "ended"> {
  /** Sentences on what was done to it. The list grows until it has ended. */
  readonly notes: string[];
  /** What the proxy refused to its sandbox meanwhile, by `host:port`. */
  readonly refusedHosts: Map<string, RefusedHost>;
  /** Whether it was ended for a reason. */
  wasEnded(): boolean;
  /** @param reason Completes the note "It was ended, because". */
  end(reason?: string): void;
  /** Gives it a moment to save its work first. */
  endGently(): void;
}

export interface Sandboxes {
  start(request: SandboxRequest): Promise<SandboxRun>;
  readonly runToEnd: RunToEnd;
  /** Every run must have ended. */
  close(): Promise<void>;
}

interface OpenNetwork {
  readonly key: string;
  readonly folder: string;
  readonly opened: Promise<Network>;
  runs: number;
}

/**
 * Opens this system's back end, once the probe has shown that it holds.
 * @param scratch Gives a private folder with a short path.
 * @throws {Error} with the remedy, if no run can start here.
 */
export async function openSandboxes(
  system: System,
  scratch: () => string,
): Promise<Sandboxes> {
  async function proved(backEnd: BackEnd): Promise<Sandboxes> {
    const sandboxes = sandboxesIn(backEnd, system, scratch);
    await proveOnce(backEnd.program, sandboxes.runToEnd, scratch).catch(
      async (error) => {
        await sandboxes.close();
        throw error;
      },
    );
    return sandboxes;
  }
  if (Deno.build.os === "darwin") {
    return proved((await import("./macos/open_macos.ts")).openMacos(scratch));
  }
  const { openLinux, withRemedy } = await import("./linux/open_linux.ts");
  try {
    return await proved(openLinux(scratch));
  } catch (error) {
    throw new Error(withRemedy(error));
  }
}

export function sandboxesIn(
  backEnd: BackEnd,
  system: System,
  scratch: () => string,
  memoryBytes = sharedMemoryLimit(),
): Sandboxes {
  /** Those with runs in them, and the last one to have had any. */
  const networks = new Map<string, OpenNetwork>();
  const allRuns: AllRuns = { uses: new Map(), memoryBytes };
  let running = 0;
  /** Counts each start and end, so that a run can tell that it has been alone. */
  let startsAndEnds = 0;

  async function close({ key, folder, opened }: OpenNetwork): Promise<void> {
    if (networks.get(key)?.opened === opened) networks.delete(key);
    await opened.then((network) => network.close(), () => {});
    void removeTree(folder);
  }

  async function enter(
    { home, rules }: Pick<SandboxRequest, "home" | "rules">,
    held: AsyncDisposableStack,
  ): Promise<Network> {
    const key = JSON.stringify([home, rules]);
    const entry = networks.getOrInsertComputed(key, () => {
      const folder = fs.mkdtempSync(join(scratch(), "n"));
      const unused = [...networks.values()].filter(({ runs }) => runs === 0);
      const opened = Promise.all(unused.map(close))
        .then(() => backEnd.openNetwork(rules, folder));
      return { key, folder, opened, runs: 0 };
    });
    entry.runs++;
    held.defer(async () => {
      if (--entry.runs === 0 && networks.get(key) !== entry) await close(entry);
    });
    const network = await entry.opened.catch((error) => {
      networks.delete(key);
      throw error;
    });
    if (network.isAlive()) return network;
    if (networks.get(key) === entry) networks.delete(key);
    return await enter({ home, rules }, held);
  }

  async function start(request: SandboxRequest): Promise<SandboxRun> {
    const { home, tmp } = request;
    await using starting = new AsyncDisposableStack();
    const network = await enter(request, starting);
    const refusedHosts = new Map<string, RefusedHost>();
    starting.defer(network.proxy.onRefusal((host, isPrivate) => {
      if (refusedHosts.size < 10) {
        refusedHosts.set(host, { host: truncate(host, 300), isPrivate });
      }
    }));
    const notes: string[] = [];
    const said = new Set<string>();
    starting.defer(network.proxy.onNote((note) => {
      if (said.size >= 5 || said.has(note)) return;
      said.add(note);
      notes.push(note);
    }));
    const command: ConfinedCommand = {
      ...request,
      memoryBytes: request.memoryBytes ?? memoryBytes,
      mounts: resolveMounts([
        ...system.mounts,
        ...mountEach("closed", system.closed),
        ...backEnd.systemMounts(home, tmp),
        ...network.mounts,
        ...request.mounts,
        ...mountEach("guarded", [...system.trusted, ...system.ownCode]),
        { path: home, mode: "write", source: home },
      ], tmp),
      env: {
        ...system.env,
        PATH: system.path.join(":"),
        ...request.env,
        ...proxyVariables(network),
        HOME: home,
        TMPDIR: Deno.build.os === "linux" ? "/tmp" : tmp,
      },
    };
    const check = createLimitCheck(command, allRuns);
    const confined = await network.start(command);

    let wasEnded = false;
    function end(reason?: string): void {
      if (reason && !wasEnded) notes.push(`It was ended, because ${reason}.`);
      wasEnded ||= reason !== undefined;
      confined.kill("SIGKILL");
    }
    function endGently(): void {
      confined.kill("SIGTERM");
      const timer = setTimeout(end, LIMITS.stopSeconds * 1000);
      void confined.ended.finally(() => clearTimeout(timer));
    }
    let lastSeen = ++startsAndEnds;
    function enforceLimits(use?: ResourceUse): void {
      const ranAloneSinceLastCheck = running === 1 &&
        lastSeen === startsAndEnds;
      lastSeen = startsAndEnds;
      const reason = check(use, { ranAloneSinceLastCheck });
      if (reason) end(reason);
    }
    const measuring = keepMeasuring(() => enforceLimits(confined.usage()));
    running++;
    const held = starting.move();
    const ended = confined.ended.finally(async () => {
      measuring[Symbol.dispose]();
      startsAndEnds++;
      enforceLimits();
      running--;
      await held.disposeAsync();
    });
    const { stdin, stdout, stderr } = confined;
    return {
      stdin,
      stdout,
      stderr,
      ended,
      notes,
      refusedHosts,
      end,
      endGently,
      wasEnded: () => wasEnded,
    };
  }

  const runToEnd: RunToEnd = async ({ signal, ...command }) => {
    await using held = new AsyncDisposableStack();
    const home = held.adopt(
      fs.mkdtempSync(join(scratch(), "own-")),
      removeTree,
    );
    const run = await start({
      mounts: [],
      cwd: home,
      env: {},
      ...command,
      home,
      tmp: home,
      rules: NO_NETWORK,
      waitsForAll: false,
    });
    run.stdin.destroy();
    held.use(addAbortListener(signal, () => run.end()));
    const [stdout, stderr] = await Promise.all(
      [run.stdout, run.stderr].map(text),
    );
    const { exitCode } = await run.ended;
    return { exitCode, stdout, stderr: stderr + run.notes.join(" ") };
  };

  return {
    start,
    runToEnd,
    async close() {
      await Promise.all([...networks.values()].map(close));
      await backEnd.close();
    },
  };
}

function proxyVariables(
  { proxy, proxyPort, sendsLoopbackToProxy }: Network,
): Record<string, string> {
  const url = `http://127.0.0.1:${proxyPort}`;
  const direct = sendsLoopbackToProxy ? "" : "localhost,127.0.0.1,::1,0.0.0.0";
  return {
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    NO_PROXY: direct,
    http_proxy: url,
    https_proxy: url,
    no_proxy: direct,
    NODE_USE_ENV_PROXY: "1",
    ...proxy.env,
  };
}
