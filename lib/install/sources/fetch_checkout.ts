/** Fetches a commit of a repository, with only the files that the wanted skills need. */

import { cpSync, existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { replaceFiles } from "../../policy/replace_files.ts";
import { diskReason } from "../../skills/diagnostic.ts";
import {
  infoOf,
  isWithin,
  isWithinAny,
  relativeName,
} from "../../util/paths.ts";
import { UserError } from "../../util/user_error.ts";
import {
  checkoutFolder,
  checkoutsFolder,
  fetchedFolders,
  partsFile,
  repositoryName,
} from "./checkouts.ts";
import { git, gitBytes, GitError, interruption } from "./git.ts";
import {
  isAlwaysNeeded,
  LINK,
  neededFiles,
  neededFolders,
  type TreeEntry,
  type Wanted,
} from "./needed_files.ts";

export interface Checkout {
  readonly commit: string;
  readonly folder: string;
  /** What a new folder lacks of the commit, each as a phrase. */
  readonly leftOut: readonly string[];
}

export interface CheckoutRequest {
  readonly url: string;
  /** A branch, tag or commit. */
  readonly ref?: string;
  readonly wanted: readonly Wanted[];
  /** Is asked in place of `url`, which still names the folder. */
  readonly withLogin?: string;
}

/** These outrank the repository's own attributes, so each file is written as it is stored. */
const ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n";
const SUBMODULE = "160000";

/**
 * Puts the files in their folder. What is there already needs no network.
 *
 * @throws {UserError} if it cannot be fetched, or written.
 */
export async function fetchCheckout(
  request: CheckoutRequest,
): Promise<Checkout> {
  const { url, ref = "HEAD", wanted } = request;
  const known = checkoutFolder(url, ref);
  if (/^[\da-f]{40}([\da-f]{24})?$/.test(ref) && existsSync(known)) {
    const fetched = fetchedFolders(known);
    const isWhole = (folder: string): boolean =>
      isWithinAny(fetched!, resolve(known, folder));
    if (!fetched || neededFolders(known, wanted).every(isWhole)) {
      return { commit: ref, folder: known, leftOut: [] };
    }
  }
  return await inDraftCheckout(
    request,
    ({ commit, folder: draft, leftOut }, parts) => {
      const folder = checkoutFolder(url, commit);
      const earlier = existsSync(folder)
        ? fetchedFolders(folder)?.map((path) => relativeName(folder, path))
        : [];
      if (!earlier) return { commit, folder, leftOut };

      // The list never names more than is there, whenever this is cut off.
      const list = (paths: string[]): void =>
        replaceFiles([[
          partsFile(folder),
          JSON.stringify([...new Set(paths)]),
        ]]);
      list(earlier);
      if (existsSync(folder)) {
        cpSync(draft, folder, {
          recursive: true,
          force: false,
          verbatimSymlinks: true,
          filter: (_, to) => !infoOf(to)?.isSymlink,
        });
      } else Deno.renameSync(draft, folder);
      if (parts.includes(".")) Deno.removeSync(partsFile(folder));
      else list([...earlier, ...parts]);
      return { commit, folder, leftOut };
    },
  );
}

/** Gives `work` a checkout that is gone afterwards, and its folders that are whole. */
export async function inDraftCheckout<T>(
  { url, ref = "HEAD", wanted, withLogin = url }: CheckoutRequest,
  work: (checkout: Checkout, parts: string[]) => T | Promise<T>,
): Promise<T> {
  using held = new DisposableStack();
  const signal = interruption(held);
  try {
    Deno.mkdirSync(checkoutsFolder(), { recursive: true, mode: 0o700 });
    const draft = Deno.realPathSync(
      Deno.makeTempDirSync({ dir: checkoutsFolder(), prefix: "draft-" }),
    );
    held.defer(() => Deno.removeSync(draft, { recursive: true }));

    const folder = join(draft, repositoryName(url));
    Deno.mkdirSync(folder);
    const repository: Repository = {
      folder,
      gitFolder: join(draft, ".git"),
      run: (args, stdin) =>
        gitBytes(
          [
            "-C",
            folder,
            "--git-dir=../.git",
            "--work-tree=.",
            "-c",
            `remote.origin.url=${withLogin}`,
            ...args,
          ],
          { stdin, signal },
        ),
    };
    const commit = await fetchCommit(repository, ref);
    const { parts, leftOut } = await writeFiles(repository, commit, wanted);
    return await work({ commit, folder, leftOut }, parts);
  } catch (error) {
    const cause = error instanceof UserError
      ? error.message
      : `${checkoutsFolder()} cannot be written: ${diskReason(error)}.`;
    throw new UserError(
      `Cannot fetch ${ref === "HEAD" ? url : `${ref} of ${url}`}: ${cause}`,
    );
  }
}

interface Repository {
  readonly folder: string;
  readonly gitFolder: string;
  run(args: readonly string[], stdin?: string): Promise<Uint8Array>;
}

const FETCH = ["fetch", "--progress", "--no-tags", "--filter=blob:none"];
const decode = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);

