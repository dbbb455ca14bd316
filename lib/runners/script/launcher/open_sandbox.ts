/** The one importer of sandbox-runtime. */

import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { Buffer } from "node:buffer";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { covers } from "../../../permissions/scope.ts";
import { LIMITS } from "../../../util/limits.ts";
import { isWithin } from "../../../util/paths.ts";
import { messageOf, truncate } from "../../../util/text.ts";
import type { Setup } from "../messages.ts";
import type { System } from "./find_system.ts";
import { removeTree } from "./remove_tree.ts";

/** Real paths that exist. Where they nest, the deeper of a grant and a closed path holds. */
export interface Mounts {
  readonly read: readonly string[];
  readonly write: readonly string[];
  readonly closed: readonly string[];
  readonly readOnly: readonly string[];
}

export interface Command {
  readonly cwd: string;
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** A started sandbox that waits for the one command that it will run. */
export interface Box {
  /** An empty folder that only this box can reach. */
  readonly folder: string;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  /** Resolves with the exit code. All that the command started ends with it. */
  run(command: Command, stdin: string): Promise<number>;
  kill(): void;
  hasEnded(): boolean;
  refusedHosts(): string[];
}

export interface Sandbox {
  /** Whether its scripts may reach any host at all. */
  readonly online: boolean;
  use<T>(mounts: Mounts, work: (box: Box) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/**
 * The only shell code in a call, and it never changes. It says that it is
 * ready, then takes the command as data: words that end in NUL, each with a
 * letter for its kind. The rest of stdin is the script's. NO_PROXY goes because
 * the sandbox has a loopback of its own, so only the proxy reaches the host's.
 * If the launcher has died, it ends its process group, which holds the relays.
 */
const RECEIVER = `unset NO_PROXY no_proxy
trap 'kill 0' PIPE
printf +
while IFS= read -r -d '' word; do
  case $word in
    c*) cd -- "\${word:1}" || exit ;;
    a*) set -- "$@" "\${word:1}" ;;
    e*) export -- "\${word:1}" 2>/dev/null ;;
    x) exec -- "$@" ;;
  esac
done
kill 0`;

/** sandbox-runtime lets every command write here, unless it counts as a credential. */
const SHARED_FOLDER = "/tmp/claude";
const SPARE_BOXES = 8;

/** A command line that starts boxes with the same mounts, one after another. */
interface Profile {
  readonly key: string;
  readonly id: string;
  readonly line: string;
  readonly folder: string;
  /** False for a line so long that the library keeps part of it in a file until the clean-up. */
  readonly reusable: boolean;
}

interface Spare {
  readonly profile: Profile;
  readonly box: Promise<Box>;
  readonly timer: ReturnType<typeof setTimeout>;
}

/** @throws {Error} with the command that fixes it, if no box can start here. */
export async function openSandbox(
  { hosts, deniedPorts }: Setup,
  own: string,
  system: System,
): Promise<Sandbox> {
  const refused = new Map<string, Set<string>>();
  const spares: Spare[] = [];
  const chores = new Set<Promise<unknown>>();
  const emptyPackage = join(own, "empty.json");
  Deno.writeTextFileSync(emptyPackage, "{}");
  let closing = false;

  function later(chore: Promise<unknown>): void {
    const done: Promise<unknown> = chore.catch(() => {}).then(() =>
      chores.delete(done)
    );
    chores.add(done);
  }

  async function makeProfile(mounts: Mounts, key: string): Promise<Profile> {
    const id = crypto.randomUUID();
    const folder = join(own, id);
    Deno.mkdirSync(folder, { mode: 0o700 });
    const socket = SandboxManager.getLinuxHttpSocketPath();
    const read = [...system.read, ...mounts.read, ...socket ? [socket] : []];
    const write = [...mounts.write, folder];
    const shared = [...read, ...write].find((path) =>
      isWithin(SHARED_FOLDER, path)
    );
    if (shared) {
      throw new Error(`${shared} must be moved out of ${SHARED_FOLDER}`);
    }
    // A read-only mount would bury a writable folder inside it. Closing that
    // folder makes the library mount it once more, on top.
    const buried = write.filter((path) =>
      read.some((above) => isWithin(above, path)) && statOf(path)?.isDirectory()
    );
    const literal = (paths: readonly string[]) =>
      paths.map((path) => ({ path, literal: true as const }));
    const line = await SandboxManager.wrapWithSandbox(
      RECEIVER,
      "bash",
      {
        filesystem: {
          denyRead: literal(["/", ...mounts.closed, ...buried]),
          allowRead: literal(read),
          allowWrite: literal(write),
          denyWrite: literal(mounts.readOnly),
        },
        credentials: { files: [{ path: SHARED_FOLDER, mode: "deny" }] },
      },
      undefined,
      { commandId: id, commandText: id },
    );
    const reusable = !line.includes(" srt-args ");
    if (reusable) SandboxManager.cleanupAfterCommand();
    // The library hides a file behind /dev/null, which cannot be opened there.
    // Deno stops at such a package.json, so it gets an empty one.
    const shown = line.replace(
      /--ro-bind \/dev\/null (?=(?:[^\s']+\/package\.json|'[^']+\/package\.json') )/g,
      () => `--ro-bind ${emptyPackage} `,
    );
    return { key, id, line: shown, folder, reusable };
  }

  async function start({ id, line, folder }: Profile): Promise<Box> {
    const child = new Deno.Command("bash", {
      args: ["--norc", "-c", line],
      cwd: "/",
      clearEnv: true,
      env: { PATH: Deno.env.get("PATH")! },
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
      detached: true,
    }).spawn();
    const stdin = child.stdin.getWriter();
    let ended = false;
    function kill(): void {
      try {
        if (!ended) Deno.kill(-child.pid, "SIGKILL");
      } catch { /* Nothing is left of it. */ }
    }
    const status = child.status.then(({ code }) => {
      kill();
      ended = true;
      stdin.abort().catch(() => {});
      return code;
    });
    const reader = child.stdout.getReader();
    const { done } = await reader.read();
    reader.releaseLock();
    if (done) {
      const said = await new Response(child.stderr).text();
      throw new Error(truncate(said.trim(), 1000));
    }
    return {
      folder,
      stdout: child.stdout,
      stderr: child.stderr,
      run({ cwd, argv, env }, input) {
        refused.set(id, new Set());
        const words = [
          `c${cwd}`,
          ...argv.map((word) => `a${word}`),
          ...Object.entries(env).map(([name, value]) => `e${name}=${value}`),
          "x",
        ];
        // A script need not read its input.
        stdin.write(Buffer.from([...words, input].join("\0")))
          .then(() => stdin.close()).catch(() => {});
        return status;
      },
      kill,
      hasEnded: () => ended,
      refusedHosts: () => [...refused.get(id) ?? []],
    };
  }

  /** Starting a box takes longer than many scripts do, so the next one is started ahead. */
  function keep(profile: Profile): void {
    if (closing) return;
    const spare: Spare = {
      profile,
      box: start(profile),
      timer: setTimeout(() => discard(spare), LIMITS.idleSeconds * 1000),
    };
    later(spare.box);
    if (spares.push(spare) > SPARE_BOXES) discard(spares[0]);
  }

  function take(spare: Spare): void {
    clearTimeout(spare.timer);
    spares.splice(spares.indexOf(spare), 1);
  }

  function discard(spare: Spare): void {
    take(spare);
    later(spare.box.then(end).finally(() => removeTree(spare.profile.folder)));
  }

  const sandbox: Sandbox = {
    online: hosts === true || hosts.length > 0,
    async use(mounts, work) {
      const key = keyOf(mounts);
      const [spare, next] = spares.filter(({ profile }) => profile.key === key);
      if (spare) take(spare);
      const profile = spare?.profile ?? await makeProfile(mounts, key);
      let box: Box | undefined;
      try {
        const waiting = await spare?.box.catch(() => undefined);
        if (waiting?.hasEnded()) later(end(waiting));
        box = waiting && !waiting.hasEnded()
          ? waiting
          : await start(profile).catch((error) => {
            throw new Error(`the sandbox cannot start: ${messageOf(error)}`);
          });
        const result = work(box);
        // Calls that come in a row take turns at two boxes.
        if (spare && !next && spares.length < SPARE_BOXES / 2) {
          later(makeProfile(mounts, key).then(keep));
        }
        return await result;
      } finally {
        if (box) later(end(box));
        refused.delete(profile.id);
        if (!profile.reusable) SandboxManager.cleanupAfterCommand();
        later(
          removeTree(profile.folder).then(() => {
            if (!box || !profile.reusable || mounts.write.length === 0) return;
            Deno.mkdirSync(profile.folder, { mode: 0o700 });
            keep(profile);
          }),
        );
      }
    },
    async close() {
      closing = true;
      [...spares].forEach(discard);
      await Promise.all(chores);
      await SandboxManager.reset();
    },
  };

  try {
    Deno.env.set("TMPDIR", own);
    await SandboxManager.initialize({
      // The box sees none of the host's sockets: /run and /tmp are closed, and
      // it has its own network. The library's filter for them is a program
      // that a bundle does not carry. On macOS this setting would open them.
      network: {
        allowedDomains: [],
        deniedDomains: [...deniedPorts],
        allowAllUnixSockets: Deno.build.os === "linux",
      },
      filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
    }, ({ host, port }) => {
      const wanted = `${host.includes(":") ? `[${host}]` : host}:${port}`;
      return Promise.resolve(
        hosts === true || hosts.some((item) => covers("net", item, wanted)),
      );
    });
    SandboxManager.getSandboxViolationStore().subscribe((violations) => {
      const { command = "", line = "" } = violations.at(-1) ?? {};
      const [, host] = /^deny network-outbound (\S+)/.exec(line) ?? [];
      const seen = refused.get(command);
      if (host && seen && seen.size < 10) seen.add(truncate(host, 300));
    });
    await sandbox.use(
      { read: [], write: [], closed: [], readOnly: [] },
      (box) => box.run({ cwd: "/", argv: ["true"], env: {} }, ""),
    );
  } catch (error) {
    await sandbox.close();
    throw new Error(withRemedy(messageOf(error)));
  }
  return sandbox;
}

/** Ends a box, and closes the pipes that nobody has begun to read. */
function end(box: Box): Promise<unknown> {
  box.kill();
  return Promise.allSettled([box.stdout.cancel(), box.stderr.cancel()]);
}

function statOf(path: string): ReturnType<typeof statSync> {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/**
 * A mount holds on to a file, not to its name, and the library closes only the
 * top folders that it saw. So a box is stale once either has been replaced.
 */
function keyOf(mounts: Mounts): string {
  const inodes = Object.values(mounts).flat().map((path) => statOf(path)?.ino);
  return JSON.stringify([mounts, inodes, readdirSync("/")]);
}

function withRemedy(cause: string): string {
  const remedy = /not (available|installed|found)/.test(cause)
    ? Deno.build.os === "darwin"
      ? "Run: brew install ripgrep"
      : "Run: apt-get install bubblewrap socat ripgrep"
    : "It needs user namespaces. On Ubuntu 24.04 and later, run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0. In Docker, add: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";
  return `${cause.replace(/\.$/, "")}. ${remedy}`;
}
