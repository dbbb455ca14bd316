/** Writes grants into a skill's table in the text of the operator's file, and takes them out. */

import { dirname, isAbsolute, relative, sep } from "node:path";
import { secondName } from "../../skills/names.ts";
import { isPrivateHost } from "../../skills/permissions/addresses.ts";
import { parseRecipient } from "../../skills/permissions/grant_table.ts";
import { type Skill, skillPath, type SkillTable } from "../../skills/skill.ts";
import { asObject, isString, isStrings } from "../../util/json.ts";
import { absolutePath, isWithin, resolveLinks } from "../../util/paths.ts";
import { packageName } from "../../util/requirement.ts";
import { kebabCase } from "../../util/text.ts";
import type { Grant, GrantKind } from "../grants.ts";
import {
  addToList,
  removeKey,
  setKey,
  takeFromList,
  type TomlPath,
  valueAt,
} from "./edit_file.ts";
import { pathFromFile } from "./operator_file.ts";

/** The operator's file that is being edited. */
interface EditedFile {
  readonly config: string;
  readonly tables: readonly SkillTable[];
}

/** For each kind of grant in `permissions`: the list that holds it, and the switch that means all of it. */
const PERMISSIONS: Partial<Record<GrantKind, { list: string; all?: string }>> =
  {
    host: { list: "network-hosts", all: "network" },
    run: { list: "subprocess-commands", all: "subprocess" },
    sys: { list: "system", all: "system" },
    env: { list: "env-read" },
    read: { list: "read-paths" },
    write: { list: "write-paths" },
  };

/** The name of a skill's table, with the keys that tie a new one to that very skill. */
export function tableHeadOf(
  skill: Skill,
  { config, tables }: EditedFile,
): { name: string; source?: string; path?: string } {
  if (skill.table) return { name: skill.table.name };
  const { aliases, location, location: { source, key } } = skill;
  // A table of that name may be left from a source that has gone.
  const isTaken = tables.some(({ name }) => name === skill.name);
  // Without a path, the table follows a skill that moves within its repository.
  const path = source
    ? aliases && `.${key}`
    : portablePath(skillPath(location), config);
  return { name: isTaken ? secondName(skill) : skill.name, source, path };
}

/** From the operator's file if the path lies near that, and else from the home folder. */
export function portablePath(path: string, config: string): string {
  const [home, near] = [absolutePath("~"), dirname(dirname(config))];
  const slashed = (from: string): string =>
    relative(from, path).replaceAll(sep, "/");
  return !isWithin(near, path) && isWithin(home, path)
    ? `~/${slashed(home)}`
    : slashed(dirname(config)) || ".";
}

/** Paths in the grants are absolute. */
export function withGrants(
  text: string,
  file: EditedFile,
  skill: Skill,
  grants: readonly Grant[],
): string {
  const { name, ...keys } = tableHeadOf(skill, file);
  const table = ["skills", name];
  for (const [key, value] of Object.entries(keys)) {
    if (value !== undefined) text = setKey(text, [...table, key], value);
  }
  return grants.reduce((text, grant) => withGrant(text, table, grant), text);
}

function withGrant(
  text: string,
  table: TomlPath,
  { kind, value = "" }: Grant,
): string {
  switch (kind) {
    case "agent-code":
      return setKey(text, [...table, kind], true);
    case "project":
      return setKey(text, [...table, kind], value);
    case "private-host":
      return addItem(text, [...table, "private-hosts"], value);
    case "package": {
      const others = takeItems(
        text,
        [...table, "packages"],
        (item) => item !== value && packageName(item) === packageName(value),
      );
      return addItem(others, [...table, "packages"], value);
    }
    case "secret": {
      const [name, recipient] = splitSecret(value);
      const unread = takeItems(
        text,
        permissionPath(text, table, "env-read"),
        (item) => item === name,
      );
      return addItem(unread, [...table, "secrets", name], recipient);
    }
    case "env": {
      const [, name, fixed] = /^(\w+)=(.*)$/s.exec(value) ?? [];
      if (name) return setKey(text, [...table, "env", name], fixed);
    }
  }
  const { list, all } = PERMISSIONS[kind]!;
  const listPath = permissionPath(text, table, list);
  if (all) {
    const allPath = permissionPath(text, table, all);
    const hasAll = valueAt(text, allPath) === true &&
      (list === all || valueAt(text, listPath) === undefined);
    // All of the network is only the public one.
    const keepPrivate = (text: string, host: string): string =>
      kind === "host" && isPrivateHost(host)
        ? addItem(text, [...table, "private-hosts"], host)
        : text;
    if (hasAll) return keepPrivate(text, value);
    if (value === "*") {
      const listed = [valueAt(text, listPath)].flat().filter(isString);
      return listed.reduce(
        keepPrivate,
        setKey(removeKey(text, listPath), allPath, true),
      );
    }
    if (valueAt(text, allPath) === false) text = removeKey(text, allPath);
  }
  const isInHome = isAbsolute(value) &&
    isWithin(absolutePath("~"), dirname(value));
  const item = isInHome ? `~/${relative(absolutePath("~"), value)}` : value;
  return addItem(text, listPath, item);
}

