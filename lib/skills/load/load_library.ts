import type { Pace } from "../../util/pace.ts";
import { absolutePath, resolveLinks } from "../../util/paths.ts";
import { createLibrary } from "../create_library.ts";
import type {
  Library,
  LoadOptions,
  ParsedSkill,
  SkillLocation,
} from "../skill.ts";
import { enrich } from "./enrich.ts";
import { excludeSkills } from "./exclude_skills.ts";
import { type FirstClaims, matchTables } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { resolveRoots } from "./resolve_roots.ts";
import { type Scan, scan } from "./scan.ts";
import { select } from "./select.ts";

/** No request is waiting during the first load, so it does not pause. */
export const UNPACED: Pace = () => undefined;

/**
 * Loads every skill under some folders. A bad skill becomes a diagnostic.
 *
 * @throws {UserError} if one of the folders itself cannot be read.
 */
export async function loadLibrary(options: LoadOptions): Promise<Library> {
  return (await runStages(options, parseSkill, new Map(), UNPACED)).library;
}

/** The stages of a load. A reloader passes in what it remembers of earlier ones. */
export async function runStages(
  options: LoadOptions,
  parse: (
    location: SkillLocation,
  ) => ParseResult | Promise<ParseResult>,
  firstClaims: FirstClaims,
  pace: Pace,
): Promise<{ library: Library; found: Scan }> {
  const roots = resolveRoots(options.folders);
  const workspace = options.workspace &&
    resolveLinks(absolutePath(options.workspace));
  const found = await scan(roots, { pace, workspace });

  const parsed: ParseResult[] = [];
  for (const location of found.locations) {
    await pace();
    parsed.push(await parse(location));
  }

  const wanted = await excludeSkills(parsed, options, pace);
  const diagnostics = [...found.diagnostics];
  const loaded: ParsedSkill[] = [];
  for (const result of wanted) {
    diagnostics.push(...result.diagnostics);
    if (result.skill) loaded.push(result.skill);
  }
  const tables = await matchTables(
    wanted,
    options.tables ?? [],
    firstClaims,
    diagnostics,
    pace,
  );
  const selected = await select(loaded, {
    roots: roots.map(({ path }) => path),
    tables,
    diagnostics,
    pace,
  });
  const { skills, catalog } = await enrich(selected, tables, diagnostics, pace);

  const unserved = new Set<string>();
  for (const { skill, location, diagnostics } of parsed) {
    // A loose file with neither a skill nor a fault is someone's notes.
    const isLeftOut = skill ? !selected.has(skill) : diagnostics.length > 0;
    if (isLeftOut && location.realDocument) unserved.add(location.realDocument);
  }
  return {
    library: createLibrary({ skills, catalog, diagnostics, unserved }),
    found,
  };
}
