/** The one importer of sandbox-runtime. */

import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { shellWord } from "../../util/text.ts";
import type { BackEnd, Confined, ConfinedCommand } from "../back_end.ts";
import { openProxy } from "../proxy/open_proxy.ts";
import { seatbeltSettings } from "./seatbelt_settings.ts";

const SETTINGS = [
  ...["hosts", "passwd", "group", "localtime", "services", "protocols"],
  ...["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "apache2/mime.types"],
].map((name) => `/private/etc/${name}`);

/** @param scratch Gives a private folder. */
export function openMacos(scratch: () => string): BackEnd {
  async function start(
    { mounts: given, cwd, argv, env }: ConfinedCommand,
    proxyPort: number,
  ): Promise<Confined> {
    using made = new DisposableStack();
    // The command and its variables go in a file, where no other user can read them.
    const path = join(scratch(), crypto.randomUUID());
    const text = [
      `ulimit -c 0 -f ${LIMITS.runFileBytes / 1024}`,
      ...Object.entries(env).map((pair) =>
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
    const line = wrapCommandWithSandboxMacOS({
      ...seatbeltSettings(mounts, proxyPort),
      command: `. ${shellWord(path)}`,
    });
    const child = spawn("/bin/sh", ["-c", line], {
      cwd: "/",
      env: { PATH: "/usr/bin:/bin" },
      detached: true,
    });
    child.stdin.on("error", () => {});
    await once(child, "spawn");
    function kill(): boolean {
      try {
        Deno.kill(-child.pid!, "SIGKILL");
        return true;
      } catch {
        return false;
      }
    }
    const files = made.move();
    const ended = once(child, "exit").then(([code]) => {
      files.dispose();
      return { exitCode: code ?? 137, leftProcesses: kill() };
    });
    const { stdin, stdout, stderr } = child;
    return { stdin, stdout, stderr, ended, kill, usage: () => undefined };
  }

  return {
    systemMounts: (_, tmp) => [
      ...SETTINGS.map((path) => ({ path, mode: "read" } as const)),
      { path: tmp, mode: "write" },
    ],
    async openNetwork(rules, folder) {
      const proxy = await openProxy(rules, { folder });
      return {
        proxy,
        mounts: proxy.mounts,
        proxyPort: proxy.port!,
        sendsLoopbackToProxy: true,
        isAlive: () => true,
        start: (command) => start(command, proxy.port!),
        close: proxy.close,
      };
    },
    close: () => Promise.resolve(),
  };
}
