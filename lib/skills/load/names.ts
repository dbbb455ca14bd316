import { basename } from "node:path";
import { quote, withoutAccents } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { mainFile, type ParsedSkill, type SkillSummary } from "../skill.ts";

const MAX_LENGTH = 64;
const RESERVED = "effector_";

/** Gives each source a valid tool name, unique and the same on every start. */
export function assignNames(
  sources: readonly ParsedSkill[],
  diagnostics: Diagnostic[],
): Map<ParsedSkill, string> {
  const groups = Map.groupBy(sources, toolName);
  const taken = new Set(groups.keys());
  const names = new Map<ParsedSkill, string>();
  for (const [name, group] of groups) {
    // The plain name goes to the skill with the best claim, then to the first found.
    const claim = ({ title, location }: ParsedSkill): number =>
      2 * Number(title === name) + Number(basename(location.folder) === name);
    const [owner, ...others] = group.length > 1
      ? group.toSorted((a, b) => claim(b) - claim(a))
      : group;
    names.set(owner, name);
    if (owner.title.startsWith(RESERVED)) {
      reportTo(diagnostics, mainFile(owner.location)).warn(
        `Names that start with ${RESERVED} are reserved, so this skill is served as ${name}`,
        "Rename it.",
      );
    }
    for (const source of others) {
      let unique = withHash(name, source.location.key);
      while (taken.has(unique)) {
        unique = withHash(name, source.location.key + unique);
      }
      taken.add(unique);
      names.set(source, unique);
      const cause = `The name ${quote(name)} is also used by ${
        mainFile(owner.location)
      }, so this skill is served as ${unique}`;
      reportTo(diagnostics, mainFile(source.location)).warn(
        cause,
        "Rename one of the two.",
      );
    }
  }
  return names;
}

function toolName({ title, location }: ParsedSkill): string {
  const name = reduceName(title) ??
    (location.loose ? undefined : reduceName(basename(location.folder))) ??
    withHash("skill", title);
  const free = name.startsWith(RESERVED) ? `skill-${name}` : name;
  return free.length > MAX_LENGTH ? withHash(free, title) : free;
}

/** Reduces text to the characters of a tool name, if that leaves a word. */
function reduceName(text: string): string | undefined {
  if (/^[\w-]+$/.test(text)) return text;
  const reduced = withoutAccents(text).split(/\W+/).filter(Boolean).join("-");
  return /[a-z]/i.test(reduced) ? reduced : undefined;
}

/** Appends six digits of the FNV-1a hash of `text`. */
function withHash(name: string, text: string): string {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text.normalize())) {
    hash = Math.imul(hash ^ byte, 0x01000193);
  }
  return `${name.slice(0, MAX_LENGTH - 7)}-${
    (hash >>> 8).toString(16).padStart(6, "0")
  }`;
}

/** Looks skills up by name, or else by the snake_case form of their name. */
export function createFinder<T extends SkillSummary>(
  skills: readonly T[],
): (name: string) => T | undefined {
  const byName = new Map(skills.map((skill) => [skill.name, skill]));
  const snake = (name: string): string =>
    name.replace(/\W/g, "_").toLowerCase();
  let bySnakeName: Map<string, T[]> | undefined;
  return (name) => {
    const exact = byName.get(name);
    if (exact || name !== snake(name)) return exact;
    const matches =
      (bySnakeName ??= Map.groupBy(skills, (skill) => snake(skill.name))).get(
        name,
      );
    return matches?.length === 1 ? matches[0] : undefined;
  };
}
