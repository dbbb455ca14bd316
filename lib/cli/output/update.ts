/** What `sync` shows. */

import { resolve } from "node:path";
import type { Lock } from "../../install/lock/lock.ts";
import { differingFiles } from "../../install/sources/git.ts";
import type { SourceState, SyncPlan } from "../../install/sources/plan_sync.ts";
import type { Settings } from "../../policy/config/settings.ts";
import { commandFor } from "../../policy/grants.ts";
import { skillPath } from "../../skills/skill.ts";
import { isWithin } from "../../util/paths.ts";
import { count, printable, shellWord } from "../../util/text.ts";
import { leftOutLines } from "./addition.ts";
import { describeChanges } from "./lock_changes.ts";

const SHOWN_FILES = 100;

/** What skills have gained, and then the files that changed. */
export async function updateLines(
  { library, updates, dropped }: SyncPlan,
  states: readonly SourceState[],
): Promise<string[]> {
  const lines = describeChanges([...updates, ...dropped]).map(({ message }) =>
    message
  );
  const homes = library.skills.map(({ location }) => skillPath(location));
  for (const { url, pin, pinned, next } of states) {
    if (!next) continue;
    const from = pin ? `from ${pin.commit.slice(0, 7)} to` : "at";
    lines.push(
      "",
      `${url} ${from} ${next.commit.slice(0, 7)}`,
      ...leftOutLines(next.leftOut),
    );
    if (pin && !pinned) {
      lines.push(
        "The pinned commit cannot be had, so the changed files cannot be listed.",
      );
    }
    if (!pinned) continue;
    const files = await differingFiles(pinned.folder, next.folder);
    // A skill may use files from outside its folder, so those are listed too, though last.
    const { own = [], other = [] } = Object.groupBy(
      files,
      ({ path }) =>
        homes.some((home) => isWithin(home, resolve(next.folder, path)))
          ? "own"
          : "other",
    );
    const shown = [...own.slice(0, SHOWN_FILES), ...other.slice(0, 10)];
    lines.push(...shown.map(({ change, path }) => `  ${change} ${path}`));
    if (shown.length < files.length) {
      lines.push(`  and ${count(files.length - shown.length, "more file")}`);
    }
    lines.push(
      `To read it all: git diff --no-index ${
        [pinned.folder, next.folder].map(shellWord).join(" ")
      }`,
    );
  }
  return lines.map(printable);
}

/** What is left for the operator to do. */
export function syncedLines(
  { library, lock, mismatches }: SyncPlan,
  before: Lock,
  settings: Settings,
): string[] {
  const urls = new Set(lock.sources.map(({ url }) => url));
  const roots = new Set(mismatches.flatMap(({ name, locked }) => {
    const { source, root } = library.findSkill(name)?.location ?? {};
    return source && locked ? [root] : [];
  }));
  return [
    ...before.sources.filter(({ url }) => !urls.has(url)).map(({ url }) =>
      `${url} is no longer a source, and has left the lock.`
    ),
    ...settings.tables.filter(({ source }) => source && !urls.has(source)).map((
      { name, line },
    ) =>
      `The table for ${name}, at line ${line}, grants nothing without its source, and can be deleted.`
    ),
    ...describeChanges(mismatches).map(({ message }) => message),
    ...mismatches.length > 0
      ? [
        `The lock blocks ${
          count(mismatches.length, "skill")
        }. Accept one as it is with \`${
          commandFor({ settings }, "lock", "--update=NAME")
        }\`.`,
      ]
      : [],
    ...[...roots].map((root) =>
      `If the checkout was edited, delete ${root} and run sync again.`
    ),
  ].map(printable);
}
