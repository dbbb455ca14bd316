/** How a skill's own name becomes a tool name, and which spellings mean the same. */

import { basename } from "node:path";
import { withoutAccents } from "../util/text.ts";
import type { ParsedSkill, SkillLocation, SkillSummary } from "./skill.ts";

const MAX_LENGTH = 64;
/** The prefix of the built-in tools. */
export const RESERVED = "effector_";

/** The name that a skill gets if no other skill wants it. */
export function plainName({ title, location }: ParsedSkill): string {
  const name = reduceName(title) ??
    (location.isSingleFile
      ? undefined
      : reduceName(basename(location.folder))) ??
    withHash("skill", title);
  const free = name.startsWith(RESERVED) ? `skill-${name}` : name;
  return free.length > MAX_LENGTH ? withHash(free, title) : free;
}

/** The name that a skill gets if another skill has its plain name. */
export function secondName(skill: ParsedSkill): string {
  return withHash(plainName(skill), nameSeed(skill));
}

/** What tells skills of one name apart, and is the same on every machine. */
export function nameSeed({ location }: ParsedSkill): string {
  return (location.source ?? "") + location.key;
}

/** Reduces text to the characters of a tool name, if that leaves a word. */
function reduceName(text: string): string | undefined {
  if (/^[\w-]+$/.test(text)) return text;
  const reduced = withoutAccents(text).split(/\W+/).filter(Boolean).join("-");
  return /[a-z]/i.test(reduced) ? reduced : undefined;
}

/** Appends six digits of the FNV-1a hash of `text`, within `length` characters. */
export function withHash(
  name: string,
  text: string,
  length = MAX_LENGTH,
): string {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text.normalize())) {
    hash = Math.imul(hash ^ byte, 0x01000193);
  }
  return `${name.slice(0, length - 7)}-${
    (hash >>> 8).toString(16).padStart(6, "0")
  }`;
}

/**
 * A name without its letter case and separators, so that `emailSender` equals
 * `email_sender`. The original server put `skill_` before a leading digit.
 */
export function foldName(name: string): string {
  return name.normalize().toLowerCase().replace(/^skill_(?=\d)|[\s_./:-]/g, "");
}

type Findable = SkillSummary & { readonly location?: SkillLocation };

/**
 * Looks skills up by name. Failing that, it tries ever looser spellings, and
 * the first that fits anything must fit exactly one skill.
 */
export function createFinder<T extends Findable>(
  skills: readonly T[],
): (name: string) => T | undefined {
  /** Each index is built when a look-up first gets as far as it. */
  function indexBy(keysOf: (skill: T) => readonly (string | undefined)[]) {
    let index: Map<string | undefined, T[]> | undefined;
    return (key: string): T[] | undefined => {
      if (index) return index.get(key);
      index = new Map();
      for (const skill of skills) {
        for (const own of keysOf(skill)) {
          const found = index.getOrInsert(own, []);
          if (found.at(-1) !== skill) found.push(skill);
        }
      }
      return index.get(key);
    };
  }
  const byName = indexBy(({ name, shortName }) => [name, shortName]);
  const byAlias = indexBy(({ aliases = [] }) => aliases);
  const bySnakeCase = indexBy(({ name, aliases = [] }) =>
    [name, ...aliases].map((name) => name.replace(/\W/g, "_").toLowerCase())
  );
  const byTitle = indexBy(({ title }) => [title]);
  const byFolded = indexBy(({ name, title }) => [name, title].map(foldName));

  function loosely(written: string): T[] | undefined {
    const name = written.trim().replace(/^[/$@]/, "").normalize();
    if (name.startsWith(RESERVED)) return undefined;
    const found = byName(name) ?? byTitle(name) ?? byFolded(foldName(name));
    const [, plugin, rest] =
      /^(?:.*:)?([^:]+):([^:]+)$/.exec(name.slice(-256)) ?? [];
    if (found || rest === undefined) return found;
    // In `plugin:skill`, the plugin's folder tells skills of one name apart.
    const named = byFolded(foldName(rest));
    return named?.length === 1
      ? named
      : named?.filter(({ location }) =>
        location?.folder.split(/[/\\]/).includes(plugin)
      );
  }

  return (name) => {
    const found = byName(name) ?? byAlias(name) ?? bySnakeCase(name) ??
      loosely(name);
    return found?.length === 1 ? found[0] : undefined;
  };
}
