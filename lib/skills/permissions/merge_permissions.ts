import type { Permissions } from "./declaration.ts";

type List = readonly string[] | undefined;

/** The narrowest declaration that holds all that either of two declares. */
export function mergePermissions(
  a: Permissions | undefined,
  b: Permissions | undefined,
): Permissions | undefined {
  if (!a || !b) return a ?? b;
  const network = [a, b].filter((side) => side.network);
  const subprocess = [a, b].filter((side) => side.subprocess);
  const files = [a, b].filter((side) => side.filesystem?.length);
  const merged: Permissions = {
    network: network.length > 0 || (a.network ?? b.network),
    networkHosts: scopeOf(network.map((side) => side.networkHosts)),
    subprocess: subprocess.length > 0 || (a.subprocess ?? b.subprocess),
    subprocessCommands: scopeOf(
      subprocess.map((side) => side.subprocessCommands),
    ),
    filesystem: union(files.map((side) => side.filesystem)),
    filesystemPaths: files.some((side) => side.filesystemPaths)
      ? union(files.map((side) => side.filesystemPaths ?? ["."]))
      : undefined,
    readPaths: union([a.readPaths, b.readPaths]),
    writePaths: union([a.writePaths, b.writePaths]),
    envRead: union([a.envRead, b.envRead]),
    envWrite: union([a.envWrite, b.envWrite]),
    system: a.system === true || b.system === true ||
      union([a.system || undefined, b.system || undefined]),
    secrets: union([a.secrets, b.secrets]),
  };
  return Object.fromEntries(
    Object.entries(merged).filter(([, value]) => value !== undefined),
  );
}

/** A permission that is on without a list covers everything, so the merged one has no list. */
function scopeOf(lists: readonly List[]): List {
  return lists.includes(undefined) ? undefined : union(lists);
}

function union<T>(
  lists: readonly (readonly T[] | undefined)[],
): T[] | undefined {
  return lists.some(Boolean)
    ? [...new Set(lists.flatMap((list) => list ?? []))]
    : undefined;
}