/** Fetches the commit and its trees. A server that cannot leave out the files sends those too. */
async function fetchCommit(
  repository: Repository,
  ref: string,
  format = /^[\da-f]{64}$/.test(ref) ? "sha256" : "sha1",
): Promise<string> {
  const { gitFolder, run } = repository;
  await git([
    "init",
    "--quiet",
    "--bare",
    "--template=",
    `--object-format=${format}`,
    gitFolder,
  ]);
  let name = "FETCH_HEAD";
  try {
    await run([...FETCH, "--depth=1", "--", "origin", ref]);
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    if (
      format === "sha1" && /mismatched algorithms|sha256/.test(error.message)
    ) {
      Deno.removeSync(gitFolder, { recursive: true });
      return await fetchCommit(repository, ref, "sha256");
    }
    if (/^[\da-f]{7,64}$/.test(ref)) {
      // Not every server hands out a commit by its name, and none by a short one.
      await run([
        ...FETCH,
        "origin",
        "refs/heads/*:refs/heads/*",
        "refs/tags/*:refs/tags/*",
      ]);
      name = ref;
    } else if (error.message.includes("shallow")) {
      await run([...FETCH, "--", "origin", ref]);
    } else throw error;
  }
  const commit = await run(["rev-parse", "--verify", `${name}^{commit}`]).catch(
    () => {
      throw new UserError("the repository has no such commit.");
    },
  );
  return decode(commit).trim();
}

async function writeFiles(
  repository: Repository,
  commit: string,
  wanted: readonly Wanted[],
): Promise<{ parts: string[]; leftOut: string[] }> {
  const { folder, gitFolder, run } = repository;
  Deno.mkdirSync(join(gitFolder, "info"), { recursive: true });
  Deno.writeTextFileSync(join(gitFolder, "info", "attributes"), ATTRIBUTES);

  const all = decode(await run(["ls-tree", "-r", "-z", commit])).matchAll(
    /(\d+) \w+ (\w+)\t([^\0]+)\0/g,
  )
    .map(([, mode, id, path]): TreeEntry => ({ mode, id, path })).toArray();
  const withoutLinks = !canMakeLinks(gitFolder);
  const { tree = [], unwritable = [] } = Object.groupBy(
    all,
    ({ mode }) =>
      mode === SUBMODULE || mode === LINK && withoutLinks
        ? "unwritable"
        : "tree",
  );

  async function write(entries: readonly TreeEntry[]): Promise<void> {
    if (entries.length === 0) return;
    // Left to itself, git would ask for each file alone.
    await run(
      [...FETCH, "--no-write-fetch-head", "--stdin", "origin"],
      entries.map(({ id }) => `${id}\n`).join(""),
    );
    await run(
      ["update-index", "-z", "--index-info"],
      entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}\0`).join(""),
    );
    await run(
      ["checkout-index", "-z", "--stdin"],
      entries.map(({ path }) => `${path}\0`).join(""),
    );
  }
  await write(tree.filter(isAlwaysNeeded));
  const parts = neededFolders(folder, wanted);
  const needed = neededFiles(tree, parts);
  await write(needed.filter((entry) => !isAlwaysNeeded(entry)));

  // The loader follows links, so one that leads out would serve the user's own files.
  const strays = tree.filter(({ mode, path }) =>
    mode === LINK && !leadsWithin(folder, join(folder, path))
  );
  for (const { path } of strays) Deno.removeSync(join(folder, path));
  return {
    parts,
    leftOut: [
      ...needed.filter((entry) => strays.includes(entry)).map(({ path }) =>
        `${path}, a link to nothing in the repository`
      ),
      ...unwritable.map(({ mode, path }) =>
        `${path}, ${
          mode === LINK
            ? "a link, which this system does not let you make"
            : "a submodule"
        }`
      ),
      ...await fetchLargeFiles(repository, needed),
    ],
  };
}

/** Windows allows links only in Developer Mode. */
function canMakeLinks(folder: string): boolean {
  try {
    Deno.symlinkSync("HEAD", join(folder, "link"), { type: "file" });
    return true;
  } catch {
    return false;
  }
}

function leadsWithin(folder: string, link: string): boolean {
  try {
    return !isAbsolute(Deno.readLinkSync(link)) &&
      isWithin(folder, Deno.realPathSync(link));
  } catch {
    return false;
  }
}

/** Replaces the pointers of Git LFS with their files, and names those for which it cannot. */
async function fetchLargeFiles(
  { folder, run }: Repository,
  entries: readonly TreeEntry[],
): Promise<string[]> {
  const leftOut: string[] = [];
  for (const { path } of entries) {
    const file = join(folder, path);
    const { isFile, size = 0 } = infoOf(file) ?? {};
    const pointer = isFile && size < 1024 ? Deno.readTextFileSync(file) : "";
    if (!pointer.startsWith("version https://git-lfs.github.com/spec/")) {
      continue;
    }
    await run(["lfs", "smudge", "--", path], pointer).then(
      (bytes) => Deno.writeFile(file, bytes),
      (error) =>
        leftOut.push(
          `${path}, which is in Git LFS: ${
            /not a git command/.test(error.message)
              ? "install git-lfs to fetch it"
              : error.message
          }`,
        ),
    );
  }
  return leftOut;
}
