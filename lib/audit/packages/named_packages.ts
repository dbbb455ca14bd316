/**
 * Finds the packages that instructions and scripts name outside any list. A name
 * comes from an install command or a known import, and never from a guess.
 */

import { packageName } from "../../util/requirement.ts";
import { isKnownPackage, libraryOf } from "../code/libraries.ts";
import { codeBlocks } from "../code_blocks.ts";

export interface NamedPackage {
  readonly requirement: string;
  readonly line: number;
}

const COMMAND =
  /\b(?:pip[\d.]*|pipx|uv(?: pip| tool)?|uvx|poetry|npm|pnpm|yarn|bun) (?:install|add|i|run|global|-g|--with)\b/g;
/** What stands before a command, as opposed to a sentence that mentions one. */
const IN_CODE = /(^|&&|\|\||;)\s*([$!%>] ?)?((sudo|RUN|\S*python[\d.]* -m) )?$/;
const IN_PROSE =
  /(^[^`]*(`[^`]*`[^`]*)*`|\b(with|run|via|using|try|it|install|setup|requires|dependencies):\s+(\\n\s*)?)(python[\d.]* -m )?$/i;
/** A word with which a sentence goes on after a command. */
const SENTENCE =
  /^(and|or|to|if|for|in|on|with|then|first|before|after|the|it|is|failed|-|—)$/;

/** What install commands name, in instructions or in a script's messages. */
export function inCommands(text: string, isMarkdown: boolean): NamedPackage[] {
  if (!/\b(pip|uv|poetry|p?npm|yarn|bun)/.test(text)) return [];
  const blocks = isMarkdown ? codeBlocks(text) : [];
  // A list of arguments reads as a command line.
  const lines = text.replace(/["'], *["']/g, " ").split("\n");
  // Each of these may be searched for in the whole text, so they are few.
  const withCommands = lines.entries()
    .filter(([, line]) => line.length <= 1000 && line.search(COMMAND) >= 0)
    .take(100);
  return [...withCommands].flatMap(([index, written]) => {
    let whole = written;
    for (
      let next = index + 1;
      whole.endsWith("\\") && next < index + 50;
      next++
    ) {
      whole = whole.slice(0, -1) + (lines[next] ?? "");
    }
    const line = index + 1;
    const isCode = !isMarkdown ||
      blocks.some((block) =>
        line >= block.line && line < block.line + block.lines.length
      );
    whole = whole.replace(/[ \t]+/g, " ");
    return [...whole.matchAll(COMMAND).take(4)].flatMap(({ index }) => {
      const before = whole.slice(0, index);
      const isCommand = isCode && IN_CODE.test(before) || IN_PROSE.test(before);
      return installedBy(wordsOf(whole.slice(index))).slice(
        0,
        isCommand ? 200 : 5,
      )
        .filter((one) => isCommand || isVouchedFor(packageName(one)!, text))
        .map((requirement) => ({ requirement, line }));
    });
  });
}

/** Splits a command, up to where it or the text that holds it ends. */
function wordsOf(command: string): string[] {
  const words: string[] = [];
  const word =
    /(?:^| )(?:\\?(["'])([^"'\\]+)\\?\1|([^ "'`#;&|()\\<>][^ "'`;&|()\\]*|<[\w -]+>))/gy;
  for (const [, , quoted, bare] of command.matchAll(word)) {
    if (SENTENCE.test(bare)) break;
    words.push(quoted ?? bare.replace(/(?<=[\w\]])[.,]$/, ""));
    if (!quoted && words.at(-1) !== bare) break;
  }
  return words;
}

function isVouchedFor(name: string, text: string): boolean {
  const module = name.replace(/^(npm:|python-)/, "").split("-")
    .map(RegExp.escape).join("[-_]");
  const imported =
    `\\b(import |from ["']?|require\\(["'])${module}($|[.,"'/]| import | as )`;
  return isKnownPackage(name) || new RegExp(imported, "m").test(text);
}

const PYTHON_BLOCK = /^(i?python3?|py|pycon|)$/i;
const JAVASCRIPT_BLOCK = /^(javascript|typescript|[cm]?[jt]sx?|node|)$/i;
const PYTHON_IMPORT =
  /^\s*(?:>>> )?(?:from ([\w.]+) import \(?(\w*)|import ([\w., ]+)(?:[#;].*)?$)/;
const JAVASCRIPT_IMPORT =
  /(?:\bfrom |\b(?:require|import)\(|^import )["'](?:npm:)?([^"']+)["']/;

/**
 * The known libraries that the blocks of instructions import, or run with `python -m`.
 *
 * @param files The skill's own, whose modules are no packages.
 */
export function inImports(
  text: string,
  files: readonly string[],
): NamedPackage[] {
  const own = new Set(
    files.filter((file) => file.endsWith(".py")).map((file) =>
      file.replace(/(\/__init__|\/__main__)?\.py$/, "").split("/").at(-1)
    ),
  );
  const found = (
    module: string,
    isPython: boolean,
    line: number,
  ): NamedPackage[] => {
    const library = libraryOf(module, isPython);
    return library && !(isPython && own.has(module.split(".")[0]))
      ? [{ requirement: library.package, line }]
      : [];
  };
  const imported = codeBlocks(text).flatMap(({ label, lines, line }) =>
    lines.flatMap((code, index) => [
      ...(PYTHON_BLOCK.test(label) ? pythonModules(code) : [])
        .flatMap((module) => found(module, true, line + index)),
      ...JAVASCRIPT_BLOCK.test(label)
        ? found(JAVASCRIPT_IMPORT.exec(code)?.[1] ?? "", false, line + index)
        : [],
    ])
  );
  const started = text.split("\n").flatMap((line, index) =>
    found(/\bpython[\d.]* -m ([\w.]+)/.exec(line)?.[1] ?? "", true, index + 1)
  );
  return [...imported, ...started];
}

function pythonModules(code: string): string[] {
  const [, from, name, list = ""] = PYTHON_IMPORT.exec(code) ?? [];
  return from
    ? [`${from}.${name}`]
    : list.split(",").map((one) => one.trim().split(" ")[0]);
}

const INSTALLERS: [command: RegExp, prefix: string][] = [
  [/^(?:(?:\S*python[\d.]*|\0|py) -m |uv )?\S*pip[\d.]* install /, ""],
  [/^(?:uv add|poetry add|pipx install|uv tool install) /, ""],
  [/^(?:npm|pnpm|bun|yarn(?: global)?) (?:-g )?(?:install|i|add) /, "npm:"],
];
/** With one of these, a name means a package of another index. */
const OTHER_INDEX =
  /^(-i|-f|--(extra-|default-)?index(-url)?|--find-links|--no-index|--registry)(=|$)/;
const TAKES_VALUE =
  /^(-[rcetpCwF]|--(requirements?|constraints?|editable|target|prefix|root|python.*|platform|group|optional|extra|script|package|project|directory|filter|workspace|tag|omit|cwd|proxy|trusted-host|cache-dir|upgrade-strategy|(no|only)-binary))$/;
/** What an example writes where the reader is to put a name, and the installers themselves. */
const PLACEHOLDER =
  /^(npm:)?(@(your|my|scope|org|company)[^/]*\/.*|(your|my|some|example)(-.*)?|(my)?(package|pkg|module|lib|library|dep|dependency|dependencie|requirement|name)s?(-?(name|\d|[a-c]))?|my(project|app|tool)|pipx?|uv|foo|bar|x+|[a-z])$|\.(txt|toml|json)\b/;

/** The plain requirements that a command line installs, or gives to `uv run`. */
export function installedBy(words: readonly string[]): string[] {
  if (words.some((word) => OTHER_INDEX.test(word))) return [];
  return namedIn(words).filter((requirement) => {
    const name = packageName(requirement);
    return name && !PLACEHOLDER.test(name) && !PLACEHOLDER.test(requirement);
  });
}

function namedIn(words: readonly string[]): string[] {
  if (words[0] === "uv" && words[1] === "run" || words[0] === "uvx") {
    return words.flatMap((word, index) =>
      words[index - 1] === "--with" || word.startsWith("--with=")
        ? word.replace("--with=", "").split(/,(?=\w)(?![^[]*\])/)
        : []
    );
  }
  for (const [command, prefix] of INSTALLERS) {
    const start = command.exec(words.join(" "))?.[0].split(" ").length;
    if (start === undefined) continue;
    return words.filter((_, index) =>
      index >= start - 1 && !TAKES_VALUE.test(words[index - 1])
    ).map((word) => prefix + word);
  }
  return [];
}
