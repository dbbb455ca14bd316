import { basename, dirname } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { pace } from "../../util/pace.ts";
import {
  absolutePath,
  childPath,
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
  isDocumentName,
  isManifestName,
  isPackagesName,
  isTestFolder,
} from "../file_names.ts";
import type { LoadOptions, SkillLocation } from "../skill.ts";
import {
  type FoundEntry,
  type FoundPath,
  isLoose,
  locate,
  locateLoose,
  readEntries,
  warnOfStrays,
} from "./locate.ts";

/** A folder to watch. */
export type Tree = Pick<FoundPath, "path" | "real">;

export interface Scan {
  readonly locations: readonly SkillLocation[];
  readonly diagnostics: readonly Diagnostic[];
  /** The folders that hold everything found: the roots, and linked ones. */
  readonly trees: readonly Tree[];
}

export interface ScanOptions {
  /** Whether a real path is to be passed over. */
  readonly isScratch?: (real: string) => boolean;
  /** Hears of each file that is not hidden within its skill. */
  readonly onFile?: (file: FoundEntry) => void;
  readonly maxSkills?: number;
}

/**
 * Finds the skills under some folders. Links are followed last, so that a
 * skill with several paths is known by its real one.
 */
export async function scan(
  roots: readonly FoundPath[],
  { isScratch, onFile, maxSkills = LIMITS.skills }: ScanOptions,
): Promise<Scan> {
  const locations: SkillLocation[] = [];
  const diagnostics: Diagnostic[] = [];
  const seen = new Set<string>();
  const trees: Tree[] = [...roots];
  const named = new Set(roots.map(({ real }) => real));
  const postponed: (() => void | Promise<void>)[] = [];
  const fixtures: [file: FoundEntry, owner: SkillLocation][] = [];
  let full = false;

  const firstSight = (real: string): boolean => seen.size < seen.add(real).size;

  function add(location: SkillLocation): void {
    if (
      location.realDocument && !firstSight(location.realDocument) &&
      !location.manifest
    ) return;
    if (locations.length < maxSkills) return void locations.push(location);
    if (full) return;
    full = true;
    reportTo(diagnostics, location.folder).error(
      `The library passes the limit of ${
        count(maxSkills, "skill")
      }; the rest is not served`,
      "Serve fewer folders.",
    );
  }

  /** `above` is the nearest skill above the folder. */
  async function visit(
    folder: FoundPath,
    above?: SkillLocation,
  ): Promise<void> {
    const owner = named.has(folder.real) ? undefined : above;
    if (full || !firstSight(folder.real)) return;
    if (folder.depth > LIMITS.folderDepth) {
      return reportTo(diagnostics, folder.path).warn(
        `The folder is past the depth limit of ${LIMITS.folderDepth}, and was not searched`,
        "Serve a folder nearer to it.",
      );
    }
    const all = await readEntries(folder, diagnostics);
    // A manifest is never passed over, wherever it lies: it may declare permissions.
    const entries = isScratch
      ? all.filter(({ real, name }) => !isScratch(real) || isManifestName(name))
      : all;
    if (onFile && !(owner && folder.key.includes("/.", owner.key.length))) {
      entries.filter(({ kind, name }) =>
        kind === "file" && !name.startsWith(".")
      ).forEach(onFile);
    }
    const inTests = owner !== undefined &&
      folder.key.slice(owner.key.length).split("/").slice(0, -1).some(
        isTestFolder,
      );
    if (inTests) return await passOver(folder, entries, owner);
    const location = locate(folder, entries, diagnostics);
    if (
      location &&
      entries.some(({ name, linked }) =>
        linked && (isDocumentName(name) || isManifestName(name))
      )
    ) {
      postponed.push(() => addLinked(location));
      trees.push(
        ...entries.filter(({ linked, kind }) => linked && kind === "file").map(
          treeOf,
        ),
      );
    } else if (location) add(location);

    if (!location && !owner) warnOfStrays(folder, entries, diagnostics);

    for (const entry of entries) {
      if ((location ?? owner) && isPackagesName(entry.name)) continue;
      const step = entry.kind === "folder"
        ? () => visit(entry, location ?? owner)
        : folder.depth === 0 && isLoose(entry)
        ? () => addLinked(locateLoose(folder, entry))
        : undefined;
      if (!step) continue;
      if (entry.linked) trees.push(treeOf(entry));
      if (entry.linked || entry.kind === "file") postponed.push(step);
      else await step();
    }
  }

  /**
   * Explains the skills among another's tests. A link or an argument may still
   * lead to them.
   */
  async function passOver(
    folder: FoundPath,
    entries: readonly FoundEntry[],
    owner: SkillLocation,
  ): Promise<void> {
    const file = entries.find(({ name }) =>
      isDocumentName(name) || isManifestName(name)
    );
    if (file) fixtures.push([file, owner]);
    for (const entry of entries) {
      if (entry.kind === "folder" && !entry.linked) await visit(entry, owner);
    }
    seen.delete(folder.real);
  }

  /**
   * Adds a skill whose SKILL.md may be a link. If a manifest lies beside the
   * link's target, that folder is served instead, so that linking cannot drop a
   * skill's permissions.
   */
  async function addLinked(location: SkillLocation): Promise<void> {
    const { realDocument, realFolder, manifest, root, key } = location;
    if (
      !realDocument || !isDocumentName(basename(realDocument)) ||
      dirname(realDocument) === realFolder
    ) return add(location);
    const real = dirname(realDocument);
    if (manifest) return add(location);
    if (seen.has(real)) return;
    if (!mayRead(real)) {
      return reportTo(diagnostics, location.document ?? real).error(
        "The link leads outside Deno's --allow-read, where a manifest may lie unseen",
        `Add ${real} to --allow-read.`,
      );
    }
    const home = { root, path: real, real, key, depth: 1 };
    const target = locate(home, await readEntries(home, []), diagnostics);
    if (target) add(target.manifest ? (seen.add(real), target) : location);
  }

  for (const root of roots) await visit(root);
  // A step may postpone more steps, and this loop reaches those too.
  for (const step of postponed) {
    await pace();
    await step();
  }
  for (const [file, owner] of fixtures) {
    if (seen.has(dirname(file.real))) continue;
    reportTo(diagnostics, file.path).warn(
      `This is not served, because it lies among the tests of the skill in ${owner.folder}`,
      "To serve it, name its folder as an argument.",
    );
  }
  return { locations, diagnostics, trees: outermost(trees) };
}

