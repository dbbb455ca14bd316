/**
 * Where links are not supported, git checks one out as a file that holds the
 * target's path.
 */

import type { Report } from "../diagnostic.ts";

export const LINK_FIX =
  "Clone again with `git clone -c core.symlinks=true`, or put a copy of the target here.";

export function isLinkText(text: string): boolean {
  return text.length < 1024 &&
    /^(\.{1,2}[/\\].+|(\S*|(\/|[a-z]:).*)[/\\](skill\.md|effector\.toml)|\S+\.md)$/i
      .test(
        text.trim(),
      );
}

export function warnOfLinkText(report: Report): undefined {
  report.warn(
    "The file holds only a path, as a symbolic link does when it is checked out without link support, so it is not served",
    LINK_FIX,
  );
}
