/** Reads folders for the scan, with links resolved. */

import { childPath, isWithin } from "../../util/paths.ts";
import { compareText } from "../../util/text.ts";
import { type Diagnostic, diskReason, reportTo } from "../diagnostic.ts";
import { isSkipped } from "../file_names.ts";

/** A file or folder: as found, as it really is, and as seen from its root. */
export interface Place {
  readonly root: string;
  readonly path: string;
  readonly real: string;
  readonly key: string;
  readonly depth: number;
}

export interface Entry extends Place {
  readonly name: string;
  readonly kind: "file" | "folder" | "other";
  readonly linked: boolean;
}

export function readEntries(folder: Place, diagnostics: Diagnostic[]): Entry[] {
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
  // A Kubernetes volume keeps its real files in folders such as `..data`, behind links.
  return found.filter(({ name }) => !isSkipped(name) && !name.startsWith(".."))
    .sort((a, b) => compareText(a.name, b.name)).map((found) => {
      const { name, isSymlink: linked } = found;
      const path = childPath(folder.path, name);
      const real = folder.real === folder.path
        ? path
        : childPath(folder.real, name);
      const entry: Entry = {
        name,
        root: folder.root,
        path,
        real,
        key: `${folder.key}/${name}`,
        depth: folder.depth + 1,
        linked,
        kind: kindOf(found),
      };
      return linked ? follow(entry, folder, diagnostics) : entry;
    });
}

function kindOf(
  { isFile, isDirectory }: Pick<Deno.DirEntry, "isFile" | "isDirectory">,
): Entry["kind"] {
  return isFile ? "file" : isDirectory ? "folder" : "other";
}

function follow(link: Entry, folder: Place, diagnostics: Diagnostic[]): Entry {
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
