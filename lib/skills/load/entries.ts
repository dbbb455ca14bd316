/** Reads folders for the scan, with links resolved. */

import { pace } from "../../util/pace.ts";
import { childPath, isWithin } from "../../util/paths.ts";
import { compareText } from "../../util/text.ts";
import { type Diagnostic, diskReason, reportTo } from "../diagnostic.ts";
import { isSkipped } from "../file_names.ts";

/**
 * A file or folder. `path` is how it was found, `real` has links resolved, and
 * `key` is its path from `root`.
 */
export interface FoundPath {
  readonly root: string;
  readonly path: string;
  readonly real: string;
  readonly key: string;
  readonly depth: number;
}

export interface FoundEntry extends FoundPath {
  readonly name: string;
  readonly kind: "file" | "folder" | "other";
  readonly linked: boolean;
}

/** A folder may hold a whole library, so this pauses between its steps. */
export async function readEntries(
  folder: FoundPath,
  diagnostics: Diagnostic[],
): Promise<FoundEntry[]> {
  let found: Deno.DirEntry[];
  try {
    found = [...Deno.readDirSync(folder.path)];
  } catch (error) {
    reportTo(diagnostics, folder.path).warn(
      `The folder cannot be read: ${diskReason(error)}`,
      "Make it readable, or move it out.",
    );
    return [];
  }
  await pace();
  found.sort((a, b) => compareText(a.name, b.name));
  const entries: FoundEntry[] = [];
  for (const item of found) {
    const { name, isSymlink: linked } = item;
    // A Kubernetes volume keeps its real files in folders such as `..data`,
    // behind links.
    if (isSkipped(name) || name.startsWith("..")) continue;
    if (linked || entries.length % 256 === 255) await pace();
    const path = childPath(folder.path, name);
    const entry: FoundEntry = {
      name,
      root: folder.root,
      path,
      real: folder.real === folder.path ? path : childPath(folder.real, name),
      key: `${folder.key}/${name}`,
      depth: folder.depth + 1,
      linked,
      kind: kindOf(item),
    };
    entries.push(linked ? follow(entry, folder, diagnostics) : entry);
  }
  return entries;
}

function kindOf(
  { isFile, isDirectory }: Pick<Deno.DirEntry, "isFile" | "isDirectory">,
): FoundEntry["kind"] {
  return isFile ? "file" : isDirectory ? "folder" : "other";
}

function follow(
  link: FoundEntry,
  folder: FoundPath,
  diagnostics: Diagnostic[],
): FoundEntry {
  const report = reportTo(diagnostics, link.path);
  try {
    const real = Deno.realPathSync(link.path);
    if (!isWithin(real, folder.real)) {
      return { ...link, real, kind: kindOf(Deno.statSync(link.path)) };
    }
    report.warn(
      "The link makes a loop: it leads to a folder that holds it",
      "Remove the link.",
    );
  } catch (error) {
    report.warn(
      `The link cannot be followed: ${diskReason(error)}`,
      "Correct or remove the link.",
    );
  }
  return link;
}
