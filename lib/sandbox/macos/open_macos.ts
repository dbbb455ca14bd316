/** Confines runs with macOS's `sandbox-exec`. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../util/limits.ts";
import { shellWord } from "../../util/text.ts";
import type { BackEnd, Confined, ConfinedCommand } from "../back_end.ts";
import { openProxy } from "../proxy/open_proxy.ts";
import { seatbeltProfile } from "./seatbelt_profile.ts";
import fs from "node:fs";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

// deno-fmt-ignore
const SETTINGS = [
  "hosts", "passwd", "group", "localtime", "services", "protocols",
  "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "apache2/mime.types",
].map((name) => `/private/etc/${name}`);

/** Sends a signal to a process group, and says whether there is one. */
function signalGroup(group: number, signal: Deno.Signal | 0): boolean {
  try {
    Deno.kill(-group, signal);
    return true;
  } catch {
    return false;
  }
}

/** The loopback is the host's, so a port is a run's own only while one of its processes listens there. */
async function isListenedOnBy(
  groups: ReadonlySet<number>,
  port: number,
): Promise<boolean> {
  if (groups.size === 0) return false;
  const args = ["-nP", "-a", `-iTCP:${port}`, "-sTCP:LISTEN", "-Fg"];
  const { stdout } = await new Deno.Command("/usr/sbin/lsof", { args })
    .output();
  const listeners = new TextDecoder().decode(stdout).match(/(?<=^g)\d+/gm) ??
    [];
  return listeners.length > 0 &&
    listeners.every((group) => groups.has(Number(group)));
}

/** @param scratch Gives a private folder. */
export function openMacos(scratch: () => string): BackEnd {
  async function start(
    { mounts: given, cwd, argv, env, waitsForAll }: ConfinedCommand,
    proxyPort: number,
    groups: Set<number>,
  ): Promise<Confined> {
    using made = new DisposableStack();
    // The command and its variables go in a file, where no other user can read them.
    const path = join(scratch(), crypto.randomUUID());
    const text = [
      `ulimit -c 0 -f ${LIMITS.runFileBytes / 1024}`,
      // LibreOffice would put its socket in /tmp.
      ...Object.entries({ OSL_SOCKET_PATH: env.TMPDIR, ...env }).map((pair) =>
        `export ${shellWord(pair.join("="))}`
      ),
      `cd ${shellWord(cwd)} && exec ${argv.map(shellWord).join(" ")}`,
    ].join("\n");
    const mounts = new Map(given).set(path, { path, mode: "text", text });
    for (const mount of mounts.values()) {
      if (mount.mode !== "text" && mount.mode !== "link") continue;
      if (!mount.path.startsWith(scratch())) {
        mounts.delete(mount.path);
        continue;
      }
      fs.mkdirSync(dirname(mount.path), { recursive: true });
      if (mount.mode === "text") fs.writeFileSync(mount.path, mount.text);
      else fs.symlinkSync(mount.target, mount.path);
      made.defer(() => fs.rmSync(mount.path, { force: true }));
    }
    const profile = `${path}.sb`;
    fs.writeFileSync(
      profile,
      seatbeltProfile(mounts.values(), proxyPort, env.TMPDIR),
    );
    made.defer(() => fs.rmSync(profile, { force: true }));
    const child = spawn(SANDBOX_EXEC, ["-f", profile, "/bin/sh", path], {
      cwd: "/",
      env: { PATH: "/usr/bin:/bin" },
      detached: true,
    });
    child.stdin.on("error", () => {});
    await once(child, "spawn");
    const group = child.pid!;
    groups.add(group);
    const files = made.move();
    const ended = once(child, "exit").then(async ([code]) => {
      while (waitsForAll && signalGroup(group, 0)) await delay(200);
      groups.delete(group);
      files.dispose();
      return {
        exitCode: code ?? 137,
        leftProcesses: signalGroup(group, "SIGKILL"),
      };
    });
    const kill: Confined["kill"] = (signal) =>
      void (groups.has(group) && signalGroup(group, signal));
    const { stdin, stdout, stderr } = child;
    return { stdin, stdout, stderr, ended, kill, usage: () => undefined };
  }

  return {
    program: SANDBOX_EXEC,
    systemMounts: (_, tmp) => [
      ...SETTINGS.map((path) => ({ path, mode: "read" } as const)),
      { path: tmp, mode: "write" },
    ],
    async openNetwork(rules, folder) {
      const groups = new Set<number>();
      const proxy = await openProxy(rules, {
        folder,
        isOwnPort: (port) => isListenedOnBy(groups, port),
      });
      return {
        proxy,
        mounts: proxy.mounts,
        proxyPort: proxy.port!,
        sendsLoopbackToProxy: true,
        isAlive: () => true,
        start: (command) => start(command, proxy.port!, groups),
        close: proxy.close,
      };
    },
    close: () => Promise.resolve(),
  };
}
