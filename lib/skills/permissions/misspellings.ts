import { quote } from "../../util/text.ts";
import type { DeclarationProblem, Permissions } from "./declaration.ts";

const VARIABLE = /\$\{?(\w+)\}?|%(\w+)%/;

function asPath(item: string): string | undefined {
  const found = VARIABLE.exec(item);
  if (!found) return undefined;
  const name = found[1] ?? found[2];
  const start = /^(HOME|USERPROFILE)$/i.test(name)
    ? "~"
    : name === "PWD" && ".";
  return start
    ? `Write ${quote(start + item.slice(found.index + found[0].length))}.`
    : `Write the path itself, which may start with "~".`;
}

function asVariable(item: string): string | undefined {
  const [, unix, windows] = VARIABLE.exec(item) ?? [];
  return (unix ?? windows) && `Write ${quote(unix ?? windows)}.`;
}

/** A program's path may hold a space, so only what starts with a bare name, or has an option, counts. */
function asProgram(item: string): string | undefined {
  const [, bare, path] = /^([^\s/\\]+)\s|^(\S+)\s+-/.exec(item) ?? [];
  return (bare ?? path) &&
    `Write ${quote(bare ?? path)}: a program is granted with any arguments.`;
}

/** Items written as for a shell, such as `$HOME/data`. They are valid, but are taken literally. */
export function misspellings(declared: Permissions): DeclarationProblem[] {
  const lists = [
    ["filesystem-paths", declared.filesystemPaths, asPath],
    ["read-paths", declared.readPaths, asPath],
    ["write-paths", declared.writePaths, asPath],
    ["env-read", declared.envRead, asVariable],
    ["env-write", declared.envWrite, asVariable],
    ["subprocess-commands", declared.subprocessCommands, asProgram],
  ] as const;
  return lists.flatMap(([key, items = [], fixOf]) =>
    items.flatMap((item) => {
      const fix = fixOf(item);
      const cause = `${key} has ${quote(item)}, which is taken literally`;
      return fix ? { key, cause, fix } : [];
    })
  );
}
