import {
  asText,
  isObject,
  isString,
  type JsonObject,
  mapValues,
} from "../../util/json.ts";
import { reportTo } from "../diagnostic.ts";
import { parseFrontMatter } from "../format/front_matter.ts";
import { MAX_COMPATIBILITY, MAX_DESCRIPTION } from "../format/spec_breaches.ts";
import { stringifyYaml } from "../format/yaml.ts";
import type { Skill } from "../skill.ts";
import { readSections } from "./read_body.ts";

/**
 * A skill's SKILL.md, with only those fields changed that break the Agent Skills
 * specification: long texts are cut, and nested metadata becomes JSON text.
 */
export function conformingDocument(skill: Skill): string {
  const sections = readSections(skill);
  const fields: JsonObject = {
    name: skill.name,
    description: "",
    ...parseFrontMatter(sections, reportTo([], "")),
  };
  const { description, compatibility, metadata } = fields;
  fields.name = skill.name;
  fields.description = cut(
    isString(description) && description.trim()
      ? description
      : skill.description,
    MAX_DESCRIPTION,
  );
  if (compatibility) {
    fields.compatibility = cut(asText(compatibility), MAX_COMPATIBILITY);
  } else delete fields.compatibility;
  if (metadata === undefined || metadata === null) delete fields.metadata;
  else {fields.metadata = mapValues(
      isObject(metadata) ? metadata : { value: metadata },
      asText,
    );}
  const body = sections.body.trim()
    ? sections.body
    : `\n${skill.description}\n`;
  return `---\n${stringifyYaml(fields)}---\n${body}`;
}

/** The specification counts characters, where a string's length counts UTF-16 units. */
function cut(text: string, most: number): string {
  const characters = [...text];
  return characters.length <= most
    ? text
    : `${characters.slice(0, most - 1).join("")}…`;
}
