import { lineage } from "../../util/paths.ts";
import type { Permissions } from "../../permissions/declaration.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { keepPermissions } from "./keep_permissions.ts";
import { assembleLibrary } from "./load_library.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { scan } from "./scan.ts";
import { type Library, mainFile, type SkillLocation } from "../skill.ts";

/** Loads the same folders again and again, reading only what changed. */
export interface Reloader {
  /** `changed` holds real paths. Without it, everything is read again. */
  load(changed?: ReadonlySet<string>): Library;
  /** The real folders that the last load drew on. */
  trees(): readonly string[];
}

export function createReloader(folders: readonly string[]): Reloader {
  let readings = new Map<string, ParseResult>();
  let trees: readonly string[] = [];
  /** By real folder. It outlives a load in which the skill is broken or gone. */
  const declared = new Map<string, Permissions>();

  function readGuarded(location: SkillLocation): ParseResult {
    const reading = parseSkill(location);
    const { source } = reading;
    if (!source || location.loose) return reading;
    const before = declared.get(location.realFolder);
    const permissions = before
      ? keepPermissions(before, source)
      : source.permissions;
    if (permissions) declared.set(location.realFolder, permissions);
    if (
      !permissions || permissions === source.permissions ||
      Object.keys(permissions).length === 0
    ) return reading;
    const diagnostics: Diagnostic[] = [...reading.diagnostics];
    reportTo(diagnostics, mainFile(location)).warn(
      "A permission went missing from the manifest, and is kept in case the file is half written",
      "To drop it, set it to false or [], or restart the server.",
    );
    return { source: { ...source, permissions }, diagnostics };
  }

  function load(changed?: ReadonlySet<string>): Library {
    const holdsChange = new Set(
      [...changed ?? []].flatMap((path) => [...lineage(path)]),
    );
    const isFresh = (
      { realFolder, realDocument, realManifest }: SkillLocation,
    ): boolean =>
      changed !== undefined && !holdsChange.has(realFolder) &&
      ![realDocument, realManifest].some((file) =>
        file && lineage(file).some((path) => changed.has(path))
      ) &&
      !lineage(realFolder).some((path) => changed.has(path));

    const found = scan(folders);
    const next = new Map<string, ParseResult>();
    const library = assembleLibrary(found, (location) => {
      const key = JSON.stringify(location);
      const known = readings.get(key);
      const reading = known && isFresh(location)
        ? known
        : readGuarded(location);
      next.set(key, reading);
      return reading;
    });
    [readings, trees] = [next, found.trees];
    const present = new Set(
      found.locations.map(({ realFolder }) => realFolder),
    );
    for (const folder of declared.keys()) {
      if (!present.has(folder) && !exists(folder)) declared.delete(folder);
    }
    return library;
  }

  return { load, trees: () => trees };
}

function exists(path: string): boolean {
  try {
    return Deno.statSync(path).isDirectory;
  } catch (error) {
    return !(error instanceof Deno.errors.NotFound);
  }
}
