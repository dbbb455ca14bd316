import { foldName, RESERVED } from "./names.ts";
import type { SkillLocation, SkillSummary } from "./skill.ts";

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
