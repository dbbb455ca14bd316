import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { splitHost } from "../../skills/permissions/scope.ts";
import { readLines } from "../../util/lines.ts";
import { infoOf } from "../../util/paths.ts";
import { ownProgram, RELAY_ARGUMENT } from "../../util/program.ts";
import { messageOf } from "../../util/text.ts";
import type { BackEnd, Network } from "../back_end.ts";
import { findProgram } from "../find_system.ts";
import { installCommand, systemNames } from "../install_command.ts";
import { openProxy } from "../proxy/open_proxy.ts";
import { isOnline, LOOPBACK_NAMES, type NetworkRules } from "../proxy/rules.ts";
import { copyEtc } from "./copy_etc.ts";
import { relay, type RelayOrder } from "./relay.ts";
import { startConfined } from "./start_confined.ts";
import fs from "node:fs";

/** It lies above the ports that the system hands out, and those that scripts choose. */
const PROXY_PORT = 61080;
const IDLE_RELAYS = 4;
const IS_ROOT = Deno.uid() === 0;

/** Root owns the host's devices, so a run could otherwise `chmod /dev/null`. */
const WITH_READ_ONLY_DEV = [
  "--cap-add",
  "CAP_SYS_ADMIN",
  "/bin/sh",
  "-c",
  'mount -o remount,bind,ro /dev && exec "$@"',
  "sh",
];

/** The process that keeps a network namespace alive, and the user namespace that owns it. */
interface RelayProcess {
  /** Resolves with the id of a process in those namespaces. */
  order(order: RelayOrder): Promise<string>;
  isAlive(): boolean;
  close(): Promise<unknown>;
}

