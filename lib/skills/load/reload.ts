import { basename, join } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { pace } from "../../util/pace.ts";
import { lineage } from "../../util/paths.ts";
import { reportTo } from "../diagnostic.ts";
import { readText } from "../format/text.ts";
import type { Permissions } from "../permissions/declaration.ts";
import {
  type Library,
  type LoadOptions,
  mainFile,
  type ParsedSkill,
  type SkillLocation,
  skillPath,
} from "../skill.ts";
import {
  authoredItems,
  type DigestedFile,
  digestFiles,
} from "./digest_files.ts";
import { assemble } from "./load_library.ts";
import type { FirstClaims } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import {
  resolveRoots,
  scan,
  type ScanOptions,
  scratchTest,
  type Tree,
} from "./scan.ts";

/** Loads the same folders again and again, reading only what changed. */
export interface Reloader {
  /**
   * `changed` holds real paths. Without it, everything is read again. Wait for
   * one load to end before starting the next.
   */
  load(changed?: ReadonlySet<string>): Promise<Library>;
  /** The folders that the last load drew on. */
  trees(): readonly Tree[];
  /**
   * Whether a change at a real path can be ignored, because only scripts' files
   * lie there.
   */
  isScratch(real: string): boolean;
  /** Whether there are other folders to load than last time. */
  hasMoved(): boolean;
}

interface Remembered extends ParseResult {
  readonly revision?: string;
}

const layouts = new WeakMap<Library, string>();

/** The paths at which only one of two loads by a reloader found a file. */
export async function unsharedPaths(
  a: Library,
  b: Library,
): Promise<Set<string>> {
  const differing = new Set<string>();
  if (layouts.get(a) === layouts.get(b)) return differing;
  for (const library of [a, b]) {
    for (const path of layouts.get(library)?.split("\0") ?? []) {
      await pace();
      if (library === a || !differing.delete(path)) differing.add(path);
    }
  }
  return differing;
}

/** A function is asked for the options before each load. */
export function createReloader(
  given: LoadOptions | (() => LoadOptions),
): Reloader {
  const optionsNow = typeof given === "function" ? given : () => given;
  let loaded: LoadOptions | undefined;
  let remembered = new Map<string, Remembered>();
  let trees: readonly Tree[] = [];
  let isScratch: ScanOptions["isScratch"];
  const firstClaims: FirstClaims = new Map();
  /**
   * What each folder has declared. It outlives a load in which the skill is
   * broken or gone.
   */
  const declarations = new Map<string, Permissions>();

  function noteWithdrawn(result: ParseResult): ParseResult {
    const { skill, location } = result;
    if (!skill || location.isSingleFile) return result;
    const before = declarations.get(location.realFolder);
    const withdrawn = before && withdrawnPermissions(before, skill);
    const widest = withdrawn ?? skill.permissions;
    if (widest) declarations.set(location.realFolder, widest);
    else declarations.delete(location.realFolder);
    if (!withdrawn) return result;
    const diagnostics = [...result.diagnostics];
    reportTo(diagnostics, mainFile(location)).warn(
      "A permission went missing from the manifest. The file may be half written, so the skill still needs the grant, though its code no longer gets it",
      "To drop it, set it to false or [], or restart the server.",
    );
    return { location, skill: { ...skill, withdrawn }, diagnostics };
  }

  /**
   * Parses a skill again. It keeps its `location` object unless its revision is
   * new.
   */
  async function reparse(
    location: SkillLocation,
    known: Remembered | undefined,
  ): Promise<Remembered> {
    const { skill, diagnostics } = noteWithdrawn(parseSkill(location));
    if (!skill) return { location, diagnostics };
    const revision = await revisionOf(skill);
    return known?.revision === revision
      ? {
        location: known.location,
        skill: { ...skill, location: known.location },
        diagnostics,
        revision,
      }
      : { location, skill, diagnostics, revision };
  }

  async function load(changed?: ReadonlySet<string>): Promise<Library> {
    const isTouched = changed ? touchedBy(changed) : () => true;
    const next = new Map<string, Remembered>();
    async function parse(location: SkillLocation): Promise<ParseResult> {
      const home = skillPath(location);
      const last = remembered.get(home);
      const known = last && isSamePlace(last.location, location)
        ? last
        : undefined;
      const result = known && !isTouched(location)
        ? known
        : await reparse(location, known);
      next.set(home, result);
      return result;
    }

    const options = optionsNow();
    const roots = resolveRoots(options.folders);
    isScratch = scratchTest(options, roots);
    const files: string[] = [];
    const found = await scan(roots, {
      isScratch,
      onFile: ({ path }) => files.push(path),
    });
    const library = await assemble(found, options, {
      parse,
      firstClaims,
    });
    [remembered, trees, loaded] = [next, found.trees, options];
    await pace();
    const present = new Set(
      found.locations.map(({ realFolder }) => realFolder),
    );
    for (const folder of declarations.keys()) {
      if (!present.has(folder) && !exists(folder)) declarations.delete(folder);
    }
    await pace();
    layouts.set(library, files.join("\0"));
    return library;
  }

  return {
    load,
    trees: () => trees,
    isScratch: (real) => isScratch?.(real) ?? false,
    hasMoved() {
      try {
        return `${optionsNow().folders}` !== `${loaded?.folders}`;
      } catch {
        // The load will say what is wrong.
        return true;
      }
    },
  };
}