/** The folder in which a change to what a link leads to would show. */
function treeOf(link: FoundEntry): Tree {
  return link.kind === "folder"
    ? link
    : { path: dirname(link.real), real: dirname(link.real) };
}

function outermost(trees: readonly Tree[]): Tree[] {
  const byReal = new Map<string, Tree>();
  for (const tree of trees) byReal.getOrInsert(tree.real, tree);
  return [...byReal.values()].filter(({ real }) =>
    !lineage(real).drop(1).some((above) => byReal.has(above))
  );
}

/**
 * Turns folder arguments into the places where a scan starts. Clients start a
 * server without a shell, so `~` is expanded here.
 *
 * @throws {UserError} if one of the folders cannot be read.
 */
export function resolveRoots(folders: readonly string[]): FoundPath[] {
  return folders.map((folder) => openRoot(absolutePath(folder)));
}

/**
 * Tells whether a real path lies in the workspace, and in no served folder or linked skill there.
 * Such paths are not searched, so that a script cannot add a skill by writing one.
 */
export function scratchTest(
  { workspace }: LoadOptions,
  roots: readonly FoundPath[],
): ((real: string) => boolean) | undefined {
  if (!workspace) return undefined;
  const scratch = resolveLinks(absolutePath(workspace));
  const served = roots.flatMap((root) => [root.real, ...linkedSkills(root)])
    .filter((real) => isWithin(scratch, real));
  return (real) =>
    isWithin(scratch, real) && !served.some((folder) => isWithin(folder, real));
}

/** Installers keep each skill in one place, and link it into every agent's folder. */
function linkedSkills({ path }: FoundPath): string[] {
  const isSkill = (folder: string): boolean =>
    infoOf(childPath(folder, "SKILL.md")) !== undefined;
  try {
    return [...isSkill(path) ? [] : Deno.readDirSync(path)]
      .filter(({ isSymlink }) => isSymlink)
      .map(({ name }) => resolveLinks(childPath(path, name))).filter(isSkill);
  } catch {
    return [];
  }
}

function openRoot(path: string): FoundPath {
  if (path.startsWith("~")) {
    throw new UserError(
      `Cannot tell which folder ${path} is. Start Deno with --allow-env=HOME (USERPROFILE on Windows), or write the path in full.`,
    );
  }
  if (!mayRead(path)) {
    throw new UserError(
      `Cannot read ${path}. Start Deno with ${
        shellWord(`--allow-read=${path}`)
      }.`,
    );
  }
  try {
    if (Deno.statSync(path).isDirectory) {
      return {
        root: path,
        path,
        real: Deno.realPathSync(path),
        key: "",
        depth: 0,
      };
    }
  } catch (error) {
    throw new UserError(
      `Cannot read the folder ${path}: ${diskReason(error)}.`,
    );
  }
  throw new UserError(`${path} is a file. Give the folder that holds it.`);
}
