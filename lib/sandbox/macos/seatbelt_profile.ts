/** The Seatbelt profile of one run, as a function of its mounts. */

import { lineage } from "../../util/paths.ts";
import { type Mount, showsHost } from "../mounts.ts";

/** What any program needs, besides files and the network. */
const BASE = `(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
; "default" does not cover these, which would show another process's variables.
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem)
(allow user-preference-read (preference-domain "kCFPreferencesAnyApplication"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.fonts"))
(allow file-read* (literal "/") (literal "/etc") (literal "/tmp") (literal "/var"))
(allow file-read* (literal "/private/var/db/xcode_select_link"))
(allow file-read* (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read* (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr"))`;

const spell = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

/** Seatbelt moves nothing, so a run reaches a source at the source's own path, and nothing at the mount's. */
function inPlace(mount: Mount): Mount[] {
  if (!("source" in mount) || !mount.source || showsHost(mount)) return [mount];
  return [{ path: mount.path, mode: "closed" }, {
    ...mount,
    path: mount.source,
  }];
}

function rulesFor({ path, mode }: Mount): string[] {
  const all = `(subpath ${spell(path)})`;
  if (mode === "closed") return [`(deny file-read* file-write* ${all})`];
  if (mode !== "write") {
    return [`(allow file-read* ${all})`, `(deny file-write* ${all})`];
  }
  // The rules go by path, so a folder that is renamed would take what lies in it out from under them.
  return [
    `(allow file-read* file-write* ${all})`,
    `(deny file-write-unlink (literal ${spell(path)}))`,
  ];
}

/**
 * The last rule that matches holds, so the mounts go outermost first. The one
 * connection that a run can make is to its proxy, or to a Unix socket in `tmp`.
 */
export function seatbeltProfile(
  mounts: Iterable<Mount>,
  proxyPort: number,
  tmp: string,
): string {
  const placed = [...mounts].flatMap(inPlace).sort((a, b) =>
    a.path.length - b.path.length
  );
  const above = new Set(
    placed.filter(({ mode }) => mode !== "closed").flatMap((
      { path },
    ) => [...lineage(path)]),
  );
  return [
    BASE,
    ...placed.flatMap(rulesFor),
    ...[...above].map((path) =>
      `(allow file-read-metadata (literal ${spell(path)}))`
    ),
    `(allow network-bind network-inbound (local ip "localhost:*"))`,
    `(allow network-outbound (remote ip "localhost:${proxyPort}"))`,
    "(allow system-socket (socket-domain AF_UNIX))",
    `(allow network-bind network-inbound network-outbound (subpath ${
      spell(tmp)
    }))`,
  ].join("\n");
}
