import type { ConfinedCommand } from "../back_end.ts";
import type { Mount } from "../mounts.ts";
import { seccompFilter } from "./seccomp.ts";

export const HOSTNAME = "sandbox";

/** What bubblewrap takes by descriptor: a path of the host's, or a file's text. */
export type Handed = { readonly open: string } | {
  readonly text: string | Uint8Array;
};

export interface BwrapFacts {
  /** Gives the descriptor that bubblewrap will have for it. */
  readonly hand: (item: Handed) => string;
  readonly kindOf: (path: string) => "folder" | "file" | "other";
}

/**
 * The options of bubblewrap for one run, all of which 0.6.1 has. It applies them in this order:
 *
 * 1. New namespaces, but for the network, which the run has joined.
 * 2. The mounts, outermost first, so that the deepest holds.
 * 3. `/proc` and `/dev`, over whatever a granted path has there.
 * 4. Each empty folder becomes read-only, now that the mount points in it are
 *    made. A write to one would otherwise succeed, and be lost.
 */
export function bwrapArguments(
  { mounts, cwd, env }: ConfinedCommand,
  { hand, kindOf }: BwrapFacts,
): string[] {
  const empty = ["/proc", "/dev", "/"];

  function argumentsOf(mount: Mount): string[] {
    const { path } = mount;
    switch (mount.mode) {
      case "link":
        return ["--symlink", mount.target, path];
      case "text":
        return ["--file", hand({ text: mount.text }), path];
      case "closed":
        if (kindOf(path) === "folder") {
          empty.push(path);
          return ["--tmpfs", path];
        }
        // Git lists an empty file as it does the real one, and a device no more than a socket.
        return kindOf(path) === "file"
          ? ["--ro-bind-data", hand({ text: "" }), path]
          : ["--ro-bind", "/dev/null", path];
      default: {
        const bind = mount.mode === "read" ? "--ro-bind" : "--bind";
        // Another run could swap a path for a link, but not an open descriptor.
        return mount.source === undefined
          ? [`${bind}-fd`, hand({ open: path }), path]
          : [bind, mount.source, path];
      }
    }
  }

  // deno-fmt-ignore
  return [
    "--unshare-user", "--cap-drop", "ALL",
    "--seccomp", hand({ text: seccompFilter(Deno.build.arch) }),
    "--unshare-pid", "--as-pid-1", "--die-with-parent", "--new-session",
    "--unshare-ipc", "--unshare-uts", "--hostname", HOSTNAME,
    ...[...mounts.values()].flatMap(argumentsOf),
    "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm",
    ...empty.flatMap((path) => ["--remount-ro", path]),
    "--chdir", cwd, "--clearenv",
    ...Object.entries(env).flatMap((pair) => ["--setenv", ...pair]),
  ];
}
