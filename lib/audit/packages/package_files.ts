/** Reads the files that list packages, and notes a skill's packages for the audit. */

import { posix } from "node:path";
import { asObject, isObject, isString, parseJson } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { packageName } from "../../util/requirement.ts";
import { count, messageOf } from "../../util/text.ts";
import type { Source } from "../code/program.ts";
import {
  type FileLine,
  type Finding,
  linesFrom,
  type Notes,
} from "../evidence.ts";
import { inCommands, inImports } from "./named_packages.ts";
import { readPyproject, readScriptBlock } from "./read_project.ts";
import { type ReadOwnFile, readRequirements } from "./read_requirements.ts";
import { problemAt, requirementAt, type Statement } from "./statement.ts";

/** A script may have no extension, and start with a `#!` line. */
const SCRIPT_NAME = /\.py$|^[^.]+$/;

const LISTS = new Map([
  ["requirements.txt", readRequirements],
  ["pyproject.toml", readPyproject],
  ["package.json", readPackageJson],
]);

export function isPackageList(file: string): boolean {
  return LISTS.has(posix.basename(file));
}

/** What one of a skill's files says of packages, if it is a list or a PEP 723 script. */
export function statementsIn(
  file: string,
  read: ReadOwnFile,
): Statement[] | undefined {
  const name = posix.basename(file);
  const statements = SCRIPT_NAME.test(name)
    ? readScriptBlock(file, read(file) ?? "")
    : LISTS.get(name)?.(file, read);
  const { length } =
    statements?.filter(({ says }) =>
      says === "package" || says === "problem"
    ) ?? [];
  return length > LIMITS.listedPackages
    ? [
      problemAt(
        { file, line: 1 },
        `it passes the limit of ${count(LIMITS.listedPackages, "package")}`,
      ),
    ]
    : statements;
}

/** Reads only the given files, so that `-r` leads to none outside the skill. */
export function readerOf(
  files: readonly { readonly name: string; readonly path: string }[],
): ReadOwnFile {
  const paths = new Map(files.map(({ name, path }) => [name, path]));
  return (name) => {
    const path = paths.get(name);
    try {
      if (!path || Deno.statSync(path).size > LIMITS.skillFileBytes) return;
      const bytes = Deno.readFileSync(path);
      // PowerShell's `pip freeze > requirements.txt` writes UTF-16.
      const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]];
      return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
    } catch {
      return undefined;
    }
  };
}

type Files = Parameters<typeof readerOf>[0];

/** Notes what the lists declare. `prepare` reads those itself, so they are not proposed. Returns the lists that cannot be parsed. */
export function noteDeclaredPackages(
  files: Files,
  scripts: readonly Source[],
  notes: Notes,
): Finding[] {
  const read = readerOf(files);
  const statements = [
    ...files.filter(({ name }) => isPackageList(name)).map(({ name }) =>
      statementsIn(name, read)
    ),
    ...scripts.map(({ start, text }) => readScriptBlock(start.file, text)),
  ];
  for (
    const { says, text, file, line } of statements.flatMap((some) =>
      some?.slice(0, 2000) ?? []
    )
  ) {
    const name = (says === "package" || says === "elsewhere") &&
      packageName(text);
    if (name) notes.need("package", name, { file, line });
  }
  return statements.flatMap((some) => some ?? [])
    .filter(({ says, text }) =>
      says === "problem" && /^it is not (JSON|TOML)/.test(text)
    )
    .map(({ file, line, text }) => (
      {
        rule: "not-analysed",
        file,
        line,
        message: `was not read: ${text}`,
        isDependency: true,
      }
    ));
}

/** Notes what install commands name, and what the instructions import. */
export function noteNamedPackages(
  instructions: { readonly file: string; readonly text: string },
  scripts: readonly Source[],
  files: readonly string[],
  notes: Notes,
): void {
  const { file, text } = instructions;
  const named: (FileLine & { requirement: string })[] = [
    ...scripts.flatMap(({ start, text }) =>
      inCommands(text, false).map((one) => ({ ...one, file: start.file }))
    ),
    ...[...inCommands(text, true), ...inImports(text, files)].map((one) => ({
      ...one,
      file,
    })),
  ];
  for (const { requirement, ...place } of named.slice(0, 2000)) {
    notes.need("package", packageName(requirement)!, place, requirement);
  }
}

/** Reads the `dependencies`, and the versions in a package-lock.json beside them. */
export function readPackageJson(file: string, read: ReadOwnFile): Statement[] {
  const text = read(file) ?? "";
  const manifest = parseJson(text);
  if (!isObject(manifest)) {
    return [problemAt({ file, line: lineOfFault(text) }, "it is not JSON")];
  }
  const lineOf = linesFrom(text, text.indexOf('"dependencies"'));
  const lock = file.replace(/\.json$/, "-lock.json");
  return [
    ...Object.entries(asObject(manifest.dependencies)).flatMap((
      [name, range],
    ) =>
      requirementAt(
        { file, line: lineOf(`"${name}"`) },
        `npm:${name}@${String(range).trim() || "*"}`,
      )
    ),
    ...lockedVersions(read(lock) ?? "").map((text): Statement => (
      { file: lock, line: 1, says: "constraint", text }
    )),
  ];
}

function lineOfFault(json: string): number {
  try {
    JSON.parse(json);
  } catch (error) {
    return Number(/\(line (\d+)/.exec(messageOf(error))?.[1] ?? 1);
  }
  return 1;
}

/** Each `npm:name@version` of a package-lock.json. Its addresses are never used. */
export function lockedVersions(lock: string): string[] {
  const versions = Object.entries(asObject(asObject(parseJson(lock)).packages))
    .flatMap(([path, entry]) => {
      const name = /(?:.*\/)?node_modules\/(.+)/y.exec(path)?.[1];
      const { version } = asObject(entry);
      return name && isString(version) ? `npm:${name}@${version}` : [];
    });
  return [...new Set(versions)].filter(packageName).sort();
}
