import { basename } from "node:path";
import type { Ranking, Searchable } from "../../run/context.ts";
import { hasScripts } from "../../search/has_scripts.ts";
import { rankByWords } from "../../search/rank_by_words.ts";
import type { SkillSummary } from "../../skills/skill.ts";
import {
  acceptsScore,
  producesScore,
  typeHint,
} from "../../types/assignability.ts";
import type { Catalog, DataType } from "../../types/catalog.ts";
import { compilePattern, type Pattern } from "../../types/pattern.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { messageOf, truncate } from "../../util/text.ts";
import { DISCOVER } from "./definitions.ts";
import { interfaceOf } from "./describe_skill.ts";
import { errorResult, jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type LookupContext } from "./tool.ts";

/** The arguments of `effector_discover`. A skill must pass every filter given. */
export interface DiscoverArguments {
  /** The task, in a few words or in full. */
  query?: string;
  /** Gives only names, short descriptions and types. Default: false. */
  brief?: boolean;
  /** A type that the skill must accept; `*` is a wildcard. */
  input_type?: string;
  /** A type that the skill must produce; `*` is a wildcard. */
  output_type?: string;
  /** A regular expression for the name, in any letter case. */
  name_pattern?: string;
  /** Leaves out blocked skills. Default: false. */
  allowed_only?: boolean;
  /** How many matches to return. Default: 8 if `brief`, else 50. */
  limit?: number;
  /** How many to skip. Default: 0. */
  offset?: number;
}

const BRIEF_CHARACTERS = 200;
const MAX_WEAK_MATCHES = 5;

export const discoverTool = defineTool(DISCOVER, discover);

function discover(
  args: DiscoverArguments,
  context: LookupContext,
): Answer<ToolResult> {
  const { access: { library, isAllowed }, cannotWait } = context;
  const { brief, limit = brief ? 8 : 50, offset = 0, allowed_only } = args;
  const filters = {
    query: args.query?.trim(),
    input_type: args.input_type?.trim(),
    output_type: args.output_type?.trim(),
    name_pattern: args.name_pattern,
  };
  const { query, input_type, output_type, name_pattern } = filters;
  let pattern: Pattern | undefined;
  try {
    if (name_pattern) {
      pattern = compilePattern(name_pattern, { ignoreCase: true });
    }
  } catch (error) {
    return errorResult(`Invalid name_pattern: ${messageOf(error)}`);
  }
  const inputScore = typeScorer(library.catalog, acceptsScore, input_type);
  const outputScore = typeScorer(library.catalog, producesScore, output_type);

  /** How well a skill passes every filter but the query. */
  function fit(skill: SkillSummary): number {
    const score = inputScore(skill.input) * outputScore(skill.output);
    if (score === 0 || (allowed_only && !isAllowed(skill))) return 0;
    if (!pattern) return score;
    return pattern.test(skill.name) || pattern.test(skill.title) ? score : 0;
  }

  function reply(ranking?: Ranking): ToolResult {
    const { scores, found, isWeak } = scoreTools(library, fit, query, ranking);
    const total = isWeak ? Math.min(found, MAX_WEAK_MATCHES) : found;
    const page = highest(scores, Math.min(total, offset + limit)).slice(offset);
    const given = Object.entries(filters).filter(([, value]) => value);
    let summary = `Found ${total} matching skill(s)`;
    if (total === 0) {
      const asked = given.map(([name, value = ""]) =>
        `${name}=${truncate(value, BRIEF_CHARACTERS)}`
      );
      summary = `No skills found matching: ${asked.join(", ") || "anything"}` +
        typeHint(library.catalog, input_type, output_type);
    } else if (isWeak) {
      summary =
        `Found only ${total} weak match(es): there may be no skill for this`;
    }
    const { wordsOnly } = ranking ?? {};
    if (wordsOnly) summary += `. Ranked by words only: ${wordsOnly}`;
    return jsonResult({
      summary,
      total,
      // A long query would cost more than the rest of a brief reply.
      query: brief ? undefined : Object.fromEntries(given),
      matches: page.map((at) =>
        brief
          ? briefMatch(library.tools[at], context)
          : fullMatch(library.tools[at], scores[at], context)
      ),
    });
  }

  if (!query) return reply();
  const ranking = context.rank && !cannotWait
    ? context.rank(library, query)
    : rankByWords(library, query, cannotWait);
  return mapAnswer(ranking, reply);
}

/** Each tool's score, from 0 to 1. A tool that the query names is put above that. */
function scoreTools(
  library: Searchable,
  fit: (skill: SkillSummary) => number,
  query: string | undefined,
  ranking: Ranking | undefined,
): { scores: Float64Array; found: number; isWeak: boolean } {
  const { tools } = library;
  const scores = new Float64Array(tools.length);
  let isWeak = ranking !== undefined;
  for (let at = 0; at < tools.length; at++) {
    const rank = ranking?.scores[at];
    if (rank === 0) continue;
    scores[at] = fit(tools[at]) * (rank ? rank / (1 + rank) : 1);
    if (isWeak && scores[at] > 0 && !ranking?.isWeak(at)) isWeak = false;
  }
  for (const skill of ranking?.named ?? []) {
    if (fit(skill) === 0) continue;
    scores[tools.indexOf(skill)] = skill.name === query ? 3 : 2;
    isWeak = false;
  }
  let found = 0;
  for (let at = 0; at < scores.length; at++) if (scores[at] > 0) found++;
  return { scores, found, isWeak };
}

function briefMatch(
  skill: SkillSummary,
  { access }: LookupContext,
): JsonObject {
  return {
    name: skill.name,
    description: truncate(skill.description, BRIEF_CHARACTERS),
    input: skill.input?.name,
    output: skill.output?.name,
    allowed: access.isAllowed(skill),
  };
}

function fullMatch(
  skill: SkillSummary,
  score: number,
  { access: { isAllowed, files }, remote }: LookupContext,
): JsonObject {
  const served = files?.library.findTool(skill.name);
  return {
    name: skill.name,
    description: skill.description,
    interface: interfaceOf(skill),
    permissions: skill.permissions ?? {},
    allowed: isAllowed(skill),
    score: Math.min(1, Number(score.toPrecision(4))),
    ...files && served && {
      library: remote ? basename(served.location.root) : served.location.root,
      scripts: hasScripts(files.library, served),
    },
  };
}

/** Scores each type once, however many skills use it. With no filter, all score 1. */
function typeScorer(
  catalog: Catalog,
  scorerFor: typeof acceptsScore,
  filter: string | undefined,
): (type: DataType | undefined) => number {
  if (!filter) return () => 1;
  const score = scorerFor(catalog, filter);
  const known = new Map<DataType, number>();
  return (type) => type ? known.getOrInsertComputed(type, score) : 0;
}

/** The positions of the `count` highest scores above 0, best first. Ties keep their order. */
export function highest(scores: Float64Array, count: number): number[] {
  const best: number[] = [];
  const trim = (): void => {
    best.sort((a, b) => scores[b] - scores[a]).splice(count);
  };
  // Only scores above the lowest of the best so far are kept, so no long list is sorted.
  let floor = 0;
  for (let at = 0; at < scores.length && count > 0; at++) {
    if (scores[at] > floor && best.push(at) >= 2 * count) {
      trim();
      floor = scores[best[count - 1]];
    }
  }
  trim();
  return best;
}