function startRelay(bwrap: string): RelayProcess {
  const child = new Deno.Command(bwrap, {
    // deno-fmt-ignore
    args: [
      "--unshare-user", "--unshare-net", "--die-with-parent",
      "--dev-bind", "/", "/", "--cap-add", "CAP_NET_BIND_SERVICE",
      ...IS_ROOT ? WITH_READ_ONLY_DEV : [],
      ...ownProgram(relay, RELAY_ARGUMENT),
    ],
    cwd: "/",
    clearEnv: true,
    env: { NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1", DENO_DIR: "/dev/null" },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const stdin = child.stdin.getWriter();
  const answers = readLines(child.stdout, Infinity);
  let isAlive = true;
  const said = child.stderr.text().finally(() => isAlive = false);
  return {
    async order(order) {
      stdin.write(Buffer.from(`${JSON.stringify(order)}\n`)).catch(() => {});
      const { value } = await answers.next();
      if (value) return value;
      throw new Error(`the sandbox cannot start: ${(await said).trim()}`);
    },
    isAlive: () => isAlive,
    close: () => Promise.allSettled([stdin.close(), child.status]),
  };
}

/** @param scratch Gives a private folder, which a cleaner may empty at any time. */
export function openLinux(scratch: () => string): BackEnd {
  const [bwrap, nsenter] = ["bwrap", "nsenter", "prlimit"].map((name) => {
    const path = findProgram(name);
    if (path) return path;
    throw new Error(`${name} is not on PATH`);
  });
  // A new namespace is slow to start, so each serves one sandbox after another.
  // Its closed connections stay listed, which could carry data to a run with network.
  const idleOnline: RelayProcess[] = [];
  const idleOffline: RelayProcess[] = [];

  /** A program that is installed while the server runs brings its settings with it. */
  function etc(): string {
    const changed = Number(Deno.statSync("/etc").mtime);
    const day = Math.floor(Date.now() / 86_400_000);
    const folder = join(scratch(), `etc-${changed}-${day}`);
    if (!infoOf(join(folder, "passwd"))) copyEtc(folder);
    return folder;
  }

  /** Java takes its home folder from here, and not from `HOME`. */
  function passwd(home: string): string {
    const name = createHash("sha256").update(home).digest("hex");
    const file = join(scratch(), `passwd-${name}`);
    const user = IS_ROOT ? "root" : "user";
    const line = `${user}:x:${Deno.uid()}:${Deno.gid()}::${home}:/bin/bash\n`;
    if (!infoOf(file)?.size) fs.writeFileSync(file, line);
    return file;
  }

  async function openNetwork(
    rules: NetworkRules,
    folder: string,
  ): Promise<Network> {
    const socket = join(folder, "proxy");
    const local = rules.hosts.map(splitHost)
      .filter(({ host }) => LOOPBACK_NAMES.includes(host));
    const ports = new Map<number, string | undefined>(
      local.flatMap(({ host, port }) =>
        port ? [[port, `${host}:${port}`]] : []
      ),
    ).set(PROXY_PORT, undefined);
    const idle = isOnline(rules) ? idleOnline : idleOffline;
    while (idle.at(-1)?.isAlive() === false) idle.pop();
    const relayProcess = idle.pop() ?? startRelay(bwrap);
    const pid = await relayProcess.order({ path: socket, ports: [...ports] });
    const proxy = await openProxy(rules, { folder, socket });
    const enter = [nsenter, "-t", pid, "-U", "-n", ...IS_ROOT ? ["-m"] : []];
    return {
      proxy,
      // In the read-only copy of /etc, only a file that exists can be replaced.
      mounts: proxy.mounts.filter(({ path }) =>
        infoOf(path.replace(/^\/etc(?=\/)/, etc))
      ),
      proxyPort: PROXY_PORT,
      sendsLoopbackToProxy: local.some(({ port }) => port === undefined),
      isAlive: () => relayProcess.isAlive() && infoOf(socket) !== undefined,
      start: (command) =>
        startConfined([...enter, "--preserve-credentials", bwrap], command),
      async close() {
        const extra = idle.push(relayProcess) > IDLE_RELAYS
          ? idle.shift()
          : undefined;
        await Promise.all([proxy.close(), extra?.close()]);
      },
    };
  }

  return {
    program: bwrap,
    systemMounts: (home, tmp) => [
      { path: "/etc", mode: "read", source: etc() },
      { path: "/etc/passwd", mode: "read", source: passwd(home) },
      { path: "/tmp", mode: "write", source: tmp },
    ],
    openNetwork,
    async close() {
      const idle = [...idleOnline.splice(0), ...idleOffline.splice(0)];
      await Promise.all(idle.map(({ close }) => close()));
    },
  };
}

/** The cause of a sandbox that does not start, and what to do about it here. */
export function withRemedy(error: unknown): string {
  const cause = messageOf(error).replace(/\.$/, "");
  const mounts = Deno.readTextFileSync("/proc/self/mounts");
  // containerd leaves no file of its own, but a container's root is an overlay.
  const inContainer =
    ["/.dockerenv", "/run/.containerenv"].some(fs.existsSync) ||
    /^\S+ \/ overlay /m.test(mounts);
  return [cause, remedyFor(cause, systemNames(), inContainer)].filter(Boolean)
    .join(". ");
}

/**
 * What the user can do about a sandbox that does not start. A cause that is
 * none of these, such as a full disk, speaks for itself.
 *
 * @param system As `systemNames` gives it.
 */
export function remedyFor(
  cause: string,
  system: string,
  inContainer: boolean,
): string | undefined {
  if (/not on PATH|Unknown option/.test(cause)) {
    return `It needs the system's latest bubblewrap and util-linux. Run: ${
      installCommand(["bwrap", "nsenter"], system)
    }`;
  }
  if (!/namespace|Permission denied|not permitted/i.test(cause)) {
    return undefined;
  }
  if (inContainer) {
    return "A container needs a seccomp profile that allows user namespaces, and an unmasked /proc. With Docker, add --security-opt seccomp=FILE --security-opt systempaths=unconfined --security-opt apparmor=unconfined, where FILE is the project's deploy/seccomp.json. With Podman, use unmask=ALL for the second. Under Kubernetes and containerd, set a Localhost seccompProfile, procMount: Unmasked and hostUsers: false";
  }
  if (system.includes("ubuntu")) {
    return "It needs user namespaces, which AppArmor restricts. Turn on Ubuntu's own profile for bubblewrap, and run the server as a user other than root. Run: sudo apt-get install apparmor-profiles && sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor";
  }
  return "It needs user namespaces. Run: sudo sysctl -e -w user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1";
}
