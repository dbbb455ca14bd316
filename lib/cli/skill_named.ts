import type { Library, Skill } from "../skills/skill.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";

/** @throws {UsageError} with the nearest name, if there is no such skill. */
export function skillNamed(library: Library, name: string): Skill {
  const skill = library.findSkill(name);
  if (skill) return skill;
  const hint = didYouMean(name, library.skills.map((skill) => skill.name));
  throw new UsageError(`There is no skill ${quote(name)}.${hint}`);
}
