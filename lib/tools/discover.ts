import type { SkillSummary } from "../skills/skill.ts";
import { messageOf } from "../util/text.ts";
import { acceptsScore, producesScore } from "../types/assignability.ts";
import type { DataType } from "../types/catalog.ts";
import { compilePattern, type Pattern } from "../types/pattern.ts";
import { interfaceOf } from "./describe_skill.ts";
import { DISCOVER } from "./definitions.ts";
import { errorResult, jsonResult, type ToolResult } from "./result.ts";
import { searchText } from "../search/text_search.ts";
import { defineTool, type Directory, type Tool } from "./tool.ts";
import { typeHint } from "../search/type_hint.ts";

/** The arguments of `effector_discover`. A skill must pass every filter given. */
export interface DiscoverArguments {
  /** Words to find in names, descriptions and tags. */
  query?: string;
  /** A type that the skill must accept; `*` is a wildcard. */
  input_type?: string;
  /** A type that the skill must produce; `*` is a wildcard. */
  output_type?: string;
  /** A regular expression for the name, in any letter case. */
  name_pattern?: string;
  /** Leaves out blocked skills. Default: false. */
  allowed_only?: boolean;
  /** How many matches to return. Default: 50. */
  limit?: number;
  /** How many to skip. Default: 0. */
  offset?: number;
}

export const discoverTool: Tool<Directory, ToolResult> = defineTool(
  DISCOVER,
  discover,
);

function discover(
  args: DiscoverArguments,
  { access: { library, isAllowed } }: Directory,
): ToolResult {
  const { limit = 50, offset = 0, allowed_only } = args;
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

  const inputScore = input_type
    ? remembering(acceptsScore(library.catalog, input_type))
    : () => 1;
  const outputScore = output_type
    ? remembering(producesScore(library.catalog, output_type))
    : () => 1;
  const relevance = query ? searchText(library.tools, query) : undefined;

  const found: { skill: SkillSummary; score: number }[] = [];
  for (const skill of relevance?.keys() ?? library.tools) {
    const score = inputScore(skill.input) * outputScore(skill.output) *
      (relevance?.get(skill) ?? 1);
    if (score === 0 || (allowed_only && !isAllowed(skill))) continue;
    if (
      !pattern || pattern.test(skill.name) ||
      (skill.title !== skill.name && pattern.test(skill.title))
    ) found.push({ skill, score });
  }
  // The sort is stable, and the skills are already in order of name.
  found.sort((a, b) => b.score - a.score);

  const given = Object.entries(filters).filter(([, value]) => value);
  return jsonResult({
    summary: found.length > 0
      ? `Found ${found.length} matching skill(s)`
      : `No skills found matching: ${
        given.map((filter) => filter.join("=")).join(", ") || "anything"
      }${typeHint(library.catalog, input_type, output_type)}`,
    total: found.length,
    query: Object.fromEntries(given),
    matches: found.slice(offset, offset + limit).map(({ skill, score }) => ({
      name: skill.name,
      description: skill.description,
      interface: interfaceOf(skill),
      permissions: skill.permissions ?? {},
      allowed: isAllowed(skill),
      score: Number(score.toPrecision(4)),
    })),
  });
}

/** Scores each type once, however many skills use it. */
function remembering(
  score: (type: DataType) => number,
): (type: DataType | undefined) => number {
  const known = new Map<DataType, number>();
  return (type) => type ? known.getOrInsertComputed(type, score) : 0;
}
