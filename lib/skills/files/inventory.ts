/**
 * The one list of what a skill's folder holds. Serving, digests, the lock, the
 * audit and the runners all read it, and none has a rule of its own about names.
 */

import { basename, dirname } from "node:path";
import { memoize } from "../../util/memoize.ts";
import {
  childPath,
  isWithin,
  relativeName,
  resolveLinks,
} from "../../util/paths.ts";
import { compareText } from "../../util/text.ts";
import { diskReason } from "../diagnostic.ts";
import {
  isLitter,
  isMainName,
  isPackagesName,
  isTestFolder,
  looksLikeManifest,
} from "../file_names.ts";
import {
  type Library,
  linkedFolderOf,
  type Skill,
  type SkillLocation,
} from "../skill.ts";

/**
 * | Role         | Example                      | Served | Code sees it | Locked | Audited      |
 * | ------------ | ---------------------------- | ------ | ------------ | ------ | ------------ |
 * | `file`       | `scripts/a.py`               | yes    | yes          | yes    | yes          |
 * | `fixture`    | `tests/a.py`                 | yes    | yes          | yes    | for findings |
 * | `sample`     | a skill among the fixtures   | no     | yes          | yes    | for findings |
 * | `private`    | `.env`                       | no     | its own code | yes    | yes          |
 * | `dependency` | `node_modules`, `.venv`      | no     | yes          | yes    | only named   |
 * | `closed`     | an inner skill's `.env`      | no     | no           | yes    | no           |
 * | `left out`   | `.git`, the operator's files | no     | no           | no     | no           |
 *
 * An item has its folder's role, unless its own name gives it a later one.
 */
export type Role = typeof ROLES[number];
const ROLES = [
  "file",
  "fixture",
  "sample",
  "private",
  "dependency",
  "closed",
  "left out",
] as const;

/** A file, folder or link. */
export interface Item {
  /** The path from the skill's folder, with `/` on every system. */
  readonly name: string;
  /** The path to read it by, since Deno's `--allow-read` compares paths as text. */
  readonly path: string;
  readonly real: string;
  readonly kind: "file" | "folder" | "link";
  readonly role: Role;
  /** The other skills that it belongs to. It is open only to who may use them all. */
  readonly owners: readonly Skill[];
  /** Why a folder could not be listed. */
  readonly problem?: string;
}

export type Folder = Pick<Item, "path" | "real">;

/** What decides roles, besides names. Paths are real. */
export interface InventoryContext {
  /** Without it, no skill inside this one counts as served. */
  readonly library?: Library;
  /** The operator's file, the lock and the call log. */
  readonly operatorFiles?: readonly string[];
  readonly workspace?: string;
}

export interface InventoryOptions {
  /** What it refuses is not listed, and neither is anything inside. */
  readonly wanted?: (item: Item) => boolean;
  /** A folder to list in place of the skill's own, such as its plugin's. */
  readonly base?: Folder;
  /**
   * Follows only the links that a lock's entry with this `listing` covers. The second
   * changed the rule and the order, and the third added links within a checkout.
   */
  readonly listing?: number;
}

const TEST_FILE = /[._](test|spec)\.\w+$|^test_.*\.(py|sh)$|^conftest\.py$/;
/** A skill in one of these may be a real one, so the scan does not pass them over. */
const MORE_TESTS = /^[._]*(specs?|e2e|evals|mocks)_*$/i;
const holdsTests = (folder: string): boolean =>
  isTestFolder(folder) || MORE_TESTS.test(folder);

/** A dotfile among the tests is private, and is still no part of the skill's work. */
export function isAmongTests({ name, role }: Item): boolean {
  return role === "fixture" || name.split("/").slice(0, -1).some(holdsTests);
}

