/** Walks the served folders, and finds where the skills are. */

import { dirname } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { pace } from "../../util/pace.ts";
import {
  absolutePath,
  childPath,
  expandHome,
  infoOf,
  isWithin,
  lineage,
  mayRead,
  resolveLinks,
} from "../../util/paths.ts";
import { count, shellWord } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import { type Diagnostic, diskReason, reportTo } from "../diagnostic.ts";
import {
  isMainName,
  isManifestName,
  isPackagesName,
  isTestFolder,
} from "../file_names.ts";
import {
  linkedFolderOf,
  type LoadOptions,
  type SkillLocation,
} from "../skill.ts";
import {
  type FoundEntry,
  type FoundPath,
  locate,
  locateSingleFile,
  readEntries,
  warnOfUnusableFiles,
} from "./locate.ts";

/** A folder to watch. */
export type Tree = Pick<FoundPath, "path" | "real">;

export interface Scan {
  readonly locations: readonly SkillLocation[];
  readonly diagnostics: readonly Diagnostic[];
  /** The folders that hold everything found: the served ones, and linked ones. */
  readonly trees: readonly Tree[];
  /** Whether a real path lies in the workspace, and in no served folder there. */
  isInWorkspace(real: string): boolean;
}

/**
 * Links are followed last, so that a skill with several paths is known by its
 * real one. The workspace is not searched, so that a script cannot add a skill.
 *
 * @throws {UserError} if one of the served folders cannot be read.
 */
export async function scan(
  { folders, workspace }: LoadOptions,
  maxSkills: number = LIMITS.skills,
): Promise<Scan> {
  const roots = folders.map(openRoot);
  const realRoots = new Set(roots.map(({ real }) => real));
  const isInWorkspace = workspaceTest(workspace, roots);
  const locations: SkillLocation[] = [];
  const diagnostics: Diagnostic[] = [];
  const trees: Tree[] = [...roots];
  /** The real paths of folders and documents. */
  const seen = new Set<string>();
  const postponed: (() => Promise<void>)[] = [];
  const samples: [file: FoundEntry, owner: SkillLocation][] = [];
  let isFull = false;

  function add(location: SkillLocation): void {
    const { realDocument, manifest, folder } = location;
    if (isFull || (realDocument && seen.has(realDocument) && !manifest)) return;
    if (realDocument) seen.add(realDocument);
    if (locations.length < maxSkills) return void locations.push(location);
    isFull = true;
    const limit = count(maxSkills, "skill");
    reportTo(diagnostics, folder).error(
      `The library passes the limit of ${limit}; the rest is not served`,
      "Serve fewer folders.",
    );
  }

  /** `above` is the nearest skill above the folder. */
  async function visit(
    folder: FoundPath,
    above?: SkillLocation,
  ): Promise<void> {
    if (isFull || seen.has(folder.real)) return;
    seen.add(folder.real);
    if (folder.depth > LIMITS.folderDepth) {
      return reportTo(diagnostics, folder.path).warn(
        `The folder is past the depth limit of ${LIMITS.folderDepth}, and was not searched`,
        "Serve a folder nearer to it.",
      );
    }
    // A manifest may declare permissions, so it is read even from the workspace.
    const entries = (await readEntries(folder, diagnostics)).filter((entry) =>
      !isInWorkspace(entry.real) || isManifestName(entry.name)
    );
    const outer = realRoots.has(folder.real) ? undefined : above;
    if (outer && liesInTests(folder, outer)) {
      return await visitTests(folder, entries, outer);
    }

    const location = locate(folder, entries, diagnostics);
    const links = entries.filter(({ isLink }) => isLink);
    if (location && links.some(({ name }) => isMainName(name))) {
      postponed.push(() => addLinked(location));
      trees.push(...links.filter(({ kind }) => kind === "file").map(treeOf));
    } else if (location) add(location);
    else if (!outer) warnOfUnusableFiles(folder, entries, diagnostics);

    const owner = location ?? outer;
    for (const entry of entries) {
      if (owner && isPackagesName(entry.name)) continue;
      const singleFile = locateSingleFile(folder, entry);
      if (!singleFile && entry.kind !== "folder") continue;
      if (entry.isLink) trees.push(treeOf(entry));
      if (singleFile) postponed.push(() => addLinked(singleFile));
      else if (entry.isLink) postponed.push(() => visit(entry, owner));
      else await visit(entry, owner);
    }
  }

  /** Notes the sample skills among a skill's tests, which are not served. */
  async function visitTests(
    folder: FoundPath,
    entries: readonly FoundEntry[],
    owner: SkillLocation,
  ): Promise<void> {
    const file = entries.find(({ name }) => isMainName(name));
    if (file) samples.push([file, owner]);
    for (const entry of entries) {
      if (entry.kind === "folder" && !entry.isLink) await visit(entry, owner);
    }
    // A link or an argument may still lead here, and the skill is then served.
    seen.delete(folder.real);
  }

  /**
   * Adds a skill whose SKILL.md may be a link. If a manifest lies beside the
   * link's target, that folder is served instead, so that linking cannot drop a
   * skill's permissions.
   */
  async function addLinked(location: SkillLocation): Promise<void> {
    const { manifest, document, root, key } = location;
    const real = linkedFolderOf(location);
    if (!real || manifest) return add(location);
    if (seen.has(real)) return;
    if (!mayRead(real)) {
      return reportTo(diagnostics, document ?? real).error(
        "The link leads outside Deno's --allow-read, where a manifest may lie unseen",
        `Add ${real} to --allow-read.`,
      );
    }
    const folder = { root, path: real, real, key, depth: 1 };
    const target = locate(folder, await readEntries(folder, []), diagnostics);
    if (target?.manifest) {
      seen.add(real);
      add(target);
    } else if (target) add(location);
  }

  for (const root of roots) await visit(root);
  // A step may postpone more steps, and this loop reaches those too.
  for (const step of postponed) {
    await pace();
    await step();
  }
  for (const [file, owner] of samples) {
    if (seen.has(dirname(file.real))) continue;
    reportTo(diagnostics, file.path).warn(
      `This is not served, because it lies among the tests of the skill in ${owner.folder}`,
      "To serve it, name its folder as an argument.",
    );
  }
  return { locations, diagnostics, trees: outermost(trees), isInWorkspace };
}

