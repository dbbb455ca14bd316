import { pace } from "../../util/pace.ts";
import { lineage } from "../../util/paths.ts";
import { reportTo } from "../diagnostic.ts";
import type { Permissions } from "../permissions/declaration.ts";
import {
  homeOf,
  type Library,
  type LoadOptions,
  mainFile,
  type SkillLocation,
} from "../skill.ts";
import { assemble } from "./load_library.ts";
import type { FirstClaims } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { resolveRoots, scratchTest } from "./resolve_roots.ts";
import { revisionOf } from "./revision_of.ts";
import { scan, type ScanOptions, type Tree } from "./scan.ts";
import { withdrawnPermissions } from "./withdrawn_permissions.ts";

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
    if (!skill || location.loose) return result;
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
      const home = homeOf(location);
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
