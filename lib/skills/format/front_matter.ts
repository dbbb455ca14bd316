import {
  asObject,
  isObject,
  isString,
  type JsonObject,
  own,
} from "../../util/json.ts";
import { bareWord } from "../../util/spelling.ts";
import { copyOfText } from "../../util/text.ts";
import type { Report } from "../diagnostic.ts";
import { isPermissionWord } from "./misplaced.ts";
import { conflictIn, lineAt } from "./text.ts";
import { notAKey, parseYaml, withPlainLayout } from "./yaml.ts";

/** A SKILL.md cut at its `---` lines. */
export interface Sections {
  /** Absent when there is no front matter, or it is never closed. */
  readonly header?: string;
  /** The line of the file, from 1, that the header starts on; 0 without a `---`. */
  readonly headerLine: number;
  readonly body: string;
}

export function splitDocument(text: string): Sections {
  const start = endOfPreamble(text);
  // YAML that is pasted in may bring a `---` of its own.
  const opening = /^---[^\S\n]*\n(---\n(?=name:|description:))?/.exec(
    text.slice(start, start + 256),
  );
  if (!opening) return { headerLine: 0, body: text };
  const preamble = text.slice(0, start);
  const rest = text.slice(start + opening[0].length - 1);
  // After a comment, a `---` that no key follows is a Markdown rule.
  if (
    preamble.trim() && !/^\s*(#.*\n\s*)*[\w-]+\s*:/.test(rest.slice(0, 1024))
  ) {
    return { headerLine: 0, body: text };
  }
  const headerLine = lineAt(text, start + opening[0].length);
  const closing = /\n---[^\S\n]*(?:\n|$)/.exec(rest);
  if (!closing) {
    const hasKey = /^\W*[\w-]+\s*:/m.test(rest.slice(0, 1024));
    return { headerLine: hasKey ? headerLine : 0, body: text };
  }
  return {
    header: withPlainLayout(rest.slice(1, closing.index + 1)),
    headerLine,
    body: rest.slice(closing.index + closing[0].length),
  };
}

/** Skips the empty lines and comments, such as a licence, that tools put at the top. */
function endOfPreamble(text: string): number {
  let rest = text.trimStart();
  while (rest.startsWith("<!--") && rest.includes("-->")) {
    rest = rest.slice(rest.indexOf("-->") + 3).trimStart();
  }
  return text.length - rest.length;
}

/** The line, from 1, of a top-level key of the front matter. */
export function lineOfField(
  { header = "", headerLine }: Sections,
  key: string,
): number | undefined {
  const index = header.split("\n").findIndex((line) =>
    bareWord(ENTRY.exec(line)?.[1] ?? "") === bareWord(key)
  );
  return index < 0 ? undefined : headerLine + index;
}

const ENTRY = /^([\w-]+)[ \t]*:(.*)$/s;
const TEXT_KEYS = ["name", "description", "version"];
const KNOWN_KEYS = new Map(
  [
    ...TEXT_KEYS,
    "tags",
    "metadata",
    "requires",
    "allowed-tools",
    "argument-hint",
    "when_to_use",
    "disable-model-invocation",
    "user-invocable",
  ]
    .map((key) => [bareWord(key), key]),
);
const MAX_REPAIRS = 8;
/** Editors turn `---` into a dash, and site generators use `+++`. */
const WRONG_FENCE = /^\s*(?!--- *\n)([-–—+]+) *\n\s*(name|description) *[:=]/;

/** The fields of the front matter, or `undefined` after an error. */
export function parseFrontMatter(
  sections: Sections,
  report: Report,
): JsonObject | undefined {
  const { headerLine } = sections;
  if (sections.header === undefined) {
    const conflict = conflictIn(sections.body.trimStart().slice(0, 8));
    if (conflict) {
      return void report.error(
        `The front matter cannot be read: ${conflict.problem}`,
        conflict.fix,
        1,
      );
    }
    const fence = WRONG_FENCE.exec(sections.body.slice(0, 256))?.[1];
    if (fence) {
      return void report.error(
        `The front matter starts with ${fence} in place of ---`,
        "Put it as YAML between two lines that hold only ---.",
        1,
      );
    }
    if (headerLine === 0) return {};
    return void report.error(
      "The front matter is never closed",
      "End it with a line that holds only ---.",
      headerLine - 1,
    );
  }
  let header = copyOfText(sections.header);
  let parsed = parseYaml(header);
  const repaired: Repair[] = [];
  while ("problem" in parsed) {
    const { problem, fix, line = 1, overLimit } = parsed;
    const repair = !overLimit && repaired.length < MAX_REPAIRS &&
      quoteValue(header, line - 1);
    if (!repair) {
      return void report.error(
        `The front matter is ${
          overLimit ? "too complex" : "not valid YAML"
        }: ${problem}`,
        fix,
        headerLine + line - 1,
      );
    }
    repaired.push(repair);
    parsed = parseYaml(header = repair.header);
  }
  if (!isObject(parsed.value)) {
    return void report.error(
      "The front matter is not a set of keys and values",
      "Write lines like `name: my-skill`, with a space after the colon.",
      headerLine,
    );
  }
  // With a second colon on its line, `description:Use when` is a valid key.
  const joined = Object.keys(parsed.value).find((key) =>
    key.includes(":") && KNOWN_KEYS.has(bareWord(key.split(":")[0]))
  );
  if (joined !== undefined) {
    const { problem, fix } = notAKey(joined);
    return void report.error(
      `The front matter cannot be read: ${problem}`,
      fix,
      lineOfField(sections, joined.split(":")[0]),
    );
  }
  for (const { key, line } of repaired) {
    report.warn(
      `The value of ${key} is not valid YAML, and was read as plain text`,
      "Put it in quotes.",
      headerLine + line,
    );
  }
  if (
    header.includes("#") &&
    /^description[ \t]*:[ \t]+[^\s"'>|#](?:.|\n(?=[ \t]))*?[ \t]#/im.test(
      header,
    )
  ) {
    report.warn(
      `The description is cut at " #", where a YAML comment starts`,
      "Put it in quotes.",
      lineOfField(sections, "description"),
    );
  }
  return withTextAsTyped(withKnownKeys(parsed.value), header);
}

/** Spells known keys one way, so that `Name:` and `user_invocable:` count. */
function withKnownKeys(fields: JsonObject): JsonObject {
  const isSpeltRight = (key: string): boolean =>
    !/[^a-z]/.test(key) && (KNOWN_KEYS.get(key) ?? key) === key;
  if (Object.keys(fields).every(isSpeltRight)) return fields;
  return Object.fromEntries(
    Object.entries(fields).map(([key, value]) => {
      const known = KNOWN_KEYS.get(bareWord(key));
      return [known && !Object.hasOwn(fields, known) ? known : key, value];
    }),
  );
}

/** Undoes YAML's reading of `version: 1.0` as 1, and of `[TODO]` as a list. */
function withTextAsTyped(fields: JsonObject, header: string): JsonObject {
  const isOdd = (value: unknown): boolean =>
    value !== undefined && value !== null && !isString(value);
  const odd = TEXT_KEYS.filter((key) => isOdd(fields[key]));
  const metadata = asObject(fields.metadata);
  if (odd.length === 0 && !isOdd(metadata.version)) return fields;
  const reparsed = parseYaml(header, { asTyped: true });
  const typed = withKnownKeys(
    asObject("value" in reparsed ? reparsed.value : fields),
  );
  for (const key of odd) {
    const value = own(typed, key);
    fields[key] = isString(value)
      ? value
      : new RegExp(`^${key}[ \\t]*:(.*)`, "im").exec(header)?.[1];
  }
  if (isOdd(metadata.version)) {
    metadata.version = asObject(typed.metadata).version;
  }
  return fields;
}

interface Repair {
  readonly header: string;
  readonly key: string;
  readonly line: number;
}

const STRUCTURE = /^(metadata|permissions|requires|interface|effector)$/i;

/**
 * Whether a line sets a key that this server acts on. `Requires: jq`, with its
 * capital, is prose.
 */
function isMisindentedKey(line: string): boolean {
  const [, key] = /^(?![A-Z][a-z]*:)([\w-]+):(\s|$)/.exec(line) ?? [];
  return key !== undefined &&
    (KNOWN_KEYS.has(bareWord(key)) || STRUCTURE.test(key) ||
      isPermissionWord(key));
}

/** Quotes the value that holds `errorLine`, if it was plainly meant as text. */
function quoteValue(header: string, errorLine: number): Repair | undefined {
  const lines = header.split("\n");
  const goesOn = (line: string): boolean => /^([ \t]|$)/.test(line);
  let start = Math.min(errorLine, lines.length - 1);
  while (start > 0 && goesOn(lines[start])) start--;
  let end = start + 1;
  while (end < lines.length && goesOn(lines[end])) end++;

  const [, key, first = ""] = ENTRY.exec(lines[start]) ?? [];
  const more = lines.slice(start + 1, end).map((line) => line.trim());
  // As in YAML, a line end is a space, and an empty line is a line end.
  const value = [first.trim(), ...more].join("\n").trim().replace(
    /\n(\n*)/g,
    (_, empty) => empty || " ",
  );
  const isBlock = !/^[ \t]+[^\s|>&!]/.test(first);
  const hidesAKey = more.some(isMisindentedKey);
  const closer = { "[": "]", "{": "}", '"': '"', "'": "'" }[value[0]];
  const closedAt = closer === undefined ? 0 : value.indexOf(closer, 1);
  const isOneBrokenValue = closer !== undefined &&
    (closedAt < 0 || closedAt === value.length - 1);
  // A key that should hold a table is never read as text, because the table may
  // hold a declaration.
  const isStructure = STRUCTURE.test(key);
  if (isBlock || hidesAKey || isOneBrokenValue || isStructure) return undefined;

  lines.fill("", start, end)[start] = `${key}: ${JSON.stringify(value)}`;
  return { header: lines.join("\n"), key, line: start };
}