function liesInTests(folder: FoundPath, skill: SkillLocation): boolean {
  const foldersBetween = dirname(folder.key.slice(skill.key.length));
  return foldersBetween.split("/").some(isTestFolder);
}

/** The folder in which a change to a link's target would show. */
function treeOf(link: FoundEntry): Tree {
  const above = dirname(link.real);
  return link.kind === "folder" ? link : { path: above, real: above };
}

function outermost(trees: readonly Tree[]): Tree[] {
  const byReal = new Map<string, Tree>();
  for (const tree of trees) byReal.getOrInsert(tree.real, tree);
  return [...byReal.values()].filter(({ real }) =>
    !lineage(real).drop(1).some((above) => byReal.has(above))
  );
}

function openRoot(folder: string): FoundPath {
  const path = expandHome(folder);
  if (!mayRead(path)) {
    const flag = shellWord(`--allow-read=${path}`);
    throw new UserError(`Cannot read ${path}. Start Deno with ${flag}.`);
  }
  try {
    const real = Deno.realPathSync(path);
    if (Deno.statSync(path).isDirectory) {
      return { root: path, path, real, key: "", depth: 0 };
    }
  } catch (error) {
    throw new UserError(
      `Cannot read the folder ${path}: ${diskReason(error)}.`,
    );
  }
  throw new UserError(`${path} is a file. Give the folder that holds it.`);
}

function workspaceTest(
  workspace: string | undefined,
  roots: readonly FoundPath[],
): Scan["isInWorkspace"] {
  if (!workspace) return () => false;
  const realWorkspace = resolveLinks(absolutePath(workspace));
  const served = roots.flatMap((root) => [root.real, ...linkedSkills(root)])
    .filter((real) => isWithin(realWorkspace, real));
  return (real) =>
    isWithin(realWorkspace, real) &&
    !served.some((folder) => isWithin(folder, real));
}

/** Installers keep each skill in one place, and link it into every agent's folder. */
function linkedSkills({ path }: FoundPath): string[] {
  const isSkill = (folder: string): boolean =>
    infoOf(childPath(folder, "SKILL.md")) !== undefined;
  if (isSkill(path)) return [];
  try {
    return [...Deno.readDirSync(path)].filter(({ isSymlink }) => isSymlink)
      .map(({ name }) => resolveLinks(childPath(path, name))).filter(isSkill);
  } catch {
    return [];
  }
}
