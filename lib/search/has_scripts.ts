import { listFiles } from "../skills/files/files.ts";
import type { Library, Skill } from "../skills/skill.ts";

const SCRIPT = /\.(?:py|sh|bash|[cm]?js|m?ts)$|^(?:scripts|bin)\/[^.]+$/i;
/** A folder of assets can be huge, and a search must not walk all of it. */
const MAX_FILES = 1000;

const known = new WeakMap<Skill, boolean>();

/** Whether a skill bundles scripts, going by its files' names. It is read once for each load. */
export function hasScripts(library: Library, skill: Skill): boolean {
  return known.getOrInsertComputed(skill, () =>
    // The files of a skill inside this one are not its own, whoever asks.
    listFiles({ library, isVisible: () => false }, skill).take(MAX_FILES).some(
      // A code skill's modules are not scripts.
      (path) =>
        SCRIPT.test(path) && (!skill.entry || path.startsWith("scripts/")),
    ));
}
