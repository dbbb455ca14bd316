import { Buffer } from "node:buffer";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../../util/limits.ts";
import { compareText, count } from "../../../util/text.ts";
import type { ScriptResult, Workspace } from "../messages.ts";
import { isClosed, readFile } from "./workspace_files.ts";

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
    Deno.writeTextFileSync(path, "-", { append: true });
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

/** `find` walks a large workspace several times as fast as Deno does. */
export async function changedFiles(
  workspace: Workspace,
  stamp: string,
): Promise<Pick<ScriptResult, "files" | "images" | "notes">> {
  const { stdout } = await new Deno.Command("find", {
    args: [
      ...[".", "-name", ".git", "-prune", "-o"],
      ...["-type", "f", "-cnewer", stamp, "-print0"],
    ],
    cwd: workspace.folder,
    stderr: "null",
  }).output();
  const paths = Buffer.from(stdout).toString().split("\0").slice(0, -1)
    .map((path) => path.slice(2))
    .filter((path) => !isClosed(workspace, join(workspace.folder, path)))
    .sort(compareText);
  const files = paths.slice(0, LIMITS.reportedFiles).flatMap((path) => {
    try {
      return { path, bytes: Deno.lstatSync(join(workspace.folder, path)).size };
    } catch {
      return [];
    }
  });
  const images = files.values()
    .filter(({ path }) => /\.(png|jpe?g|gif|webp)$/i.test(path))
    .flatMap(({ path }) => imageAt(workspace, path))
    .take(LIMITS.images).toArray();
  const notes = paths.length > LIMITS.reportedFiles
    ? [
      `${
        count(paths.length, "file")
      } changed, which passes the limit of ${LIMITS.reportedFiles} in a reply. effector_read lists them all.`,
    ]
    : [];
  return { files, images, notes };
}

function imageAt(workspace: Workspace, path: string): ScriptResult["images"] {
  try {
    const bytes = readFile(workspace, path.split("/"), LIMITS.imageBytes);
    const head = bytes.toString("latin1", 0, 12);
    return IMAGES.filter(([start]) => start.test(head)).map((
      [, mimeType],
    ) => ({ data: bytes.toString("base64"), mimeType }));
  } catch {
    return [];
  }
}
