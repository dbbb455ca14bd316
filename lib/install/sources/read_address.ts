/** Reads what a person gives `add`: a folder, `owner/repo`, a page of GitHub or GitLab, or a URL that git takes. */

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
import { git, interruption } from "./git.ts";

export interface SourceAddress extends SourceEntry {
  /** The URL as it was typed, if it holds a login. That is never stored. */
  readonly withLogin?: string;
}

/** `owner/repo`, with a folder or `@skill` after it. */
const SHORTHAND =
  /^(?:(github|gitlab):|(?:www\.)?(github)\.com\/)?(\w[\w-]*\/[\w.-]+?)(?:\.git)?(?:\/([^@]*))?(?:@(.+))?$/i;

/** Each gives a repository, and a ref with a path after it. */
const PAGES = [
  /^(?:https?:\/\/)?(?:www\.)?(github\.com\/[\w-]+\/[\w.-]+?)(?:\.git)?\/(?:tree|blob|raw|commit|releases\/tag)\/([^?#]+)/i,
  /^https:\/\/raw\.githubusercontent\.com(\/[\w-]+\/[\w.-]+)\/([^?#]+)/i,
  /^(https?:\/\/[^?#]+?)(?:\.git)?\/-\/(?:tree|blob|raw|commit|tags)\/([^?#]+)/i,
];

/** @throws {UserError} if it is no address, or names two refs. */
export async function readAddress(
  typed: string,
  givenRef?: string,
): Promise<SourceAddress> {
  const problem = givenRef !== undefined &&
    valueProblem("--ref", GIT_REF, givenRef);
  if (problem) throw new UsageError(problem);

  const folder = absolutePath(typed);
  if (typed && existsSync(folder)) {
    const isBare = ["HEAD", "objects"].every((name) =>
      existsSync(join(folder, name))
    );
    return givenRef !== undefined || isBare
      ? { url: pathToFileURL(folder).href, ref: givenRef, path: "." }
      : { path: folder };
  }

  const login = /^https?:\/\/([^/]*@)/i.exec(typed)?.[1];
  const withLogin = (url: string): string =>
    url.replace("://", (start) => start + (login ?? ""));
  const plain = login ? typed.replace(login, "") : typed;
  const { url, ref = givenRef, path, skills } =
    await readPage(plain, withLogin) ?? readRepository(plain);

  if (givenRef !== undefined && ref !== givenRef) {
    throw new UsageError(
      `The address names ${quote(ref!)}, and --ref names ${
        quote(givenRef)
      }. Give one of them.`,
    );
  }
  if (!GIT_URL.accepts(url)) {
    throw new UsageError(
      `${
        quote(plain)
      } is not a folder, nor owner/repo, nor a URL that git takes.`,
    );
  }
  if (
    ref !== undefined && !GIT_REF.accepts(ref) ||
    !PATH_IN_REPOSITORY.accepts(path)
  ) {
    throw new UsageError(
      `${quote(plain)} does not name a branch and a folder.`,
    );
  }
  return { url, ref, path, skills, withLogin: login && withLogin(url) };
}

function folderOf(path: string): string {
  return posix.normalize(
    path.replace(/(^|\/)SKILL\.md$/i, "").replace(/\/+$/, ""),
  );
}

/** After `#` comes a ref, and after that `@skill`. */
function readRepository(typed: string): SourceEntry {
  const [, start, ref, afterRef] =
    /^([^#]*)(?:#([^@]+)?(?:@(.+))?)?$/s.exec(typed) ?? ["", typed];
  const short = start.replace(/^https?:\/\/(?=(www\.)?github\.com\/)/i, "")
    .replace(/\?.*/, "");
  const [, prefix, site, repository, path = "", skill = afterRef] =
    SHORTHAND.exec(short) ?? [];
  const url = repository
    ? `https://${(prefix ?? site ?? "github").toLowerCase()}.com/${repository}`
    : start;
  return {
    url,
    ref: ref && unescape(ref),
    path: folderOf(path),
    skills: skill ? [skill] : undefined,
  };
}

/** A branch's name can hold slashes, so only the repository knows where the path starts. */
async function readPage(
  typed: string,
  withLogin: (url: string) => string,
): Promise<SourceEntry | undefined> {
  const [, repository, rest] =
    PAGES.map((page) => page.exec(typed)).find(Boolean) ?? [];
  if (!repository || !rest) return undefined;
  const url = repository.replace(
    /^(github\.com)?(?=\/)/i,
    "https://github.com",
  );

  // GitLab says in the query whether a name is a branch's or a tag's.
  const type = /[?&]ref_type=(heads|tags)\b/.exec(typed)?.[1];
  const [, kind = type ? `refs/${type}/` : "", text] =
    /^(refs\/(?:heads|tags)\/)?(.*?)\/*$/s.exec(
      unescape(rest),
    )!;
  const [first] = text.split("/");
  using held = new DisposableStack();
  const signal = interruption(held);
  const listing = text === first
    ? ""
    : await git(["ls-remote", "--heads", "--tags", "--", withLogin(url)], {
      signal,
    })
      .catch((error) => {
        throw new UserError(`Cannot fetch ${url}: ${error.message}`);
      });
  const names = [...listing.matchAll(/\trefs\/\w+\/(.+)/g)].map(([, name]) =>
    name
  );
  const ref = names.find((name) => `${text}/`.startsWith(`${name}/`)) ?? first;
  return { url, ref: kind + ref, path: folderOf(text.slice(ref.length + 1)) };
}

/** Whether two URLs differ at most in an ending that git can do without. */
export function isSameRepository(a: string, b: string): boolean {
  const bare = (url: string): string => url.replace(/(\.git)?\/*$/, "");
  return bare(a) === bare(b);
}

/** A repository goes by its URL, or by the last parts of that, as in `owner/repo`. */
export function isCalled(url: string, name: string): boolean {
  return url.split(/(?<=[/:])/).some((_, index, parts) =>
    isSameRepository(parts.slice(index).join(""), name)
  );
}
