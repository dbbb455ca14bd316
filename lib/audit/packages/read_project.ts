/** Reads the two kinds of TOML that list Python packages. */

import { posix } from "node:path";
import { parseToml } from "../../skills/format/toml.ts";
import {
  asObject,
  isString,
  type JsonObject,
  textsIn,
} from "../../util/json.ts";
import { packageName } from "../../util/requirement.ts";
import { type FileLine, linesFrom } from "../evidence.ts";
import { type ReadOwnFile, readRequirements } from "./read_requirements.ts";
import {
  problemAt,
  requirementAt,
  type Statement,
  takenElsewhere,
} from "./statement.ts";

/** The keys of `[tool.uv]` that would change what is installed. */
const NOT_HONOURED = [
  ...["index", "index-url", "extra-index-url", "find-links", "no-index"],
  ...["override-dependencies", "exclude-dependencies", "exclude-newer"],
];

/** Gives the line where some text is first written. */
type Locate = (part: string) => FileLine;

export function readPyproject(file: string, read: ReadOwnFile): Statement[] {
  return inToml(read(file) ?? "", { file, line: 1 }, (toml, at) => {
    const [project, tool] = [asObject(toml.project), asObject(toml.tool)];
    const listed = inTable(project, asObject(tool.uv), at);
    if (project.dependencies !== undefined) return listed;
    if (tool.poetry) {
      return [...listed, ...readPoetry(asObject(tool.poetry), at)];
    }
    if (!textsIn(project.dynamic).includes("dependencies")) return listed;
    const { dependencies } = asObject(asObject(tool.setuptools).dynamic);
    const files = textsIn(asObject(dependencies).file);
    return listed.concat(
      files.length === 0
        ? problemAt(at("dynamic"), "only a build can tell its dependencies")
        : files.flatMap((name) =>
          readRequirements(posix.join(file, "..", name), read, at(name))
        ),
    );
  });
}

/** Reads a script's PEP 723 block, if it has one. */
export function readScriptBlock(
  file: string,
  text: string,
): Statement[] | undefined {
  if (!text.includes("# /// script")) return undefined;
  const lines = text.split("\n").map((line) => line.trimEnd());
  const start = lines.indexOf("# /// script") + 1;
  const end = lines.indexOf("# ///", start);
  if (start === 0 || end < 0) return undefined;
  return inToml(
    lines.slice(start, end).map((line) => line.slice(2)).join("\n"),
    { file, line: start + 1 },
    (toml, at) => inTable(toml, asObject(asObject(toml.tool).uv), at),
  );
}

function inToml(
  text: string,
  { file, line }: FileLine,
  read: (toml: JsonObject, at: Locate) => Statement[],
): Statement[] {
  const parsed = parseToml(text);
  if ("problem" in parsed) {
    const place = { file, line: line + (parsed.line ?? 1) - 1 };
    return [problemAt(place, `it is not TOML: ${parsed.problem}`)];
  }
  // The parser keeps no positions.
  const lineOf = linesFrom(
    text,
    text.search(/^ *(dependencies|requires-python)\b/m),
  );
  return read(parsed.value, (part) => ({
    file,
    line: line + lineOf(part) - 1,
  }));
}

function inTable(table: JsonObject, uv: JsonObject, at: Locate): Statement[] {
  const python = table["requires-python"];
  const wanted = textsIn(table.dependencies).map((text) => text.trim());
  const names = wanted.map(packageName);
  return [
    ...wanted.flatMap((text) => requirementAt(at(text), text)),
    ...textsIn(uv["constraint-dependencies"]).flatMap((text) =>
      requirementAt(at(text), text, "constraint")
    ),
    ...isString(python)
      ? [{ ...at("requires-python"), says: "python", text: python } as const]
      : [],
    // A source for a tool of its author's is no failure, and is still never fetched.
    ...Object.keys(asObject(uv.sources)).flatMap((name) =>
      takenElsewhere(at(name), name).filter(({ says }) =>
        says !== "problem" || names.includes(packageName(name))
      )
    ),
    ...NOT_HONOURED.filter((key) => key in uv).map((key) =>
      problemAt(at(key), `${key} in [tool.uv] is not honoured`)
    ),
  ];
}

/** Reads `[tool.poetry.dependencies]`, which uv and pip leave to a build. */
function readPoetry(
  { dependencies }: JsonObject,
  at: Locate,
): Statement[] {
  return Object.entries(asObject(dependencies)).flatMap(([name, choices]) =>
    [choices].flat().flatMap((choice): Statement[] => {
      const place = at(`${name} =`);
      const entry = isString(choice) ? { version: choice } : asObject(choice);
      const versions = specifiers(entry.version).join(",");
      if (name === "python") {
        return [{ ...place, says: "python", text: versions }];
      }
      if (entry.optional === true) return [];
      if (["path", "git", "url", "source"].some((key) => key in entry)) {
        return takenElsewhere(place, name);
      }
      const extras = textsIn(entry.extras).join(",");
      const markers = [
        ...textsIn(entry.markers).map((marker) => `(${marker})`),
        ...textsIn(entry.platform).map((name) => `sys_platform == "${name}"`),
        ...specifiers(entry.python).map((one) =>
          one.replace(/^(\W+)(.*)/, 'python_full_version $1 "$2"')
        ),
      ].join(" and ");
      return requirementAt(
        place,
        name + (extras && `[${extras}]`) + versions +
          (markers && `; ${markers}`),
      );
    })
  );
}

/** Poetry's `^1.2`, `~1.2` and bare versions, as PEP 440 writes them. */
function specifiers(written: unknown): string[] {
  const clauses = textsIn(written).join().replace(/(?<=[<>=~^]) +/g, "");
  return clauses.split(/[, ]+/).flatMap((clause) => {
    const [, operator, version] = /^([~^]?)(\d.*)$/.exec(clause) ?? [];
    if (!version) return clause === "*" || clause === "" ? [] : clause;
    if (!operator) return `==${version}`;
    const parts = version.split(".", 3).map((part) => parseInt(part));
    const kept = operator === "~" ? 1 : parts.findIndex((part) => part > 0);
    const next = parts.slice(0, kept < 0 ? undefined : kept + 1);
    next[next.length - 1]++;
    return [`>=${version}`, `<${next.join(".")}`];
  });
}
