/** The `[[sources]]` of the operator's file. */

import { posix } from "node:path";
import { quote } from "../../util/text.ts";
import type { TomlTable } from "./toml_table.ts";
import { anyText, list, SWITCH, type ValueKind } from "./values.ts";

/** Skills to serve from a git repository or, without `url`, from a folder. */
export interface SourceEntry {
  readonly url?: string;
  /** A branch, tag or commit. Default: the repository's default branch. */
  readonly ref?: string;
  /** A folder in the repository, or else an absolute one. */
  readonly path: string;
  /** Names, or paths that start with `./`. Default: every skill under `path`. */
  readonly skills?: readonly string[];
  /** The lock does not pin the files of this folder. */
  readonly editable?: boolean;
}

const matching = (expected: string, pattern: RegExp): ValueKind<string> => ({
  ...anyText(""),
  expected,
  accepts: (value): value is string =>
    typeof value === "string" && pattern.test(value),
});

/** Git would read other text as an option, or as a command to run. */
export const GIT_URL = matching(
  "a URL that git takes, such as https://github.com/owner/repo",
  /^(?!-|ext::|fd::)[^/\p{Cc}]+:\P{Cc}+$/u,
);

/** Git would read other text as an option, a pattern or a place to write. */
export const GIT_REF = matching(
  "the name of a branch, a tag or a commit",
  /^(?![-+])[^\p{Cc} ~^:?*[\\]+$/u,
);

export const PATH_IN_REPOSITORY = matching(
  "a path within the repository",
  /^(?![/\\]|(.*[/\\])?\.\.([/\\]|$))/s,
);

export function readSourceEntries(
  root: TomlTable,
  absolute: (path: string) => string,
): SourceEntry[] {
  const refs = new Map<string, string | undefined>();
  return root.array("sources").map((table) => {
    const url = table.optional("url", GIT_URL);
    table.allowOnly(["url", url ? "ref" : "editable", "path", "skills"]);
    const skills = table.optional("skills", list("NAMES"))?.map((one) =>
      one.includes("/") ? `.${posix.resolve("/", one)}` : one
    );
    if (url === undefined) {
      const path = table.optional("path", anyText("DIR")) ??
        table.fail("A source needs a url, or the path of a folder.");
      return {
        path: absolute(path),
        skills,
        editable: table.optional("editable", SWITCH),
      };
    }
    const ref = table.optional("ref", GIT_REF);
    if (refs.getOrInsert(url, ref) !== ref) {
      table.fail(
        `The entries for ${quote(url)} differ in ref. Give them the same one.`,
        "ref",
      );
    }
    const path = table.optional("path", PATH_IN_REPOSITORY) ?? "";
    return { url, ref, path: posix.normalize(path), skills };
  });
}
