import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { unescape } from "node:querystring";
import { pathToFileURL } from "node:url";
import {
  GIT_REF,
  GIT_URL,
  PATH_IN_REPOSITORY,
  type SourceEntry,
} from "../../policy/config/source_entries.ts";
import { valueProblem } from "../../policy/config/values.ts";
import { absolutePath } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { git } from "./git.ts";

export interface SourceAddress extends SourceEntry {
  /** The URL as it was typed, if it holds a login. That is never stored. */
  readonly withLogin?: string;
}

const SHORTHAND = /^\w[\w-]*\/[\w.-]+\/?$/;
const GITHUB =
  /^(?:https?:\/\/)?(?:www\.)?github\.com\/([\w-]+\/[\w.-]+?)(?:\.git)?(?:\/(?:tree|blob)\/([^?#]+?))?\/?(?:[?#].*)?$/i;

/**
 * Reads what a person gives `add`: a folder, `owner/repo`, the address of a
 * page on GitHub, or a URL that git takes.
 *
 * @throws {UserError} if it is none of them.
 */
export async function readAddress(
  typed: string,
  ref?: string,
): Promise<SourceAddress> {
  const problem = ref !== undefined && valueProblem("--ref", GIT_REF, ref);
  if (problem) throw new UsageError(problem);
  const folder = absolutePath(typed);
  if (typed && existsSync(folder)) {
    const isBare = ["HEAD", "objects"].every((name) =>
      existsSync(join(folder, name))
    );
    return ref !== undefined || isBare
      ? { url: pathToFileURL(folder).href, ref, path: "." }
      : { path: folder };
  }

  const [, repository, tree] =
    GITHUB.exec(SHORTHAND.test(typed) ? `github.com/${typed}` : typed) ?? [];
  if (repository) {
    const url = `https://github.com/${repository}`;
    if (!tree) return { url, ref, path: "." };
    const place = await splitTree(url, tree);
    return { url, ref: ref ?? place.ref, path: place.path };
  }
  if (!GIT_URL.accepts(typed)) {
    throw new UsageError(
      `${
        quote(typed)
      } is not a folder, nor owner/repo, nor a URL that git takes.`,
    );
  }
  const url = typed.replace(/^(https?:\/\/)[^/]*@/i, "$1");
  return { url, ref, path: ".", withLogin: url === typed ? undefined : typed };
}

/** Whether two URLs differ at most in an ending that git can do without. */
export function isSameRepository(a: string, b: string): boolean {
  const bare = (url: string): string => url.replace(/(\.git)?\/*$/, "");
  return bare(a) === bare(b);
}

/** A branch's name can hold slashes, so only the repository knows where the path starts. */
async function splitTree(
  url: string,
  tree: string,
): Promise<{ ref: string; path: string }> {
  const text = unescape(tree);
  const [first] = text.split("/");
  const listing = text === first ? "" : await git(
    ["ls-remote", "--heads", "--tags", "--", url],
  ).catch((error) => {
    throw new UserError(`Cannot fetch ${url}: ${error.message}`);
  });
  const ref =
    [...listing.matchAll(/\trefs\/\w+\/(.+)/g)].map(([, name]) => name)
      .find((name) => `${text}/`.startsWith(`${name}/`)) ?? first;
  const path = posix.normalize(
    text.slice(ref.length + 1).replace(/(^|\/)SKILL\.md$/i, ""),
  );
  if (GIT_REF.accepts(ref) && PATH_IN_REPOSITORY.accepts(path)) {
    return { ref, path };
  }
  throw new UsageError(`${quote(text)} is not a branch and a folder.`);
}
