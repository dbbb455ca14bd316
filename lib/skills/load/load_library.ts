import { pace } from "../../util/pace.ts";
import { absolutePath } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { reportTo } from "../diagnostic.ts";
import { createLibrary } from "../library.ts";
import type {
  Library,
  LoadOptions,
  ParsedSkill,
  SkillLocation,
} from "../skill.ts";
import {
  excludeSkills,
  isAmongChosen,
  isChosen,
  unmetChoices,
  warnOfUnmatchedGlobs,
  withSource,
} from "./choose.ts";
import { enrich } from "./enrich.ts";
import { type FirstClaims, matchTables } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { resolveRoots, type Scan, scan, scratchTest } from "./scan.ts";
import { select } from "./select.ts";

/**
 * Loads every skill under some folders. A bad skill becomes a diagnostic.
 *
 * @throws {UserError} if one of the folders itself cannot be read.
 */
export async function loadLibrary(options: LoadOptions): Promise<Library> {
  const roots = resolveRoots(options.folders);
  const found = await scan(roots, {
    isScratch: scratchTest(options, roots),
  });
  return await assemble(found, options, {
    parse: parseSkill,
    firstClaims: new Map(),
  });
}

/** What a reloader does differently from a single load. */
interface Assembly {
  parse(location: SkillLocation): ParseResult | Promise<ParseResult>;
  readonly firstClaims: FirstClaims;
}

/** The stages after the scan: parse, select and enrich. */
export async function assemble(
  found: Scan,
  options: LoadOptions,
  { parse, firstClaims }: Assembly,
): Promise<Library> {
  const parsed: ParseResult[] = [];
  async function parseAll(locations: readonly SkillLocation[]): Promise<void> {
    for (const location of locations) {
      await pace();
      parsed.push(await parse(withSource(location, options.choices)));
    }
  }
  // Two skills out of a thousand usually lie in folders of their names, and then the rest is not read.
  const { likely = [], unread = [] } = Object.groupBy(
    found.locations,
    (location) =>
      location.isSingleFile || isChosen({ location }, options.choices)
        ? "likely"
        : "unread",
  );
  await parseAll(likely);
  if (
    unmetChoices(parsed.filter(({ skill }) => skill), options.choices).length >
      0
  ) {
    await parseAll(unread.splice(0));
  }

  const diagnostics = found.diagnostics.filter(({ file }) =>
    isAmongChosen(file, options.choices)
  );
  for (const asked of unmetChoices(parsed, options.choices)) {
    reportTo(diagnostics, options.config ?? options.folders[0]).error(
      `${quote(asked)} in [[sources]] matches no skill`,
      "Give each skill's exact name, or its folder with / between the parts, or remove it.",
    );
  }
  const chosen = parsed.filter((one) => isChosen(one, options.choices));
  const wanted = await excludeSkills(chosen, options, diagnostics);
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
  );
  const selected = await select(loaded, {
    roots: options.folders.map(absolutePath),
    tables,
    diagnostics,
  });
  const { skills, catalog } = await enrich(selected, tables, diagnostics);
  if (options.team && options.config) {
    const report = reportTo(diagnostics, options.config);
    await warnOfUnmatchedGlobs(options.team, skills, report);
  }

  const unserved = new Set(
    unread.flatMap(({ realDocument }) => realDocument ?? []),
  );
  for (const { skill, location, diagnostics } of parsed) {
    // A loose file with neither a skill nor a fault is someone's notes.
    const isLeftOut = skill ? !selected.has(skill) : diagnostics.length > 0;
    if (isLeftOut && location.realDocument) unserved.add(location.realDocument);
  }
  return createLibrary({ skills, catalog, diagnostics, unserved });
}
