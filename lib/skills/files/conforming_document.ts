import {
  asObject,
  isString,
  type JsonObject,
  mapValues,
} from "../../util/json.ts";
import { truncate } from "../../util/text.ts";
import { readBody } from "./read_body.ts";
import type { Skill } from "../skill.ts";
import { MAX_COMPATIBILITY, MAX_DESCRIPTION } from "../format/spec_breaches.ts";
import { stringifyYaml } from "../format/yaml.ts";

/**
 * A SKILL.md with the same body, under front matter that keeps to the Agent
 * Skills specification: long texts are cut, and nested values become JSON text.
 */
export function conformingDocument(skill: Skill): string {
  const {
    license,
    compatibility,
    metadata,
    "allowed-tools": tools,
    ...others
  } = skill.metadata ?? {};
  const asText = (value: unknown): string =>
    isString(value) ? value : JSON.stringify(value);
  const extras = { ...others, ...asObject(metadata) };
  const fields: JsonObject = {
    name: skill.name,
    description: truncate(skill.description, MAX_DESCRIPTION),
    ...Boolean(license) && { license: asText(license) },
    ...Boolean(compatibility) &&
      { compatibility: truncate(asText(compatibility), MAX_COMPATIBILITY) },
    ...Boolean(tools) &&
      { "allowed-tools": [tools].flat().map(asText).join(" ") },
    ...Object.keys(extras).length > 0 &&
      { metadata: mapValues(extras, (value) => asText(value ?? null)) },
  };
  return `---\n${stringifyYaml(fields)}---\n\n${readBody(skill)}\n`;
}
