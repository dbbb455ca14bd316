import type { Pace } from "../../util/pace.ts";
import { childPath } from "../../util/paths.ts";
import { LIMITS } from "../../util/limits.ts";
import { compareText } from "../../util/text.ts";
import { isPackagesName, isSkipped } from "../file_names.ts";

/** A file or a link, with its path from the folder that was walked. */
export interface FolderItem {
  readonly path: string;
  readonly key: string;
  readonly linked: boolean;
}

/**
 * Everything in a folder but `.git` and installed packages, in a fixed order. Links
 * are not followed.
 */
export function* walkFolder(
  folder: string,
  prefix = "",
): Generator<FolderItem> {
  const entries = [...Deno.readDirSync(folder)].sort((a, b) =>
    compareText(a.name, b.name)
  );
  for (const { name, isDirectory, isFile, isSymlink: linked } of entries) {
    if (isSkipped(name) || isPackagesName(name)) continue;
    const [path, key] = [childPath(folder, name), prefix + name];
    if (isDirectory) yield* walkFolder(path, `${key}/`);
    else if (isFile || linked) yield { path, key, linked };
  }
}

/**
 * Text that is equal for two sets of files with the same paths and content.
 * What cannot be read makes it equal to no other.
 */
export async function digestFiles(
  items: Iterable<FolderItem>,
  pace: Pace,
): Promise<string> {
  const { createHash } = await import("node:crypto");
  const hash = createHash("sha256");
  try {
    for (const { path, key, linked } of items) {
      await pace();
      const { size, isFile, mtime } = Deno.statSync(path);
      hash.update(
        JSON.stringify([
          key,
          isFile && size,
          linked && Deno.readLinkSync(path),
        ]),
      );
      if (!isFile) continue;
      // A very large file is not read. Its path and time stand in, so it never
      // counts as a copy.
      hash.update(
        size <= LIMITS.fileBytes
          ? Deno.readFileSync(path)
          : `${path} ${mtime?.getTime()}`,
      );
    }
  } catch {
    return crypto.randomUUID();
  }
  return hash.digest("hex");
}
