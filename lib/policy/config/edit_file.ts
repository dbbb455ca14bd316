/**
 * Edits the text of the operator's file, in whichever TOML spelling it has.
 * Comments, order and line ends are kept. Each edit parses its result, and
 * throws a `UserError` unless exactly the intended value has changed.
 */

import { type AST, parseTOML } from "toml-eslint-parser";
import { parseToml } from "../../skills/format/toml.ts";
import { asList, asObject, isString } from "../../util/json.ts";
import { UserError } from "../../util/user_error.ts";
import { tomlKey, tomlValue } from "./toml_text.ts";

/** Keys from the top of the file. A number is an index in a list, such as `[[sources]]`. */
export type TomlPath = readonly (string | number)[];

/** A piece of the file's syntax, and the path of the value that it spells. */
interface Part {
  readonly path: TomlPath;
  readonly node: AST.TOMLTable | AST.TOMLKeyValue | AST.TOMLContentNode;
}

/** Sets a value, and makes the tables above it where they are missing. */
export function setKey(text: string, path: TomlPath, value: unknown): string {
  const old = valueNodeAt(text, path);
  const edited = old
    ? splice(text, ...old.range, tomlValue(value))
    : insertKey(removeParts(text, path), path, tomlValue(value));
  return verify(text, edited, path, value);
}

/** Removes a key, a table with all that it holds, or one entry of a list. */
export function removeKey(text: string, path: TomlPath): string {
  const edited = removeParts(text, path);
  const [parent, last] = [path.slice(0, -1), path.at(-1)];
  if (typeof last !== "number") return verify(text, edited, path, undefined);
  const rest = asList(valueAt(text, parent)).toSpliced(last, 1);
  return verify(text, edited, parent, rest);
}

/** Adds an item to a list in brackets, unless it is there. A missing list is made. */
export function addToList(text: string, path: TomlPath, item: unknown): string {
  const items = asList(valueAt(text, path));
  if (items.includes(item)) return text;
  const list = valueNodeAt(text, path);
  const edited = list?.type === "TOMLArray"
    ? insertItem(text, list, tomlValue(item))
    : insertKey(text, path, tomlValue([item]));
  return verify(text, edited, path, [...items, item]);
}

/** Takes every copy of an item from a list. The list stays, though it may be empty. */
export function takeFromList(
  text: string,
  path: TomlPath,
  item: string,
): string {
  const index = asList(valueAt(text, path)).indexOf(item);
  if (index < 0) return text;
  return takeFromList(removeKey(text, [...path, index]), path, item);
}

/** Appends new `[[sources]]` and `[skills.NAME]` tables, with their comments. */
export function appendTables(text: string, lines: readonly string[]): string {
  if (lines.length === 0) return text;
  const appended = insertLines(text, text.length, lines);
  if ("value" in parseToml(appended)) return appended;
  // No header can extend an inline list or table, so the values go in without comments.
  const { sources, skills } = asObject(valueAt(lines.join("\n"), []));
  for (const entry of asList(sources)) {
    text = addToList(text, ["sources"], entry);
  }
  for (const [name, table] of Object.entries(asObject(skills))) {
    text = setKey(text, ["skills", name], table);
  }
  return text;
}

/** The value at a path, or `undefined`. */
export function valueAt(text: string, path: TomlPath): unknown {
  const parsed = parseToml(text);
  let value: unknown = "value" in parsed ? parsed.value : undefined;
  for (const key of path) {
    value = new Map(Object.entries(value ?? {})).get(String(key));
  }
  return value;
}

function verify(
  before: string,
  after: string,
  path: TomlPath,
  value: unknown,
): string {
  const spell = (leaves: Leaf[]): string => leaves.map(tomlValue).sort().join();
  const kept = leavesOf(valueAt(before, []), [])
    .filter((leaf) => !startsWith(leaf.path, path));
  const result = valueAt(after, []);
  const expected = [...kept, ...leavesOf(value, path)];
  if (result && spell(leavesOf(result, [])) === spell(expected)) return after;
  throw new UserError(
    `Cannot change ${dotted(path)} as it is written. Edit the file by hand.`,
  );
}

