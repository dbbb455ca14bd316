import { formatBytes, LIMITS } from "../../util/limits.ts";
import { diskReason, type Report } from "../diagnostic.ts";

const decoder = new TextDecoder("utf-8", { fatal: true });
// Every read uses this one buffer, so it need not ask for the file's size or
// allocate memory.
const buffer = new Uint8Array(LIMITS.skillFileBytes + 1);

/** Reads a SKILL.md or a manifest, with `\n` line ends, or reports why not. */
export function readText(
  path: string,
  maxBytes: number,
  report?: Pick<Report, "error">,
): string | undefined {
  let length = 0;
  try {
    using file = Deno.openSync(path);
    while (length <= maxBytes) {
      const read = file.readSync(
        length === 0 ? buffer : buffer.subarray(length),
      );
      length += read ?? 0;
      // A file system cuts a read short only between blocks, so any other
      // length means that the file has ended.
      if (read === null || read % 512 !== 0) break;
    }
  } catch (error) {
    return void report?.error(
      `The file cannot be read: ${diskReason(error)}`,
      "Make it a readable file.",
    );
  }
  if (length > maxBytes) {
    return void report?.error(
      `The file passes the limit of ${formatBytes(maxBytes)}`,
      "Move the bulk into supporting files.",
    );
  }
  const text = decodeText(buffer.subarray(0, length));
  if (text === undefined) {
    return void report?.error(
      "The file is not UTF-8 text",
      "Save it as UTF-8.",
    );
  }
  return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
}

/** The text in `bytes`, or `undefined` if they are not UTF-8 text. */
export function decodeText(
  bytes: Uint8Array,
  using: TextDecoder = decoder,
): string | undefined {
  try {
    const text = using.decode(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

/**
 * Where links are not supported, git checks one out as a file that holds the
 * target's path.
 */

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

/** Why a YAML or TOML text cannot be read. */
export interface SyntaxFault {
  readonly problem: string;
  readonly fix: string;
  /** From 1. */
  readonly line?: number;
  /** The text may be valid, but passes a limit. */
  readonly overLimit?: boolean;
}

/** Finds the markers that git leaves where a merge failed. */
export function conflictIn(text: string): SyntaxFault | undefined {
  const start = text.search(/^(<{7}|>{7})( |$)/m);
  return start < 0 ? undefined : {
    problem: "it holds git's conflict markers",
    fix: "Finish the merge: keep one version, and delete the markers.",
    line: lineAt(text, start),
  };
}

/** The line, from 1, that a position lies on. */
export function lineAt(text: string, position: number): number {
  return text.slice(0, position).split("\n").length;
}
