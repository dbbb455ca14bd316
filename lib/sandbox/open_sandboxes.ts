/**
 * A sandbox is a home folder, a `/tmp` and a network, and lasts. A run is a fresh
 * set of mounts and processes that joins one.
 */

import fs from "node:fs";
import { join } from "node:path";
import { infoOf, removeTree } from "../util/paths.ts";
import { truncate } from "../util/text.ts";
import type { System } from "./find_system.ts";
import { holdFolders, watchNames } from "./guarded_names.ts";
import { mountsFor, type Reach } from "./mounts_for.ts";
import type { NetworkRules } from "./proxy/rules.ts";
import type {
  Confined,
  ConfinedCommand,
  Network,
  ResourceUse,
  Walls,
} from "./walls.ts";
import { checkOf, keepLooking } from "./watch_run.ts";

export interface SandboxRequest
  extends Omit<ConfinedCommand, "mounts" | "cwd"> {
  /** Runs with the same home and rules are in one sandbox. */
  readonly reach: Reach;
  readonly rules: NetworkRules;
}

export interface SandboxRun
  extends Pick<Confined, "stdin" | "stdout" | "stderr" | "ended"> {
  /** Sentences on what was done to it. The list grows until it has ended. */
  readonly notes: string[];
  /** Each `host:port` that the proxy refused to its sandbox meanwhile. */
  readonly refusedHosts: Set<string>;
  /** Whether it was ended for a reason. */
  wasEnded(): boolean;
  /** @param reason Completes the note "It was ended, because". */
  end(reason?: string): void;
}

export interface Sandboxes {
  start(request: SandboxRequest): Promise<SandboxRun>;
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
 * @param scratch Gives a private folder with a short path.
 * @throws {Error} with the remedy, if no run can start here.
 */
export async function openSandboxes(
  system: System,
  scratch: () => string,
): Promise<Sandboxes> {
  async function tried(walls: Walls): Promise<Sandboxes> {
    const sandboxes = sandboxesIn(walls, system, scratch);
    const folder = join(scratch(), "trial");
    fs.mkdirSync(folder, { recursive: true });
    const { stderr, ended } = await sandboxes.start({
      reach: {
        ...{ workspace: folder, home: folder, tmp: folder, own: [] },
        ...{ read: [], write: [], unguarded: [], closed: [], readOnly: [] },
      },
      rules: { hosts: [], deniedPorts: [] },
      ...{ argv: ["true"], env: {}, memoryBytes: 2 ** 30, lingers: false },
    });
    const said = await stderr.toArray();
    if ((await ended).exitCode === 0) return sandboxes;
    throw new Error(`the sandbox cannot start: ${said.join("").trim()}`);
  }
  if (Deno.build.os === "darwin") {
    return tried((await import("./macos/open_macos.ts")).openMacos(scratch));
  }
  const { openLinux, withRemedy } = await import("./linux/open_linux.ts");
  try {
    return await tried(openLinux(scratch));
  } catch (error) {
    throw new Error(withRemedy(error));
  }
}

function sandboxesIn(
  walls: Walls,
  system: System,
  scratch: () => string,
): Sandboxes {
  /** Those with runs in them, and the last one to have had any. */
  const networks = new Map<string, OpenNetwork>();
  let running = 0;
  /** Counts each start and end, so that a run can tell that it has been alone. */
  let comings = 0;

  async function close({ key, folder, opened }: OpenNetwork): Promise<void> {
    if (networks.get(key)?.opened === opened) networks.delete(key);
    await opened.then((network) => network.close(), () => {});
    void removeTree(folder);
  }

  async function enter(
    { reach, rules }: Pick<SandboxRequest, "reach" | "rules">,
    held: AsyncDisposableStack,
  ): Promise<Network> {
    const key = JSON.stringify([reach.home, rules]);
    const entry = networks.getOrInsertComputed(key, () => {
      const folder = fs.mkdtempSync(join(scratch(), "n"));
      const unused = [...networks.values()].filter(({ runs }) => runs === 0);
      const opened = Promise.all(unused.map(close))
        .then(() => walls.openNetwork(rules, folder));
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
    return await enter({ reach, rules }, held);
  }

  async function start(request: SandboxRequest): Promise<SandboxRun> {
    const { reach } = request;
    await using starting = new AsyncDisposableStack();
    const network = await enter(request, starting);
    const refusedHosts = new Set<string>();
    starting.defer(network.proxy.onRefusal((host) => {
      if (refusedHosts.size < 10) refusedHosts.add(truncate(host, 300));
    }));
    const notes: string[] = [];
    const said = new Set<string>();
    starting.defer(network.proxy.onNote((note) => {
      if (said.size >= 5 || said.has(note)) return;
      said.add(note);
      notes.push(note);
    }));
    starting.use(holdFolders(reach.workspace));
    const setAside = watchNames(reach.workspace);
    const { mode } = Deno.statSync(reach.workspace);
    const command: ConfinedCommand = {
      ...request,
      cwd: reach.workspace,
      mounts: await mountsFor(reach, system, [
        ...walls.systemMounts(reach.home, reach.tmp),
        ...network.mounts,
      ]),
      env: {
        ...system.env,
        PATH: system.path.join(":"),
        ...request.env,
        ...proxyVariables(network),
        HOME: reach.home,
        TMPDIR: Deno.build.os === "linux" ? "/tmp" : reach.tmp,
      },
    };
    const check = checkOf(command);
    const confined = await network.start(command);

    let wasEnded = false;
    function end(reason?: string): void {
      if (reason && !wasEnded) notes.push(`It was ended, because ${reason}.`);
      wasEnded ||= reason !== undefined;
      confined.kill();
    }
    let seen = ++comings;
    function look(use?: ResourceUse): void {
      const reason = check(use, running === 1 && seen === comings);
      seen = comings;
      if (reason) end(reason);
      notes.push(...setAside());
    }
    const stopLooking = keepLooking(
      command.mounts,
      () => look(confined.usage()),
    );
    running++;
    const held = starting.move();
    const ended = confined.ended.finally(async () => {
      stopLooking();
      // After `chmod -R 644 .`, no later run could enter to undo it.
      for (const folder of [reach.workspace, reach.home, reach.tmp]) {
        if (~(infoOf(folder)?.mode ?? 0o700) & 0o700 & mode!) {
          Deno.chmodSync(folder, folder === reach.workspace ? mode! : 0o700);
        }
      }
      comings++;
      look();
      running--;
      await held.disposeAsync();
    });
    const { stdin, stdout, stderr } = confined;
    return {
      ...{ stdin, stdout, stderr, ended, notes, refusedHosts, end },
      wasEnded: () => wasEnded,
    };
  }

  return {
    start,
    async close() {
      await Promise.all([...networks.values()].map(close));
      await walls.close();
    },
  };
}

function proxyVariables(
  { proxy, proxyPort, sendsLoopbackToProxy }: Network,
): Record<string, string> {
  const url = `http://127.0.0.1:${proxyPort}`;
  const direct = sendsLoopbackToProxy ? "" : "localhost,127.0.0.1,::1,0.0.0.0";
  return {
    ...{ HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: direct },
    ...{ http_proxy: url, https_proxy: url, no_proxy: direct },
    NODE_USE_ENV_PROXY: "1",
    ...proxy.env,
  };
}