/** Lists a skill as it is now: each folder before what it holds, and sorted by name. */
export function* inventory(
  location: SkillLocation,
  context: InventoryContext = {},
  options: InventoryOptions = {},
): Generator<Item> {
  const { folder, realFolder, document, realDocument, isSingleFile } = location;
  const { wanted = () => true, base, listing = Infinity } = options;
  const firstListing = listing === 1;
  const store = linkedFolderOf(location);
  const followed = new Set<string>();

  /** A link counts as what it leads to where that is a part of the skill. */
  function follow(link: Item): Item {
    const target = base ? undefined : targetOf(link.path);
    if (!target || followed.has(target.real)) return link;
    const { real, kind } = target;
    const isMain = real === realDocument || real === location.realManifest;
    const isStored = store !== undefined && isWithin(store, real);
    const counts = firstListing
      ? !isWithin(realFolder, real) &&
        (isMain || (realDocument && isWithin(dirname(realDocument), real)))
      : isStored || (isMain && isMainName(link.name));
    if (!counts) return inRepository(link, target) ?? link;
    if (kind === "folder") followed.add(real);
    const there = isStored ? inStore(store, real) : undefined;
    const role = there?.role ?? (isMain ? "file" : "closed");
    return {
      ...link,
      ...target,
      role: later(link.role, role === "left out" ? "closed" : role),
      owners: [...link.owners, ...there?.owners ?? []],
    };
  }

  /** A repository often keeps a skill's scripts elsewhere, and links to them. */
  function inRepository(
    link: Item,
    target: Pick<Item, "real" | "kind">,
  ): Item | undefined {
    const { real } = target;
    if (listing < 3 || !location.source) return undefined;
    const checkout = { path: location.root, real: resolveLinks(location.root) };
    const isElsewhere = isWithin(checkout.real, real) &&
      !isWithin(realFolder, real) && !isWithin(real, realFolder);
    const there = isElsewhere && itemAt(location, context, checkout, real);
    if (!there || !hasServedRole(there)) return undefined;
    if (target.kind === "folder") followed.add(real);
    return { ...link, ...target, owners: [...link.owners, ...there.owners] };
  }

  /** What lies in the store belongs to whoever has its SKILL.md. */
  function inStore(store: string, real: string): Item | undefined {
    const base = { path: store, real: store };
    const [document, item] = [realDocument ?? "", real].map((real) =>
      itemAt(location, context, base, real)
    );
    return document && item && {
      ...item,
      role: later(document.role, item.role),
      owners: [...document.owners, ...item.owners],
    };
  }

  function* walk(parent: Item, entries: Deno.DirEntry[]): Generator<Item> {
    if (!firstListing) entries.sort((a, b) => compareText(a.name, b.name));
    for (const entry of entries) {
      const kind = kindOf(entry);
      if (!kind) continue;
      let item = childOf(parent, entry.name, kind, location, context);
      if (!wanted(item)) continue;
      if (kind === "link" && item.role !== "left out") item = follow(item);
      if (item.kind === "folder" && item.role !== "left out") {
        const [opened, inside] = open(item, parent.owners, location);
        if (!wanted(opened)) continue;
        yield opened;
        yield* walk(opened, inside);
      } else if (kind !== "link" || wanted(item)) yield item;
    }
  }

  if (isSingleFile && !base) {
    const [path, real] = [document ?? "", realDocument ?? ""];
    yield { ...topItem({ path, real }), name: basename(path), kind: "file" };
    return;
  }
  const start = topItem(base ?? { path: folder, real: realFolder });
  const owners = othersAt(start.real, location, context);
  const [top, entries] = open({ ...start, owners }, [], location);
  if (top.problem) yield { ...top, name: "." };
  yield* walk(top, entries);
}

/** A skill's inventory, without its installed packages and what is left out. */
export function authoredItems(
  location: SkillLocation,
  isSkipped?: (real: string) => boolean,
): Generator<Item> {
  const wanted = ({ role, real }: Item): boolean =>
    role !== "dependency" && role !== "left out" && !isSkipped?.(real);
  return inventory(location, {}, { wanted });
}

export function hasServedRole({ role }: Item): boolean {
  return role === "file" || role === "fixture";
}

/** The item at a real path in `base`, without listing what lies beside the way to it. */
export function itemAt(
  location: SkillLocation,
  context: InventoryContext,
  base: Folder,
  real: string,
): Item | undefined {
  if (real === base.real) return topItem(base);
  const name = relativeName(base.real, real);
  return inventory(location, context, { base, wanted: leadsTo(name) })
    .find((item) => item.name === name);
}