interface Leaf {
  readonly path: TomlPath;
  readonly value: unknown;
}

/** Every text, number and switch in a value. An empty table counts as none. */
function leavesOf(value: unknown, path: TomlPath): Leaf[] {
  if (value === undefined) return [];
  if (typeof value !== "object" || value instanceof Date) {
    return [{ path, value }];
  }
  const inside = Array.isArray(value)
    ? [...value.entries()]
    : Object.entries(asObject(value));
  return inside.flatMap(([key, item]) => leavesOf(item, [...path, key]));
}

/** Lists the tables, keys and list items of a file, in the order of the text. */
function partsOf(text: string): Part[] {
  const parts: Part[] = [];
  function visit(node: Part["node"], above: TomlPath): void {
    let path = above;
    if (node.type === "TOMLTable") path = node.resolvedKey;
    if (node.type === "TOMLKeyValue") {
      const keys = node.key.keys;
      path = [...above, ...keys.map((k) => "name" in k ? k.name : k.value)];
    }
    parts.push({ path, node });
    const value = node.type === "TOMLKeyValue" ? node.value : node;
    if ("body" in value) value.body.forEach((pair) => visit(pair, path));
    if ("elements" in value) {
      value.elements.forEach((item, index) => visit(item, [...path, index]));
    }
  }
  // A space in place of a byte order mark keeps every offset true.
  const source = text.replace(/^\uFEFF/, " ");
  const [top] = parseTOML(source, { tomlVersion: "1.1" }).body;
  top.body.forEach((node) => visit(node, []));
  return parts;
}

/** The value at a path, if it is written in one piece: after a key, or in a list. */
function valueNodeAt(
  text: string,
  path: TomlPath,
): AST.TOMLContentNode | undefined {
  const { node } =
    partsOf(text).find((part) =>
      part.path.length === path.length && startsWith(part.path, path)
    ) ?? {};
  if (node?.type === "TOMLTable") return undefined;
  return node?.type === "TOMLKeyValue" ? node.value : node;
}