function isSamePlace(a: SkillLocation, b: SkillLocation): boolean {
  return (Object.keys(a) as (keyof SkillLocation)[]).every((key) =>
    a[key] === b[key]
  );
}

/**
 * Whether a change lies in a skill's folder, or is one of its files or a folder
 * above them.
 */
function touchedBy(
  changed: ReadonlySet<string>,
): (location: SkillLocation) => boolean {
  const holdsChange = new Set(
    [...changed].flatMap((path) => [...lineage(path)]),
  );
  return ({ realFolder, realDocument, realManifest }) =>
    holdsChange.has(realFolder) ||
    [realFolder, realDocument, realManifest].some((own) =>
      own && lineage(own).some((path) => changed.has(path))
    );
}

function exists(path: string): boolean {
  try {
    return Deno.statSync(path).isDirectory;
  } catch (error) {
    return !(error instanceof Deno.errors.NotFound);
  }
}

const CODE = /\.([cm]?[jt]s|[jt]sx|wasm|py|sh)$/i;
/** The last part of a quoted path that is imported or required. */
const IMPORTED =
  /\b(?:from|import|require)[\s(]{0,9}["'`](?:[^"'`\n]{0,500}\/)?([^"'`\n/]{1,255})["'`]/g;

/**
 * Text that changes when a skill's process must be restarted: with its
 * manifest or its code, but not with its instructions or a file that it writes.
 */
export async function revisionOf(
  { location, entry }: ParsedSkill,
): Promise<string> {
  const { manifest, folder } = location;
  if (manifest === undefined) return "";
  function* files(path: string): Generator<DigestedFile> {
    yield { path, name: "", kind: "file" };
    if (entry === undefined) return;
    const items = [...authoredItems(location)].filter(({ kind }) =>
      kind !== "folder"
    );
    const imported = new Set<string>();
    for (const item of items.filter(({ name }) => CODE.test(name))) {
      yield item;
      const text = readText(
        item.path,
        LIMITS.skillFileBytes,
        reportTo([], item.path),
      );
      for (const [, name] of text?.matchAll(IMPORTED) ?? []) imported.add(name);
    }
    yield* items.filter(({ path }) =>
      imported.has(basename(path)) || path === join(folder, entry)
    );
  }
  return await digestFiles(files(manifest));
}

/**
 * A manifest that is cut short often still parses, and says less. If the new
 * text is silent on a permission that the skill had before, this gives the
 * declaration with that permission put back.
 */
export function withdrawnPermissions(
  before: Permissions,
  { permissions = {}, settled }: ParsedSkill,
): Permissions | undefined {
  const scopeOf = new Map([
    ["networkHosts", "network"],
    ["subprocessCommands", "subprocess"],
  ]);
  const isOn = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : value === true;
  const modes = (["read", "write"] as const).filter((mode) =>
    permissions.filesystem?.includes(mode) ||
    (before.filesystem?.includes(mode) && !settled.includes(mode) &&
      !settled.includes("read-write"))
  );
  const kept = Object.entries(before).filter(([key, value]) =>
    isOn(value) && key !== "filesystem" && key !== "secrets" &&
    !settled.includes(scopeOf.get(key) ?? key) &&
    (key !== "filesystemPaths" || modes.length > 0)
  );
  if (
    kept.length === 0 && modes.length === (permissions.filesystem?.length ?? 0)
  ) return undefined;
  return {
    ...permissions,
    ...Object.fromEntries(kept),
    ...modes.length > 0 && { filesystem: modes },
  };
}
