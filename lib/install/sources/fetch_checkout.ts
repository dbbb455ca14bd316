import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { diskReason } from "../../skills/diagnostic.ts";
import { isWithin } from "../../util/paths.ts";
import { UserError } from "../../util/user_error.ts";
import {
  checkoutFolder,
  checkoutsFolder,
  repositoryName,
} from "./checkout_folder.ts";
import { git, GitError } from "./git.ts";

export interface Checkout {
  readonly commit: string;
  readonly folder: string;
  /** What a new folder lacks of the commit, each as a phrase. */
  readonly leftOut: readonly string[];
}

/** These outrank the repository's own attributes, so each file is written as it is stored. */
const ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n";

/**
 * Puts the files of a branch, tag or commit in their folder. A commit that is
 * there already needs no network.
 *
 * @param undo Removes a new checkout, for one that is so far only looked at.
 * @param from Is asked in place of `url`, which still names the folder.
 * @throws {UserError} if it cannot be fetched, or written.
 */
export async function fetchCheckout(
  url: string,
  ref = "HEAD",
  undo?: DisposableStack,
  from = url,
): Promise<Checkout> {
  const found = (commit: string): Checkout | undefined => {
    const folder = checkoutFolder(url, commit);
    return /^[\da-f]{40}$/.test(commit) && existsSync(folder)
      ? { commit, folder, leftOut: [] }
      : undefined;
  };
  const known = found(ref);
  if (known) return known;

  let draft: string | undefined;
  try {
    Deno.mkdirSync(checkoutsFolder(), { recursive: true, mode: 0o700 });
    draft = Deno.makeTempDirSync({ dir: checkoutsFolder(), prefix: "draft-" });
    const repository = join(draft, ".git");
    await git(["init", "--quiet", "--bare", "--template=", repository]);
    const commit = await fetchCommit(repository, from, ref);
    const same = found(commit);
    if (same) return same;

    const files = join(Deno.realPathSync(draft), repositoryName(url));
    const leftOut = await writeFiles(repository, commit, files);
    const folder = checkoutFolder(url, commit);
    Deno.mkdirSync(dirname(folder), { recursive: true });
    // Another command may have fetched it meanwhile.
    if (!found(commit)) {
      Deno.renameSync(files, folder);
      undo?.defer(() => Deno.removeSync(dirname(folder), { recursive: true }));
    }
    return { commit, folder, leftOut };
  } catch (error) {
    const cause = error instanceof UserError
      ? error.message
      : `${checkoutsFolder()} cannot be written: ${diskReason(error)}.`;
    const what = ref === "HEAD" ? url : `${ref} of ${url}`;
    throw new UserError(`Cannot fetch ${what}: ${cause}`);
  } finally {
    if (draft) Deno.removeSync(draft, { recursive: true });
  }
}

async function fetchCommit(
  repository: string,
  url: string,
  ref: string,
): Promise<string> {
  const run = (...args: string[]): Promise<string> =>
    git([`--git-dir=${repository}`, ...args]);
  const fetch = (...args: string[]): Promise<string> =>
    run("fetch", "--quiet", "--no-tags", ...args);
  let name = "FETCH_HEAD";
  try {
    await fetch("--depth=1", "--", url, ref);
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    if (/^[\da-f]{7,40}$/.test(ref)) {
      // Not every server hands out a commit by its name, and none by a short one.
      await fetch(
        "--",
        url,
        "refs/heads/*:refs/heads/*",
        "refs/tags/*:refs/tags/*",
      );
      name = ref;
    } else if (error.message.includes("shallow")) await fetch("--", url, ref);
    else throw error;
  }
  const commit = await run("rev-parse", "--verify", `${name}^{commit}`)
    .catch(() => {
      throw new UserError("the repository has no such commit.");
    });
  return commit.trim();
}

async function writeFiles(
  repository: string,
  commit: string,
  folder: string,
): Promise<string[]> {
  Deno.mkdirSync(join(repository, "info"));
  Deno.writeTextFileSync(join(repository, "info", "attributes"), ATTRIBUTES);
  Deno.mkdirSync(folder);
  const here = ["-C", folder, `--git-dir=${repository}`, "--work-tree=."];
  await git([...here, "read-tree", "--reset", "-u", commit]);
  const listing = await git([...here, "ls-files", "--stage", "-z"]);
  const withMode = (mode: string): string[] =>
    listing.split("\0").filter((line) => line.startsWith(mode))
      .map((line) => line.slice(line.indexOf("\t") + 1));

  // The loader follows links, so one that leads out would serve the user's own files.
  const strays = withMode("120000").filter((link) =>
    !leadsWithin(folder, join(folder, link))
  );
  for (const link of strays) Deno.removeSync(join(folder, link));
  return [
    ...strays.map((link) => `${link}, a link to nothing in the repository`),
    ...withMode("160000").map((path) => `${path}, a submodule`),
  ];
}

function leadsWithin(folder: string, link: string): boolean {
  try {
    return !isAbsolute(Deno.readLinkSync(link)) &&
      isWithin(folder, Deno.realPathSync(link));
  } catch {
    return false;
  }
}
