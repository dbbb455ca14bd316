/** Finds what a run has changed in the workspace and in `/tmp`, and describes that for its reply. */

import { relative } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../util/limits.ts";
import { isWithin } from "../util/paths.ts";
import { count } from "../util/text.ts";
import { fileStateAt, readRegularFile } from "./safe_files.ts";
import {
  isInWorkspace,
  type Workspace,
  type WorkspaceFile,
} from "./workspace.ts";

/** Absolute paths of the host's. */
export interface ChangedPaths {
  readonly changed: readonly string[];
  readonly deleted: readonly string[];
}

export interface ChangeReport {
  readonly files: readonly WorkspaceFile[];
  readonly deleted?: readonly string[];
  readonly images: readonly { data: string; mimeType: string }[];
  readonly notes: readonly string[];
}

/** The formats that models can look at, by how their files begin. */
const IMAGES: readonly [RegExp, string][] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
];

/**
 * Creates a file that is older than every later write, and no older than any
 * earlier one. File times move in ticks of some milliseconds, so it waits one out.
 */
export async function markTime(stamp: string): Promise<void> {
  const touch = (path: string): number => {
    // Cutting an empty file moves its times, and needs no room on the disk.
    Deno.writeTextFileSync(path, "");
    return Number(Deno.statSync(path).mtime);
  };
  const marked = touch(stamp);
  const probe = `${stamp}-probe`;
  // The shortest timer takes longer than a tick does on a recent kernel.
  const spinUntil = performance.now() + 1.5;
  while (touch(probe) <= marked) {
    if (performance.now() > spinUntil) await delay(0);
  }
  Deno.removeSync(probe);
}

/** The paths that `find` prints, which reads folders several times as fast as Deno, on another CPU. */
async function* findFiles(
  folders: readonly string[],
  ...tests: string[]
): AsyncGenerator<string[]> {
  // deno-fmt-ignore
  const args = [
    ...folders, "-name", ".git", "-prune", "-o", "-type", "f", "-print0", ...tests,
  ];
  const { stdout } = new Deno.Command("find", {
    args,
    stdout: "piped",
    stderr: "null",
  }).spawn();
  let unfinished = "";
  for await (const text of stdout.pipeThrough(new TextDecoderStream())) {
    const paths = (unfinished + text).split("\0");
    unfinished = paths.pop()!;
    yield paths;
  }
}

/** Returns a function that lists what has changed since `markTime(stamp)`. */
export async function trackChanges(
  workspace: Workspace | undefined,
  tmp: string,
  stamp: string,
): Promise<() => Promise<ChangedPaths>> {
  const own = workspace ? [workspace.folder] : [];
  const isOwn = (path: string): boolean =>
    workspace !== undefined && isInWorkspace(workspace, path);
  const before = new Set<string>();
  for await (const paths of workspace ? findFiles(own) : []) {
    for (const path of paths.filter(isOwn)) before.add(path);
  }
  return async () => {
    const present = new Set<string>();
    const changed = new Set<string>();
    // A file that has changed is printed twice.
    for await (
      const paths of findFiles([...own, tmp], "-cnewer", stamp, "-print0")
    ) {
      for (const path of paths) {
        if (!isOwn(path) && !isWithin(tmp, path)) continue;
        // The files of a renamed folder keep their times, but have new paths.
        if (present.has(path) || isOwn(path) && !before.has(path)) {
          changed.add(path);
        }
        present.add(path);
      }
    }
    return { changed: [...changed], deleted: [...before.difference(present)] };
  };
}

/** @param shown The pictures that earlier replies have held. This adds to them. */
export function reportChanges(
  { changed, deleted }: ChangedPaths,
  { workspace, tmp }: { workspace: string; tmp: string },
  shown: Set<string>,
): ChangeReport {
  const nameOf = (path: string): string =>
    isWithin(tmp, path)
      ? `/tmp/${relative(tmp, path)}`
      : relative(workspace, path);
  const { own = [], temporary = [] } = Object.groupBy(
    changed,
    (path) => isWithin(tmp, path) ? "temporary" : "own",
  );
  const found = [...shallowestFirst(own), ...shallowestFirst(temporary)]
    .slice(0, LIMITS.reportedFiles).flatMap((path) => {
      const state = fileStateAt(path);
      return state ? { path, state } : [];
    });
  const images = found.values()
    .filter(({ path }) => /\.(png|jpe?g|gif|webp)$/i.test(path))
    .flatMap(({ path, state }) => {
      if (shown.has(state.version + path)) return [];
      shown.add(state.version + path);
      return readImage(path);
    }).take(LIMITS.images).toArray();

  const notes: string[] = [];
  if (changed.length > LIMITS.reportedFiles) {
    notes.push(tooManyChanged(changed.length));
  }
  if (deleted.length > LIMITS.reportedFiles) {
    notes.push(`${count(deleted.length, "file")} were deleted, ${PAST_LIMIT}.`);
  }
  return {
    files: found.map(({ path, state }) => ({ path: nameOf(path), ...state })),
    deleted: deleted.length > 0
      ? shallowestFirst(deleted).slice(0, LIMITS.reportedFiles).map(nameOf)
      : undefined,
    images,
    notes,
  };
}

const PAST_LIMIT =
  `which passes the limit of ${LIMITS.reportedFiles} in a reply`;

export function tooManyChanged(files: number): string {
  return `${
    count(files, "file")
  } changed, ${PAST_LIMIT}. effector_read lists them all.`;
}

/** A job's results lie near the top, so they come before what it installed or unpacked. */
function shallowestFirst(paths: readonly string[]): string[] {
  return [...Map.groupBy(paths.toSorted(), (path) => path.split("/").length)]
    .sort(([a], [b]) => a - b).flatMap(([, level]) => level);
}

function readImage(path: string): ChangeReport["images"] {
  try {
    const { content } = readRegularFile(path, LIMITS.imageBytes);
    const head = content?.toString("latin1", 0, 12) ?? "";
    const [, mimeType] = IMAGES.find(([start]) => start.test(head)) ?? [];
    return mimeType ? [{ data: content!.toString("base64"), mimeType }] : [];
  } catch {
    return [];
  }
}
