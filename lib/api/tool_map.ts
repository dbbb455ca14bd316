/** Converts between the `toolMap` of the public API and skills. */

import { fullInterfaceOf, inputSchemaOf } from "../mcp/tools/describe_skill.ts";
import { parseContract } from "../skills/format/contract.ts";
import { createFinder } from "../skills/names.ts";
import type { Permissions } from "../skills/permissions/declaration.ts";
import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import { createCatalog } from "../types/catalog.ts";
import {
  asObject,
  isObject,
  isString,
  type JsonObject,
  textsIn,
} from "../util/json.ts";
import { compareText } from "../util/text.ts";

/** A skill's interface in a {@link ToolEntry}. */
export interface ToolInterface {
  /** The name of the type that it takes. */
  input?: string | { type: string; description?: string } | null;
  /** The name of the type that it produces. */
  output?: string | { type: string; description?: string } | null;
  /** The names of the types that it expects of its surroundings. */
  context?: readonly string[];
  /** Any other key of `[effector.interface]`. */
  [key: string]: unknown;
}

/** One skill in a tool map. Any part may be missing. */
export interface ToolEntry {
  /** The tool's name. The map's key is what counts. */
  name?: string;
  /** What it does. */
  description?: string;
  /** The JSON Schema of its arguments. */
  inputSchema?: Record<string, unknown>;
  /** Its types. */
  _interface?: ToolInterface | null;
  /** What it declares, with camelCase keys. */
  _permissions?: Permissions | Record<string, unknown> | null;
  /** Its version, tags and other keys. */
  _metadata?: Record<string, unknown> | null;
  /** The JSON Schemas of its own types, by name. */
  _types?: Record<string, Record<string, unknown>>;
}

/** Skills by tool name. */
export type ToolMap = Map<string, ToolEntry>;

/** A deep copy, so that nothing done to it can change what is enforced. */
export function toToolMap(skills: readonly SkillSummary[]): ToolMap {
  return new Map(skills.map((skill) => {
    const { name, description, contract, permissions, metadata } = skill;
    const entry: ToolEntry = {
      name,
      description,
      inputSchema: inputSchemaOf(skill),
      _interface: fullInterfaceOf(skill) ?? undefined,
      _permissions: permissions,
      _metadata: metadata,
      _types: contract?.types && Object.fromEntries(contract.types),
    };
    return [name, JSON.parse(JSON.stringify(entry))];
  }));
}

/** Reads a map afresh, since embedders change theirs between calls. */
export function fromToolMap(
  toolMap: ReadonlyMap<string, ToolEntry>,
): SkillDirectory {
  const summaries = [...toolMap].filter(([name]) =>
    !name.startsWith("effector_")
  ).map(([name, entry]) => summaryOf(name, asObject(entry)));
  const catalog = createCatalog(
    summaries.flatMap(({ contract }) => contract ?? []),
  );
  const tools = summaries.map(({ contract, ...summary }) => ({
    ...summary,
    contract,
    input: contract?.input && catalog.resolve(contract.input, contract),
    output: contract?.output && catalog.resolve(contract.output, contract),
  })).sort((a, b) => compareText(a.name, b.name));
  return { tools, catalog, findTool: createFinder(tools) };
}

function summaryOf(name: string, entry: JsonObject): SkillSummary {
  const { description, inputSchema, _permissions, _metadata } = entry;
  const { version, tags } = asObject(_metadata);
  // Schemas are remembered by identity, so each reading gets its own copy.
  const tables = JSON.parse(
    JSON.stringify({
      interface: entry._interface ?? undefined,
      types: entry._types,
    }),
  );
  return {
    name,
    title: name,
    description: isString(description) ? description : "",
    version: isString(version) ? version : undefined,
    tags: textsIn(tags),
    // A part that cannot be read counts as missing.
    contract: parseContract(name, tables, () => {}),
    // Shown as given. The public enforcer parses it before it judges.
    permissions: _permissions ?? undefined,
    metadata: isObject(_metadata) ? _metadata : undefined,
    inputSchema: isObject(inputSchema) ? inputSchema : undefined,
  };
}
