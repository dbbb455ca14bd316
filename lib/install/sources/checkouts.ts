import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import type { Settings } from "../../policy/config/settings.ts";
import { commandFor } from "../../policy/grants.ts";
import type { LoadOptions, SkillChoice } from "../../skills/skill.ts";
import { parseJson, textsIn } from "../../util/json.ts";
import { infoOf, mayRead, ownFolder } from "../../util/paths.ts";
import { UserError } from "../../util/user_error.ts";
import { type PinnedSource, readLock } from "../lock/lock.ts";

/** The folder that holds every checkout. */
export function checkoutsFolder(): string {
  const data = ownFolder("data");
  if (data) return join(data, "sources");
  throw new UserError(
    "Cannot tell where checkouts lie. Set HOME or XDG_DATA_HOME, and let Deno read it with --allow-env.",
  );
}

/**
 * Where one commit of a repository lies. No file changes once it is there, so
 * the lock alone says what is served, and writing the lock is the whole swap.
 */
export function checkoutFolder(url: string, commit: string): string {
  const hash = createHash("sha256").update(url).digest("hex").slice(0, 16);
  return join(checkoutsFolder(), hash, commit, repositoryName(url));
}

/** A skill at the top of a repository may take its name from this. */
export function repositoryName(url: string): string {
  return /(\w[\w.-]{0,99}?)(\/?\.git)?\/*$/.exec(url)?.[1] ?? "repository";
}

/** Lies beside a checkout that has only a part of its commit, and lists the folders that are whole. */
export function partsFile(checkout: string): string {
  return `${checkout}.parts.json`;
}

/** The folders of a checkout that have all their files, unless the whole commit is there. */
export function fetchedFolders(checkout: string): string[] | undefined {
  if (!infoOf(partsFile(checkout))) return undefined;
  return textsIn(parseJson(Deno.readTextFileSync(partsFile(checkout)))).map((
    path,
  ) => resolve(checkout, path));
}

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
    throw new UserError(
      `${url} ${cause}. Run: ${commandFor({ settings }, "sync")}`,
    );
  }
  const choices = settings.sources.map(
    ({ url, path, skills, editable }): SkillChoice => {
      if (url === undefined) {
        return { root: path, folder: path, skills, editable };
      }
      const pin = pins.find((pin) => pin.url === url);
      const root = rootOf(url, pin);
      return {
        pin,
        root,
        folder: resolve(root, path),
        skills,
        fetched: fetchedFolders(root),
      };
    },
  );
  const folders = [...new Set(choices.map(({ root }) => root))];
  return { ...settings, folders, choices };
}

/** The same, by the lock as it is now. */
export function pinnedLoadOptions(settings: Settings): LoadOptions {
  return loadOptionsOf(settings, readLock(settings.lock!)?.sources ?? []);
}