/** Seen from here every skill is another's, so a folder above them looks the same to all. */
export function fromOutside(location: SkillLocation): SkillLocation {
  return { ...location, isSingleFile: true };
}

/** Whether an item has this name, or is a folder or link on the way to it. */
export const leadsTo = (name: string) => (item: Item): boolean =>
  `${name}/`.startsWith(`${item.name}/`);

const later = (a: Role, b: Role): Role =>
  ROLES.indexOf(a) > ROLES.indexOf(b) ? a : b;

function topItem({ path, real }: Folder): Item {
  return { name: "", path, real, kind: "folder", role: "file", owners: [] };
}

function kindOf(
  info: Pick<Deno.DirEntry, "isFile" | "isDirectory" | "isSymlink">,
): Item["kind"] | undefined {
  if (info.isSymlink) return "link";
  return info.isFile ? "file" : info.isDirectory ? "folder" : undefined;
}

/** The file or folder that a path leads to, with links resolved. */
export function targetOf(
  path: string,
): Pick<Item, "real" | "kind"> | undefined {
  try {
    const kind = kindOf(Deno.statSync(path));
    return kind && { kind, real: Deno.realPathSync(path) };
  } catch {
    return undefined;
  }
}

/** The served skills, by the real paths of their folders and documents. */
const skillsAt = memoize((library: Library) => {
  const found = new Map<string, Skill[]>();
  for (const skill of library.skills) {
    const { realFolder, realDocument, isSingleFile } = skill.location;
    if (!isSingleFile) found.getOrInsert(realFolder, []).push(skill);
    if (realDocument) found.getOrInsert(realDocument, []).push(skill);
  }
  return found;
});

function othersAt(
  real: string,
  location: SkillLocation,
  { library }: InventoryContext,
): Skill[] {
  return (library && skillsAt(library.whole).get(real))
    ?.filter((skill) => skill.location !== location) ?? [];
}

function childOf(
  parent: Item,
  name: string,
  kind: Item["kind"],
  location: SkillLocation,
  context: InventoryContext,
): Item {
  const { library, operatorFiles, workspace } = context;
  const real = childPath(parent.real, name);
  const others = othersAt(real, location, context);

  function ownRole(): Role {
    if (isLitter(name) || operatorFiles?.includes(real)) return "left out";
    if (real === workspace || library?.unserved.has(real)) return "closed";
    if (parent.role === "dependency") return "dependency";
    if (kind !== "file" && isPackagesName(name)) return "dependency";
    if (name.startsWith(".")) return parent.owners[0] ? "closed" : "private";
    const isTest = kind === "file" ? TEST_FILE.test(name) : holdsTests(name);
    return isTest ? "fixture" : "file";
  }

  return {
    name: parent.name ? `${parent.name}/${name}` : name,
    path: childPath(parent.path, name),
    real,
    kind,
    role: later(parent.role, ownRole()),
    owners: others.length ? [...parent.owners, ...others] : parent.owners,
  };
}

/** Lists a folder, which shows whether it is a skill that is not served. */
function open(
  folder: Item,
  ownersAbove: readonly Skill[],
  location: SkillLocation,
): [Item, Deno.DirEntry[]] {
  let entries: Deno.DirEntry[];
  try {
    entries = [...Deno.readDirSync(folder.path)];
  } catch (error) {
    return [{ ...folder, problem: diskReason(error) }, []];
  }
  const { role, owners, real } = folder;
  const isOwn = !location.isSingleFile &&
    (real === location.realFolder || real === linkedFolderOf(location));
  const isUnserved = !isOwn && owners.length === ownersAbove.length &&
    role !== "dependency" &&
    entries.some(({ name }) => isMainName(name) || looksLikeManifest(name));
  if (!isUnserved) return [folder, entries];
  const isSample = role === "fixture" || role === "sample";
  return [
    { ...folder, role: later(role, isSample ? "sample" : "closed") },
    entries,
  ];
}
