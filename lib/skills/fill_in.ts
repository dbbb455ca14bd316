/** The placeholders in a skill's body, with the meanings that Claude Code documents. */

import { posix, relative } from "node:path";
import { textsIn } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { FileError } from "./files/files.ts";
import { pluginRootOf } from "./files/plugin.ts";
import type { Skill } from "./skill.ts";

export interface Filling {
  /** The caller cannot see this machine's files, so folders are given as URIs. */
  readonly remote?: boolean;
  /** The arguments as typed. Without them, their placeholders stay as they are. */
  readonly given?: string;
}

/** With these arguments, the body would not fit in a message. */
export class TooLongError extends FileError {}

const FOLDER =
  /\{baseDir\}|\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}|\$CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\b/;

/** What `{baseDir}` stands for. */
export function baseDirOf(
  { name, location }: Skill,
  { remote }: Filling,
): string {
  return remote ? `skill://${name}` : location.folder;
}

/**
 * Fills a body in one pass, so that nothing in the arguments is taken for a placeholder.
 *
 * @throws {TooLongError} if the result would not fit in a message.
 */
export function fillIn(body: string, skill: Skill, filling: Filling): string {
  const { given, remote } = filling;
  const baseDir = baseDirOf(skill, filling);

  let pluginRoot: string | undefined;
  function folderFor(placeholder: string): string {
    if (!placeholder.includes("PLUGIN")) return baseDir;
    pluginRoot ??= pluginRootOf(skill.location);
    const up = relative(skill.location.folder, pluginRoot).replaceAll(
      "\\",
      posix.sep,
    );
    return !remote ? pluginRoot : up ? `${baseDir}/${up}` : baseDir;
  }

  const names = textsIn(skill.metadata?.arguments).flatMap((text) =>
    text.split(/[\s,]+/)
  )
    .filter((name) => /^[a-z_][\w-]*$/i.test(name));
  const words = splitWords(given ?? "");
  const tokens = [
    "ARGUMENTS\\[\\d+\\]",
    "ARGUMENTS",
    ...["\\d+", ...names.toSorted((a, b) => b.length - a.length)].map((name) =>
      `${name}\\b`
    ),
  ];
  let received = false;
  function argumentFor(token: string): string | undefined {
    if (token === "ARGUMENTS") return given;
    if (names.includes(token)) return words[names.indexOf(token)] ?? "";
    return words.at(Number(token.replace(/\D/g, "")));
  }

  let length = body.length;
  const filled = body.replace(
    new RegExp(`${FOLDER.source}|(\\\\{0,2})\\$(${tokens.join("|")})`, "g"),
    (match, slashes: string, token?: string) => {
      // With no arguments, `$1` and `\$1` are more likely part of a shell sample.
      if (
        token !== undefined &&
        (given === undefined || (!given && /^\d/.test(token)))
      ) return match;
      if (slashes === "\\") return match.slice(1);
      const value = token === undefined ? folderFor(match) : argumentFor(token);
      if (value === undefined) return match;
      received ||= token !== undefined;
      if ((length += value.length) > LIMITS.messageBytes) {
        throw new TooLongError(
          `Filled in, the instructions pass the limit of ${
            formatBytes(LIMITS.messageBytes)
          }.`,
        );
      }
      return (slashes ?? "") + value;
    },
  );
  return given && !received ? `${filled}\n\nARGUMENTS: ${given}` : filled;
}

/**
 * Splits at spaces outside quotes, as a shell does. A quote that is never
 * closed is a letter.
 */
function splitWords(text: string): string[] {
  const part = /"([^"]*)"|'([^']*)'|\\([\s"'])|(\s+)|[^\s"'\\]+|./gs;
  const words: string[] = [];
  let inWord = false;
  for (
    const [whole, double, single, escaped, space] of text.slice(0, 100_000)
      .matchAll(part)
  ) {
    if (!space) {
      words.push(
        (inWord ? words.pop() : "") + (double ?? single ?? escaped ?? whole),
      );
    }
    inWord = !space;
  }
  return words;
}