/** Taking a host also takes its secrets, and taking a path to read also takes it to write. */
export function withoutGrant(
  text: string,
  { name, file }: SkillTable,
  { kind, value = "" }: Grant,
): string {
  const table = ["skills", name];
  const isValue = (item: string): boolean =>
    kind.endsWith("host")
      ? item.toLowerCase() === value.toLowerCase()
      : item === value;
  const isPath = (item: string): boolean =>
    resolveLinks(pathFromFile(file, item)) === resolveLinks(value);

  /** A switch that has lost its list would mean all of its kind, so it goes too. */
  function takePermission(
    { list, all }: { list: string; all?: string },
    matches: (item: string) => boolean,
  ): void {
    const path = permissionPath(text, table, list);
    const hadList = valueAt(text, path) !== undefined;
    text = takeItems(text, path, matches);
    const isGone = hadList && valueAt(text, path) === undefined;
    if (all && (isGone || value === "*" && !isStrings(valueAt(text, path)))) {
      text = removeKey(text, permissionPath(text, table, all));
    }
  }
  function takeRecipients(secret: string, host: string): void {
    text = takeItems(
      text,
      [...table, "secrets", secret],
      (item) => [item, parseRecipient(item)?.host, ""].includes(host),
    );
  }

  switch (kind) {
    case "agent-code":
    case "project":
      return removeKey(text, [...table, kind]);
    case "private-host":
      return takeItems(text, [...table, "private-hosts"], isValue);
    case "package":
      return withoutPackage(text, table, value);
    case "secret":
      takeRecipients(...splitSecret(value));
      return text;
    case "host":
      for (const secret in asObject(valueAt(text, [...table, "secrets"]))) {
        takeRecipients(secret, value);
      }
      text = takeItems(text, [...table, "private-hosts"], isValue);
      takePermission(PERMISSIONS.host!, isValue);
      return text;
    case "read":
    case "write":
      takePermission(PERMISSIONS[kind]!, isPath);
      takePermission(PERMISSIONS.write!, isPath);
      takePermission({ list: "filesystem-paths", all: "filesystem" }, isPath);
      return text;
    case "env":
      text = removeKey(text, [...table, "env", value.split("=")[0]]);
      takePermission({ list: "env-write" }, isValue);
  }
  takePermission(PERMISSIONS[kind]!, isValue);
  return text;
}

/** Takes a package, whatever its versions, from a table or from the top of the file. */
export function withoutPackage(
  text: string,
  table: TomlPath,
  requirement: string,
): string {
  return takeItems(
    text,
    [...table, "packages"],
    (item) => packageName(item) === packageName(requirement),
  );
}

/** Reads `NAME:HOST`. The host is empty if there is none. */
export function splitSecret(value: string): [name: string, host: string] {
  const [name, ...rest] = value.split(":");
  return [name, rest.join(":")];
}

/** A key of `permissions`, which the file may spell in camelCase. */
function permissionPath(text: string, table: TomlPath, key: string): TomlPath {
  const path = [...table, "permissions"];
  const written = Object.keys(asObject(valueAt(text, path)));
  return [...path, written.find((one) => kebabCase(one) === key) ?? key];
}

/** A list of one may be written as that text alone, and an empty one as `false`. */
function asBracketedList(text: string, path: TomlPath): string {
  const written = valueAt(text, path);
  if (written === false) return removeKey(text, path);
  return isString(written) ? setKey(text, path, [written]) : text;
}

function addItem(text: string, path: TomlPath, item: string): string {
  return addToList(asBracketedList(text, path), path, item);
}

/** A list that loses its last item is removed. */
function takeItems(
  text: string,
  path: TomlPath,
  matches: (item: string) => boolean,
): string {
  const items = [valueAt(text, path)].flat().filter(isString);
  const taken = items.filter(matches);
  if (taken.length === 0) return text;
  if (taken.length === items.length) return removeKey(text, path);
  return taken.reduce((text, item) => takeFromList(text, path, item), text);
}
