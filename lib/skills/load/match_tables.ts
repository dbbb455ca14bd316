import { basename, posix } from "node:path";
import { pace } from "../../util/pace.ts";
import { resolveLinks } from "../../util/paths.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, isError, reportTo } from "../diagnostic.ts";
import { foldName, plainName, secondName, withHash } from "../names.ts";
import {
  identityOf,
  type LoadOptions,
  type ParsedSkill,
  realSkillPath,
  skillPath,
  type SkillTable,
} from "../skill.ts";
import { MAX_CLIENT_NAME } from "../specification.ts";
import type { ParseResult } from "./parse.ts";

/**
 * The paths that claimed each table's name when it was first claimed. It
 * outlives a reload, so that no folder gains a table by outlasting another.
 */
export type FirstClaims = Map<string, readonly string[]>;

/** Each suggestion compares a name with hundreds of others. */
const MAX_SUGGESTIONS = 20;

/**
 * Finds the one skill that each of the operator's tables is for. A doubt grants
 * nothing.
 */
export async function matchTables(
  results: readonly ParseResult[],
  { tables = [] }: LoadOptions,
  firstClaims: FirstClaims,
  diagnostics: Diagnostic[],
): Promise<Map<ParsedSkill, SkillTable>> {
  const matches = new Map<ParsedSkill, SkillTable>();
  if (tables.length === 0) return matches;
  const claims = new Map<string, ParseResult[]>();
  for (const result of results) {
    await pace();
    for (const name of new Set(namesOf(result).map(foldName))) {
      claims.getOrInsert(name, []).push(result);
    }
  }

  const titles = results.slice(0, 500).flatMap(({ skill }) =>
    skill?.title ?? []
  );
  let unmatched = 0;
  for (const table of tables) {
    await pace();
    const warn = (cause: string, fix: string): void =>
      reportTo(diagnostics, table.file).warn(
        `The table for ${quote(table.name)} ${cause}`,
        fix,
        table.line,
      );
    const claimants = (claims.get(foldName(table.name)) ?? []).filter(
      isAt(table),
    );
    if (claimants.length === 0) {
      const place = [table.source, table.path].filter(Boolean).join(" ");
      const hint = place || ++unmatched > MAX_SUGGESTIONS
        ? ""
        : didYouMean(table.name, titles);
      warn(
        `matches no skill${place && ` at ${place}`}`,
        `Correct it, or remove it.${hint}`,
      );
      continue;
    }
    const present = claimants.map(({ location }) => identityOf(location));
    const key = JSON.stringify([table.name, table.source, table.path]);
    const first = firstClaims.getOrInsert(key, present);
    const skill = claimants[present.indexOf(first[0])]?.skill;
    const addPath =
      `Add path = "..." to the table, with the folder that you mean, and restart the server.`;
    if (first.length > 1) {
      warn(
        `grants nothing, because both ${first[0]} and ${
          first[1]
        } claim the name`,
        addPath,
      );
    } else if (!present.includes(first[0])) {
      warn(
        `belongs to ${first[0]}, so it grants nothing to ${present[0]}`,
        addPath,
      );
    } else if (skill && matches.has(skill)) {
      warn(
        `is ignored, because an earlier table is for the same skill`,
        "Join the two tables.",
      );
    } else if (skill) matches.set(skill, table);
  }
  return matches;
}

/**
 * A skill that failed to load still claims its folder's name, or a rival would
 * win by default.
 */
function namesOf({ skill, location, diagnostics }: ParseResult): string[] {
  if (!skill) {
    return diagnostics.some(isError)
      ? [basename(skillPath(location)).replace(/\.md$/i, "")]
      : [];
  }
  const names = [plainName(skill), secondName(skill)];
  const short = names.filter(({ length }) => length > MAX_CLIENT_NAME)
    .map((name) => withHash(name, name, MAX_CLIENT_NAME));
  return [skill.title, ...names, ...short];
}

function isAt({ source, path }: SkillTable): (result: ParseResult) => boolean {
  if (source !== undefined) {
    return ({ location }) =>
      location.source === source &&
      (path === undefined ||
        posix.resolve("/", path) === (location.key || "/"));
  }
  if (path === undefined) return () => true;
  const real = resolveLinks(path);
  return ({ location }) =>
    skillPath(location) === path ||
    realSkillPath(location) === real;
}