/** Writes a new key into the nearest table above it, or under a header of its own. */
function insertKey(text: string, path: TomlPath, value: string): string {
  const parts = partsOf(text);
  const parent = parts.filter((part) => startsWith(path, part.path))
    .sort((a, b) => b.path.length - a.path.length)[0] as Part | undefined;
  const rest = path.slice(parent?.path.length);
  const pair = `${dotted(rest)} = ${value}`;
  const inline = parent && valueNodeAt(text, parent.path);
  if (inline?.type === "TOMLInlineTable") return insertItem(text, inline, pair);

  const tables = parts.filter(({ node }) => node.type === "TOMLTable");
  const siblings = parts.filter(({ node }) =>
    node.type === "TOMLKeyValue" &&
    (parent
      ? node.parent === parent.node
      : node.parent.type === "TOMLTopLevelTable")
  );
  const next = path.slice(0, path.length - rest.length + 1);
  if (rest.length > 1 && !siblings.some((one) => startsWith(one.path, next))) {
    const relative = tables.findLast((one) =>
      startsWith(one.path, parent?.path ?? next)
    );
    const at = relative ? endOfTable(text, relative.node) : text.length;
    const header = `[${dotted(path.slice(0, -1))}]`;
    const lines = [header, `${dotted(rest.slice(-1))} = ${value}`];
    return insertLines(text, at, parent ? lines : ["", ...lines]);
  }
  const last = siblings.at(-1) ?? parent;
  if (last) {
    return insertLines(text, endOfLine(text, last.node.range[1]), [pair]);
  }
  // The file's first key goes above the first table, and above that table's comments.
  const above = text.slice(0, tables[0]?.node.range[0]);
  const comments = tables[0] &&
    /^([ \t]*\r?\n)*([ \t]*#.*\r?\n)*[ \t]*$(?![^])/m.exec(above);
  return insertLines(text, comments?.index ?? text.length, [pair]);
}

/** Adds a last item between brackets or braces, on a line of its own if the others have one. */
function insertItem(
  text: string,
  container: AST.TOMLArray | AST.TOMLInlineTable,
  item: string,
): string {
  const last = ("body" in container ? container.body : container.elements).at(
    -1,
  );
  const [open, close] = [container.range[0] + 1, container.range[1] - 1];
  const end = last?.range[1] ?? open;
  if (!text.slice(end, close).includes("\n")) {
    return splice(text, end, end, last ? `, ${item}` : item);
  }
  const indent = /^[ \t]+/.exec(text.slice(startOfLine(text, end)))?.[0] ??
    "  ";
  const at = startOfLine(text, close);
  const comma = last && commaAfter(text, end);
  if (comma !== undefined && comma >= at) {
    return splice(text, end, end, `, ${item}`);
  }
  const edited = insertLines(text, at, [`${indent}${item},`]);
  return last && comma === undefined ? splice(edited, end, end, ",") : edited;
}

/** Removes each part at or below a path, the last first, so that indexes stay as they are. */
function removeParts(text: string, path: TomlPath): string {
  const outermost = (): Part["node"][] => {
    const nodes = partsOf(text).filter((part) => startsWith(part.path, path))
      .map(({ node }) => node);
    return nodes.filter(({ range: [start] }) =>
      !nodes.some(({ range }) => range[0] < start && start < range[1])
    );
  };
  for (let index = outermost().length - 1; index >= 0; index--) {
    text = removeNode(text, outermost()[index]);
  }
  return text;
}

function removeNode(text: string, node: Part["node"]): string {
  const [start, end] = node.range;
  const line = startOfLine(text, start);
  if (node.type === "TOMLTable") {
    const [above, below] = [
      text.slice(0, line),
      text.slice(endOfTable(text, node)),
    ];
    // One blank line is enough between the table's neighbours.
    const isGap = /^(\r?\n|$)/.test(below);
    return (isGap ? above.replace(/(?<=\n)\r?\n$/, "") : above) + below;
  }
  const comma = commaAfter(text, end);
  if (comma !== undefined) text = splice(text, comma, comma + 1, "");
  const [before, after] = [text.slice(line, start), text.slice(end)];
  if (before.trim() === "" && /^[ \t]*(#|\r?\n|$)/.test(after)) {
    return splice(text, line, endOfLine(text, end), "");
  }
  return comma === undefined
    ? text.slice(0, line) + before.replace(/,[ \t]*$/, "") + after
    : text.slice(0, start) + after.replace(/^[ \t]+/, "");
}

/** A table takes in the comment lines right below it, unless they lead up to a header. */
function endOfTable(text: string, table: Part["node"]): number {
  const end = endOfLine(text, table.range[1]);
  const [comments] = /^([ \t]*#[^\n]*\n?)*/.exec(text.slice(end))!;
  const leadsToHeader = /^[ \t]*\[/.test(text.slice(end + comments.length));
  return leadsToHeader ? end : end + comments.length;
}

/** Where the comma is that follows an item, past any space and comments. */
function commaAfter(text: string, end: number): number | undefined {
  const [gap] = /^(\s|#[^\n]*)*/.exec(text.slice(end))!;
  return text[end + gap.length] === "," ? end + gap.length : undefined;
}

/** A byte order mark is no part of the first line. */
function startOfLine(text: string, at: number): number {
  return text.slice(0, at).lastIndexOf("\n") + 1 ||
    Number(text[0] === "\uFEFF");
}

function endOfLine(text: string, at: number): number {
  return text.indexOf("\n", at) + 1 || text.length;
}

function insertLines(
  text: string,
  at: number,
  lines: readonly string[],
): string {
  const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
  const start = startOfLine(text, at);
  const block = (at > start ? lineEnd : "") + lines.join(lineEnd) + lineEnd;
  return splice(text, Math.max(at, start), Math.max(at, start), block);
}

function splice(text: string, from: number, to: number, put: string): string {
  return text.slice(0, from) + put + text.slice(to);
}

function startsWith(path: TomlPath, start: TomlPath): boolean {
  return start.every((key, index) => key === path[index]);
}

function dotted(path: TomlPath): string {
  return path.filter(isString).map(tomlKey).join(".");
}
