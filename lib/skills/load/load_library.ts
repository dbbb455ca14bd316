/** The stages of a load, in order: scan, parse, choose, match tables, select and enrich. */

import { pace } from "../../util/pace.ts";
import { reportTo } from "../diagnostic.ts";
import { createLibrary } from "../library.ts";
import type { Library, LoadOptions, SkillLocation } from "../skill.ts";
import {
  chooseSkills,
  isChosen,
  mayBeChosen,
  unmetChoices,
  warnOfUnmatchedGlobs,
  withSource,
} from "./choose.ts";
import { enrich } from "./enrich.ts";
import { type FirstClaims, matchTables } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { type Scan, scan } from "./scan.ts";
import { select } from "./select.ts";

/**
 * Loads every skill under some folders. A bad skill becomes a diagnostic.
 *
 * @throws {UserError} if one of the folders itself cannot be read.
 */
export async function loadLibrary(options: LoadOptions): Promise<Library> {
  return await buildLibrary(await scan(options), options);
}

/** Runs the stages after the scan. A reloader passes what it remembers of earlier loads. */
export async function buildLibrary(
  found: Scan,
  options: LoadOptions,
  parse: (at: SkillLocation) => ParseResult | Promise<ParseResult> = parseSkill,
  firstClaims: FirstClaims = new Map(),
): Promise<Library> {
  const { choices, config, team } = options;
  const parsed: ParseResult[] = [];
  async function parseAll(locations: readonly SkillLocation[]): Promise<void> {
    for (const location of locations) {
      await pace();
      parsed.push(await parse(withSource(location, choices)));
    }
  }
  // A source may ask for two skills of a thousand. They usually lie in folders
  // of their names, and if so the other folders need not be read.
  const { likely = [], unread = [] } = Object.groupBy(
    found.locations,
    (location) =>
      location.isSingleFile || isChosen({ location }, choices)
        ? "likely"
        : "unread",
  );
  await parseAll(likely);
  const valid = parsed.filter(({ skill }) => skill);
  if (unmetChoices(valid, choices).length > 0) await parseAll(unread.splice(0));

  const diagnostics = found.diagnostics.filter(({ file }) =>
    mayBeChosen(file, choices)
  );
  const chosen = await chooseSkills(parsed, options, diagnostics);
  const loaded = chosen.flatMap(({ skill }) => skill ?? []);
  for (const result of chosen) diagnostics.push(...result.diagnostics);

  const tables = await matchTables(chosen, options, firstClaims, diagnostics);
  const selected = await select(loaded, options, tables, diagnostics);
  const { skills, catalog } = await enrich(selected, tables, diagnostics);
  if (team && config) {
    await warnOfUnmatchedGlobs(team, skills, reportTo(diagnostics, config));
  }

  await pace();
  // A single file with neither a skill nor a diagnostic is someone's notes.
  const leftOut = parsed.filter(({ skill, diagnostics }) =>
    skill ? !selected.has(skill) : diagnostics.length > 0
  );
  const unserved = [...unread, ...leftOut.map(({ location }) => location)]
    .flatMap(({ realDocument }) => realDocument ?? []);
  return createLibrary({
    skills,
    catalog,
    diagnostics,
    unserved: new Set(unserved),
  });
}
