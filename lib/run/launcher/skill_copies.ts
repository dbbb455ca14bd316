/**
 * A run sees a copy of its skill, so what the view leaves out is not there, and
 * no later edit reaches it.
 */

import { createHash } from "node:crypto";
import { basename, join, relative } from "node:path";
import type { Mount } from "../../sandbox/mounts.ts";
import { pace } from "../../util/pace.ts";
import { childPath, infoOf, isWithin, removeTree } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import type { SkillView, ViewEntry } from "../access/view.ts";
import type { RunSkill } from "./messages.ts";
import fs from "node:fs";

const KEPT_MS = 600_000;
const chunk = new Uint8Array(1 << 20);

interface Copy {
  readonly folder: string;
  readonly made: Promise<void>;
  runs: number;
  timer?: ReturnType<typeof setTimeout>;
}

/** Gives the copy's folder, which lasts as long as `held`, or nothing if it needs the entries. */
export type CopyOf = (
  view: RunSkill["view"],
  held: DisposableStack,
) => Promise<string | undefined>;

export function skillCopies(scratch: () => string): CopyOf {
  const copies = new Map<string, Copy>();
  return async ({ key, entries }, held) => {
    if (!infoOf(copies.get(key)?.folder ?? "")) {
      if (!entries) return undefined;
      const folder = fs.mkdtempSync(join(scratch(), "skill-"));
      copies.set(key, { folder, made: copyAll(entries, folder), runs: 0 });
    }
    const copy = copies.get(key)!;
    function drop(): void {
      if (copies.get(key) === copy) copies.delete(key);
      void removeTree(copy.folder);
    }
    clearTimeout(copy.timer);
    copy.runs++;
    held.defer(() => {
      if (--copy.runs === 0) copy.timer = setTimeout(drop, KEPT_MS);
    });
    await copy.made.catch((error) => {
      drop();
      throw error;
    });
    return copy.folder;
  };
}

async function copyAll(
  entries: SkillView["entries"],
  folder: string,
): Promise<void> {
  for (const entry of entries) {
    const path = join(folder, entry.path);
    if ("folder" in entry) Deno.mkdirSync(path);
    else if ("link" in entry) Deno.symlinkSync(entry.link, path);
    else await copyFile(entry, path);
    await pace();
  }
  // Scripts look for this folder before they start. A run has its prepared packages at the link's target.
  for (
    const { path } of entries.filter(({ path }) =>
      basename(path) === "package.json"
    )
  ) {
    const link = join(folder, path, "../node_modules");
    if (!path.includes("node_modules/") && !infoOf(link)) {
      Deno.symlinkSync("/node_modules", link);
    }
  }
}

async function copyFile(
  { path, source, sha256 }: Extract<ViewEntry, { source: string }>,
  target: string,
): Promise<void> {
  using from = Deno.openSync(source);
  let length = from.readSync(chunk) ?? 0;
  // Archives and many checkouts lose the run bit, and scripts start their neighbours.
  const runs = from.statSync().mode! & 0o100 || path.endsWith(".sh") ||
    length > 1 && String.fromCharCode(chunk[0], chunk[1]) === "#!";
  using to = Deno.openSync(target, {
    createNew: true,
    write: true,
    mode: runs ? 0o755 : 0o644,
  });
  const hash = sha256 ? createHash("sha256") : undefined;
  for (; length > 0; length = from.readSync(chunk) ?? 0) {
    hash?.update(chunk.subarray(0, length));
    for (let at = 0; at < length;) {
      at += to.writeSync(chunk.subarray(at, length));
    }
    await pace();
  }
  if (hash?.digest("hex") !== sha256) {
    throw new Error(`${quote(path)} has changed since the lock was checked`);
  }
}

/**
 * Mounts a copy at the skill's real path, and its plugin's shared code beside it.
 * The plugin's folder is not covered whole, since it may hold the workspace.
 *
 * @param place Where the copy's root is to be, if not at its real path.
 */
export function mountsOfCopy(
  { folder, view: { root, mounted = [] } }: RunSkill,
  copy: string,
  place = root,
): Mount[] {
  function below(path: string): Mount[] {
    const source = join(copy, relative(root, path));
    if (path !== folder && isWithin(path, folder)) {
      return fs.readdirSync(source).flatMap((name) =>
        below(childPath(path, name))
      );
    }
    return infoOf(source)?.isSymlink
      ? [{ path, mode: "link", target: Deno.readLinkSync(source) }]
      : [{ path, mode: "read", source }];
  }
  const packages = mounted.map((name): Mount => ({
    path: join(place, name),
    mode: "read",
    source: join(root, name),
  }));
  if (place === root) return [...below(root), ...packages];
  return [{ path: place, mode: "read", source: copy }, ...packages];
}
