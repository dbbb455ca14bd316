import { basename } from "node:path";
import {
  asText,
  isObject,
  isString,
  type JsonObject,
  mapValues,
} from "../util/json.ts";
import { count, quote } from "../util/text.ts";
import { reportTo } from "./diagnostic.ts";
import { readSections } from "./files/files.ts";
import { parseFrontMatter } from "./format/front_matter.ts";
import { stringifyYaml } from "./format/yaml.ts";
import type { Skill } from "./skill.ts";

export interface Breach {
  readonly key: string;
  readonly cause: string;
  readonly fix: string;
}

export const MAX_DESCRIPTION = 1024;
export const MAX_COMPATIBILITY = 500;
/** Clients put the server's name in front, and then allow 64 in all. */
export const MAX_CLIENT_NAME = 48;

export function isSpecName(name: string): boolean {
  return name.length <= 64 && /^[a-z\d]+(-[a-z\d]+)*$/.test(name);
}

/** What this server accepts but other tools may not. Only `check` reports it. */
export function specBreaches(
  { name, title, description, metadata = {}, location }: Skill,
): Breach[] {
  const breaches: Breach[] = [];
  const add = (key: string, cause: string, fix: string): void =>
    void breaches.push({ key, cause, fix });
  const folder = basename(location.folder).normalize();
  if (!isSpecName(title)) {
    add(
      "name",
      `The name ${quote(title)} breaks the Agent Skills specification`,
      "Use at most 64 lower-case letters, digits and single hyphens.",
    );
  }
  if (!location.isSingleFile && title !== folder) {
    add(
      "name",
      `The name ${quote(title)} differs from the folder's, ${quote(folder)}`,
      "Make them equal, as the Agent Skills specification asks.",
    );
  }
  if (name.length > MAX_CLIENT_NAME) {
    add(
      "name",
      `The tool name has ${name.length} characters, and some clients reject more than ${MAX_CLIENT_NAME}`,
      "Shorten the name.",
    );
  }
  const texts = [
    ["description", description, MAX_DESCRIPTION],
    ["compatibility", metadata.compatibility, MAX_COMPATIBILITY],
  ] as const;
  for (const [key, text, most] of texts) {
    const length = isString(text) ? [...text].length : 0;
    if (length > most) {
      add(
        key,
        `The ${key} has ${count(length, "character")}`,
        `Shorten it to ${
          count(most, "character")
        }, as the Agent Skills specification asks.`,
      );
    }
  }
  return breaches;
}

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
