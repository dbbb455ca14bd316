/** Reads one folder for the scan, and decides which of its files make a skill. */

import { basename } from "node:path";
import { pace } from "../../util/pace.ts";
import { childPath, isWithin } from "../../util/paths.ts";
import { compareText, quote } from "../../util/text.ts";
import { type Diagnostic, diskReason, reportTo } from "../diagnostic.ts";
import {
  isDocumentName,
  isManifestName,
  isSkipped,
  looksLikeManifest,
} from "../file_names.ts";
import { isLinkText, readText, warnOfLinkText } from "../format/text.ts";
import type { SkillLocation } from "../skill.ts";

export interface FoundPath {
  /** The served folder that it was found under. */
  readonly root: string;
  readonly path: string;
  /** `path`, with links resolved. */
  readonly real: string;
  /** The path from `root`, with `/` before each part. */
  readonly key: string;
  readonly depth: number;
}

export interface FoundEntry extends FoundPath {
  readonly name: string;
  /** For a link, the kind of its target. A broken link is `other`. */
  readonly kind: "file" | "folder" | "other";
  readonly isLink: boolean;
}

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
  for (const info of found) {
    const { name, isSymlink: isLink } = info;
    // A Kubernetes volume keeps its real files in folders such as `..data`, behind links.
    if (isSkipped(name) || name.startsWith("..")) continue;
    // One folder may hold a whole library.
    if (isLink || entries.length % 256 === 255) await pace();
    const path = childPath(folder.path, name);
    const entry: FoundEntry = {
      name,
      root: folder.root,
      path,
      real: folder.real === folder.path ? path : childPath(folder.real, name),
      key: `${folder.key}/${name}`,
      depth: folder.depth + 1,
      isLink,
      kind: kindOf(info),
    };
    entries.push(isLink ? followLink(entry, folder, diagnostics) : entry);
  }
  return entries;
}

function kindOf(info: Deno.DirEntry | Deno.FileInfo): FoundEntry["kind"] {
  return info.isFile ? "file" : info.isDirectory ? "folder" : "other";
}

function followLink(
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

/** The skill in a folder, unless there is none or it is unclear which files to read. */
export function locate(
  folder: FoundPath,
  entries: readonly FoundEntry[],
  diagnostics: Diagnostic[],
): SkillLocation | undefined {
  const [document, secondDocument] = entries.filter(({ name, kind }) =>
    isDocumentName(name) && kind === "file"
  );
  const [manifest, secondManifest] = entries.filter(({ name }) =>
    isManifestName(name)
  );
  const refuse = (entry: FoundEntry, cause: string, fix: string): undefined =>
    void reportTo(diagnostics, entry.path).error(cause, fix);

  const misnamed = !manifest &&
    entries.find(({ name }) => looksLikeManifest(name));
  if (misnamed) {
    return refuse(
      misnamed,
      "This looks like a manifest, but only effector.toml is read",
      "Rename it to effector.toml, and write it in TOML.",
    );
  }
  if (secondManifest) {
    const cause = `There is also ${quote(manifest.name)} here`;
    return refuse(secondManifest, cause, "Keep one manifest.");
  }
  if (manifest && manifest.kind !== "file") {
    const cause = "The manifest is not a readable file";
    return refuse(manifest, cause, "Restore it, or remove it.");
  }
  if (secondDocument) {
    reportTo(diagnostics, secondDocument.path).warn(
      `${quote(document.name)} is read instead`,
      "Keep one of them.",
    );
  }
  if (!document && !manifest) {
    const file = entries.find(({ name }) =>
      /^skill\.md\.(txt|md)$/i.test(name)
    );
    const cause = "This looks like a skill, but only SKILL.md is read";
    return file && refuse(file, cause, "Rename it to SKILL.md.");
  }
  const agents = entries.find(({ name, kind }) =>
    name === "agents" && kind === "folder"
  );
  return {
    root: folder.root,
    folder: folder.path,
    realFolder: folder.real,
    key: folder.key,
    document: document?.path,
    realDocument: document?.real,
    manifest: manifest?.path,
    realManifest: manifest?.real,
    openaiYaml: agents && childPath(agents.path, "openai.yaml"),
    isSingleFile: false,
  };
}

/** A Markdown file at the top of a served folder may be a skill by itself. */
export function locateSingleFile(
  folder: FoundPath,
  { name, kind, path, real, key }: FoundEntry,
): SkillLocation | undefined {
  if (folder.depth > 0 || kind !== "file") return undefined;
  if (!/\.md$/i.test(name) || /^(readme|skill)\.md$/i.test(name)) {
    return undefined;
  }
  return {
    root: folder.root,
    folder: folder.path,
    realFolder: folder.real,
    key,
    document: path,
    realDocument: real,
    isSingleFile: true,
  };
}

const ARCHIVE = /\.(skill|zip|tgz|tar\.gz)$/i;

/** Warns of archives and failed links that were meant as skills, in a folder that belongs to none. */
export function warnOfUnusableFiles(
  folder: FoundPath,
  entries: readonly FoundEntry[],
  diagnostics: Diagnostic[],
): void {
  const holdsSkills = folder.depth === 0 || basename(folder.path) === "skills";
  const names = new Set(entries.map(({ name }) => name));
  for (const { name, kind, path } of entries) {
    if (kind !== "file") continue;
    const report = reportTo(diagnostics, path);
    if (ARCHIVE.test(name) && !names.has(name.replace(ARCHIVE, ""))) {
      report.warn(
        "An archive is not served",
        "If it holds a skill, unpack it into a folder here.",
      );
    } else if (holdsSkills && !name.includes(".")) {
      if (isLinkText(readText(path, 1024) ?? "")) warnOfLinkText(report);
    }
  }
}
