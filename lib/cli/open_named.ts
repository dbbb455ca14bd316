import { existsSync } from "node:fs";
import type { Core } from "../mcp/protocol/core.ts";
import type { Skill } from "../skills/skill.ts";
import { mayRead } from "../util/paths.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";
import { hasOperatorFile, openCore } from "./open_core.ts";

/** After the first folder, a bare word names a skill, or else another folder. */
export async function openNamed(
  args: Arguments,
): Promise<{ core: Core; named: Skill[] }> {
  const exists = (path: string): boolean => mayRead(path) && existsSync(path);
  const words = args.positionals.filter((word, index) =>
    /^[\w-]+$/.test(word) &&
    (index > 0 || hasOperatorFile(args) && !exists(word))
  );
  const openWithout = (names: readonly string[]): Promise<Core> =>
    openCore(args, {
      folders: args.positionals.filter((word, index) =>
        !names.includes(word) || index === 0 && exists(word)
      ),
      ignoreLock: true,
    });
  let core = await openWithout(words);
  const names = words.filter((word) =>
    core.library.findSkill(word) || !exists(word)
  );
  if (names.length < words.length) core = await openWithout(names);
  const named = names.map((name) => {
    const skill = core.library.findSkill(name);
    if (skill) return skill;
    const hint = didYouMean(name, core.library.skills.map((one) => one.name));
    throw new UsageError(`There is no skill or folder ${quote(name)}.${hint}`);
  });
  return { core, named: [...new Set(named)] };
}
