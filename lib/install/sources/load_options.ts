import { resolve } from "node:path";
import type { Settings } from "../../policy/config/settings.ts";
import type { LoadOptions, SkillChoice } from "../../skills/skill.ts";
import { infoOf, mayRead } from "../../util/paths.ts";
import { shellWord } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import { type PinnedSource, readLock } from "../lock/lock.ts";
import { checkoutFolder } from "./checkout_folder.ts";

/**
 * What to load when each repository is at its pinned commit. Nothing is fetched.
 *
 * @throws {UserError} if a repository has no pin, or no checkout.
 */
export function loadOptionsOf(
  settings: Settings,
  pins: readonly PinnedSource[],
): LoadOptions {
  if (settings.sources.length === 0) return settings;
  function rootOf(url: string, pin?: PinnedSource): string {
    const root = pin && checkoutFolder(url, pin.commit);
    // The loader says which of Deno's flags is missing.
    if (root && (!mayRead(root) || infoOf(root))) return root;
    const cause = pin
      ? "has no checkout on this machine"
      : "is not in the lock";
    const config = shellWord(`--config=${settings.config}`);
    throw new UserError(
      `${url} ${cause}. Run \`effector-serve sync ${config}\`.`,
    );
  }
  const choices = settings.sources.map(({ url, path, skills }): SkillChoice => {
    if (url === undefined) return { root: path, folder: path, skills };
    const pin = pins.find((pin) => pin.url === url);
    const root = rootOf(url, pin);
    return { pin, root, folder: resolve(root, path), skills };
  });
  const folders = [...new Set(choices.map(({ root }) => root))];
  return { ...settings, folders, choices };
}

/** The same, by the lock as it is now. */
export function pinnedLoadOptions(settings: Settings): LoadOptions {
  return loadOptionsOf(settings, readLock(settings.lock!)?.sources ?? []);
}
