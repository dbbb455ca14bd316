import { Buffer } from "node:buffer";
import { relative } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../util/limits.ts";
import { isWithin } from "../../util/paths.ts";
import { createPace } from "../../util/pace.ts";
import { count } from "../../util/text.ts";
import type { ScriptResult, Workspace } from "../script/messages.ts";
import {
  isClosed,
  isReadOnly,
  readPlainFile,
  stateOf,
} from "./workspace_files.ts";

/** The formats that models can look at, by how their files begin. */
const IMAGES: readonly [RegExp, string][] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
];

/**
 * Leaves a file that is older than every later write, and no older than any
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
  const patience = performance.now() + 1.5;
  while (touch(probe) <= marked) {
    if (performance.now() > patience) await delay(0);
  }
  Deno.removeSync(probe);
}

/**
 * `find` walks a large workspace several times as fast as Deno does, and on
 * another CPU.
 *
 * @param shown The pictures that earlier looks have sent. It adds to them.
 */
export async function changedFiles(
  workspace: Workspace,
  tmp: string,
  stamp: string,
  shown: Set<string>,
): Promise<Pick<ScriptResult, "files" | "images" | "notes">> {
  const { stdout } = await new Deno.Command("find", {
    args: [
      ...[workspace.folder, tmp, "-name", ".git", "-prune", "-o"],
      ...["-type", "f", "-cnewer", stamp, "-print0"],
    ],
    stderr: "null",
  }).output();
  const pace = createPace();
  const [own, temporary]: string[][] = [[], []];
  for (const path of Buffer.from(stdout).toString().split("\0").slice(0, -1)) {
    await pace();
    if (isWithin(tmp, path)) temporary.push(path);
    else if (!isClosed(workspace, path) && !isReadOnly(workspace, path)) {
      own.push(path);
    }
  }
  const paths = [...topFirst(own), ...new Set(topFirst(temporary))];
  const found = paths.slice(0, LIMITS.reportedFiles).flatMap((path) => {
    const [folder, prefix] = isWithin(tmp, path)
      ? [tmp, "/tmp/"]
      : [workspace.folder, ""];
    const name = relative(folder, path);
    const state = stateOf(folder, name.split("/"));
    return state ? { folder, prefix, name, state } : [];
  });
  const images = found.values()
    .filter(({ name }) => /\.(png|jpe?g|gif|webp)$/i.test(name))
    .flatMap(({ folder, name, state }) => {
      const version = JSON.stringify([folder, name, state.version]);
      if (shown.has(version)) return [];
      shown.add(version);
      return imageAt(folder, name);
    }).take(LIMITS.images).toArray();
  const notes = paths.length > LIMITS.reportedFiles
    ? [
      `${
        count(paths.length, "file")
      } changed, which passes the limit of ${LIMITS.reportedFiles} in a reply. effector_read lists them all.`,
    ]
    : [];
  const files = found.map(({ prefix, name, state }) => ({
    path: prefix + name,
    ...state,
  }));
  return { files, images, notes };
}

/** A job's results lie near the top, so they come before what it installed or unpacked. */
function topFirst(paths: string[]): string[] {
  return [...Map.groupBy(paths.sort(), (path) => path.split("/").length)]
    .sort(([a], [b]) => a - b).flatMap(([, level]) => level);
}

function imageAt(folder: string, path: string): ScriptResult["images"] {
  try {
    const { content: bytes } = readPlainFile(
      folder,
      path.split("/"),
      LIMITS.imageBytes,
    );
    if (!bytes) return [];
    const head = bytes.toString("latin1", 0, 12);
    return IMAGES.filter(([start]) => start.test(head)).map((
      [, mimeType],
    ) => ({ data: bytes.toString("base64"), mimeType }));
  } catch {
    return [];
  }
}
