/** Decides which of a folder's files make a skill. */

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

/**
 * Gives the location of the skill in a folder, unless there is none or it is
 * unclear which files to read.
 */
export function locate(
  folder: FoundPath,
  entries: readonly FoundEntry[],
  diagnostics: Diagnostic[],
): SkillLocation | undefined {
  const documents = entries.filter(({ name, kind }) =>
    isDocumentName(name) && kind === "file"
  );
  const manifests = entries.filter(({ name }) => isManifestName(name));
  const document = documents.at(0);
  const manifest = manifests.at(0);
  const lookalike = manifest
    ? undefined
    : entries.find(({ name }) => looksLikeManifest(name));
  const refuse = (entry: FoundEntry, cause: string, fix: string): undefined =>
    void reportTo(diagnostics, entry.path).error(cause, fix);

  if (lookalike) {
    return refuse(
      lookalike,
      "This looks like a manifest, but only effector.toml is read",
      "Rename it to effector.toml, and write it in TOML.",
    );
  }
  if (manifests.length > 1) {
    return refuse(
      manifests[1],
      `There is also ${quote(manifests[0].name)} here`,
      "Keep one manifest.",
    );
  }
  if (manifest && manifest.kind !== "file") {
    return refuse(
      manifest,
      "The manifest is not a readable file",
      "Restore it, or remove it.",
    );
  }
  if (documents.length > 1) {
    reportTo(diagnostics, documents[1].path).warn(
      `${quote(documents[0].name)} is read instead`,
      "Keep one of them.",
    );
  }
  if (!document && !manifest) {
    const hidden = entries.find(({ name }) =>
      /^skill\.md\.(txt|md)$/i.test(name)
    );
    return hidden &&
      refuse(
        hidden,
        "This looks like a skill, but only SKILL.md is read",
        "Rename it to SKILL.md.",
      );
  }
  const agents = entries.find(({ name, kind }) =>
    name === "agents" && kind === "folder"
  );
  const { root, path, real, key } = folder;
  return {
    root,
    folder: path,
    realFolder: real,
    key,
    document: document?.path,
    realDocument: document?.real,
    manifest: manifest?.path,
    realManifest: manifest?.real,
    policy: agents && childPath(agents.path, "openai.yaml"),
    isSingleFile: false,
  };
}

export function isLoose({ name, kind }: FoundEntry): boolean {
  return kind === "file" && /\.md$/i.test(name) &&
    !/^(readme|skill)\.md$/i.test(name);
}

export function locateLoose(
  folder: FoundPath,
  { path, real, key }: FoundEntry,
): SkillLocation {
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

/** Reads folders for the scan, with links resolved. */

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

const ARCHIVE = /\.(skill|zip|tgz|tar\.gz)$/i;

/**
 * Warns of files, in a folder that belongs to no skill, that were meant to be
 * skills.
 */
export function warnOfStrays(
  folder: FoundPath,
  entries: readonly FoundEntry[],
  diagnostics: Diagnostic[],
): void {
  const holdsSkills = folder.depth === 0 || basename(folder.path) === "skills";
  let names: Set<string> | undefined;
  for (const { name, kind, path } of entries) {
    if (kind !== "file") continue;
    const report = reportTo(diagnostics, path);
    if (ARCHIVE.test(name)) {
      names ??= new Set(entries.map(({ name }) => name));
      if (names.has(name.replace(ARCHIVE, ""))) continue;
      report.warn(
        "An archive is not served",
        "If it holds a skill, unpack it into a folder here.",
      );
    } else if (
      holdsSkills && !name.includes(".") &&
      isLinkText(readText(path, 1024, reportTo([], path)) ?? "")
    ) {
      warnOfLinkText(report);
    }
  }
}
