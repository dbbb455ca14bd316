/** Loads a library again and again, and remembers what one load must know of the last. */

import { basename } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { pace } from "../../util/pace.ts";
import { stampOf } from "../../util/paths.ts";
import { reportTo } from "../diagnostic.ts";
import { checksumOrUnique } from "../files/contents.ts";
import { authoredItems, hasServedRole, type Item } from "../files/inventory.ts";
import { readText } from "../format/text.ts";
import type { Permissions } from "../permissions/declaration.ts";
import {
  type Library,
  type LoadOptions,
  mainFile,
  type ParsedSkill,
  type SkillLocation,
  skillPath,
} from "../skill.ts";
import { buildLibrary } from "./load_library.ts";
import type { FirstClaims } from "./match_tables.ts";
import { type ParseResult, parseSkill } from "./parse.ts";
import { scan } from "./scan.ts";
import type { Watched } from "./watch.ts";

export interface Reloader {
  /** Loads everything again. Wait for one load to end before starting the next. */
  load(options: LoadOptions): Promise<Library>;
  /** The folders that the last load found. */
  watched(): Watched;
}

export function createReloader(): Reloader {
  let watched: Watched;
  const firstClaims: FirstClaims = new Map();
  /** By the skill's path. */
  let revisions = new Map<string, { location: SkillLocation; id: string }>();
  /** The most that each real folder has declared, even if its skill is broken now. */
  const declarations = new Map<string, Permissions>();

  async function load(options: LoadOptions): Promise<Library> {
    const found = await scan(options);
    const nextRevisions: typeof revisions = new Map();

    async function parse(fresh: SkillLocation): Promise<ParseResult> {
      const { skill, diagnostics } = parseSkill(fresh);
      if (!skill) return { location: fresh, diagnostics };
      const withdrawn = findWithdrawn(skill);
      if (withdrawn) {
        reportTo(diagnostics, mainFile(fresh)).warn(
          "A permission went missing from the manifest. The file may be half written, so the skill still needs the grant, though its code no longer gets it",
          "To drop it, set it to false or [], or restart the server.",
        );
      }
      const files: Item[] = [];
      for (const item of authoredItems(fresh, found.isInWorkspace)) {
        await pace();
        if (item.kind !== "folder") files.push(item);
      }
      // A new location object is what restarts a code skill's processes.
      const known = revisions.get(skillPath(fresh));
      const code = skill.entry &&
        await checksumOrUnique(
          await codeOf(skill, files),
          known?.location ?? fresh,
        );
      const id = JSON.stringify([fresh, code]);
      const location = known?.id === id ? known.location : fresh;
      nextRevisions.set(skillPath(fresh), { location, id });

      const fileNames = files.filter(hasServedRole)
        .map(({ name }) => name).join("\0");
      return {
        location,
        skill: { withdrawn, fileNames, ...skill, location },
        diagnostics,
      };
    }

    const library = await buildLibrary(found, options, parse, firstClaims);
    for (const folder of declarations.keys()) {
      await pace();
      if (stampOf(folder) === undefined) declarations.delete(folder);
    }
    revisions = nextRevisions;
    watched = { trees: found.trees, isInWorkspace: found.isInWorkspace };
    return library;
  }

  function findWithdrawn(skill: ParsedSkill): Permissions | undefined {
    const { realFolder, isSingleFile } = skill.location;
    if (isSingleFile) return undefined;
    const before = declarations.get(realFolder);
    const withdrawn = before && restoreMissing(before, skill);
    const widest = withdrawn ?? skill.permissions;
    if (widest) declarations.set(realFolder, widest);
    else declarations.delete(realFolder);
    return withdrawn;
  }

  return { load, watched: () => watched };
}

const CODE = /\.([cm]?[jt]s|[jt]sx|wasm|py|sh)$/i;
/** The last part of a quoted path that is imported or required. */
const IMPORTED =
  /\b(?:from|import|require)[\s(]{0,9}["'`](?:[^"'`\n]{0,500}\/)?([^"'`\n/]{1,255})["'`]/g;

/** A code skill's manifest, its code and what that imports: not its instructions or data. */
async function codeOf(
  { location, entry = "" }: ParsedSkill,
  files: readonly Item[],
): Promise<Item[]> {
  const names = new Set(
    [entry, location.manifest ?? ""].map((path) => basename(path)),
  );
  for (const { name, path } of files) {
    if (!CODE.test(name)) continue;
    await pace();
    const text = readText(path, LIMITS.skillFileBytes) ?? "";
    for (const [, imported] of text.matchAll(IMPORTED)) names.add(imported);
  }
  return files.filter(({ name }) =>
    CODE.test(name) || names.has(basename(name))
  );
}

/** A manifest that mentions the first of a pair has spoken about both. */
const PARENT_KEYS = new Map([
  ["networkHosts", "network"],
  ["subprocessCommands", "subprocess"],
]);

/**
 * A manifest that is half written often still parses, and declares less. If it
 * does not mention a permission that the skill had before, this gives the
 * declaration with that permission put back.
 */
function restoreMissing(
  before: Permissions,
  { permissions = {}, mentionedPermissions = [] }: ParsedSkill,
): Permissions | undefined {
  const isMentioned = (key: string): boolean =>
    mentionedPermissions.includes(PARENT_KEYS.get(key) ?? key);
  const modesNow = permissions.filesystem ?? [];
  const modes = (["read", "write"] as const).filter((mode) => {
    if (modesNow.includes(mode)) return true;
    const wasDropped = isMentioned(mode) || isMentioned("read-write");
    return before.filesystem?.includes(mode) && !wasDropped;
  });
  const missing = Object.entries(before).filter(([key, value]) => {
    if (key === "filesystem" || key === "secrets") return false;
    if (key === "filesystemPaths" && modes.length === 0) return false;
    const wasOn = Array.isArray(value) ? value.length > 0 : value === true;
    return wasOn && !isMentioned(key);
  });
  if (missing.length === 0 && modes.length === modesNow.length) {
    return undefined;
  }
  return {
    ...permissions,
    ...Object.fromEntries(missing),
    ...modes.length > 0 && { filesystem: modes },
  };
}
