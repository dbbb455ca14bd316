import { posix, relative, sep } from "node:path";
import type { InventoryContext } from "../skills/files/inventory.ts";
import { sharedCodeOf } from "../skills/files/plugin.ts";
import type { SkillLocation } from "../skills/skill.ts";
import type { AuditedFile } from "./skill_files.ts";

/** A plugin's code. A skill answers only for the part that it names. */
export interface SharedScripts {
  /** The files that this text names or imports. Each is given once. */
  namedIn(text: string): AuditedFile[];
  /** The plugin's folder, from the skill's, if it holds code that was not named. */
  rest(): string | undefined;
}

const IMPORT_LINE = /^.{0,200}\b(import|from|require)\b.{0,500}/gm;

/** @param own A name that one of these has is taken to mean that file. */
export function sharedScripts(
  location: SkillLocation,
  around: InventoryContext,
  own: readonly AuditedFile[],
): SharedScripts {
  const code = sharedCodeOf(location, around);
  const up = code &&
    relative(location.realFolder, code.plugin.real).replaceAll(sep, "/");
  const unnamed = new Set(
    [...code?.items ?? []].filter(({ kind }) => kind === "file"),
  );
  const taken = new Set(own.map(({ name }) => posix.basename(name)));
  taken.delete("__init__.py");
  return {
    namedIn(text) {
      if (unnamed.size === 0) return [];
      const imported = new Set(
        text.match(IMPORT_LINE)?.join().match(/[\w-]+/g),
      );
      const words = new Set(text.match(/[\w.-]*\w/g));
      const named = [...unnamed].filter(({ name, role }) => {
        const { dir, base, name: stem, ext } = posix.parse(name);
        return role === "file" && !taken.has(base) &&
          ((ext ? words.has(base) : text.includes(name)) ||
            imported.has(stem === "__init__" ? posix.basename(dir) : stem));
      });
      for (const item of named) unnamed.delete(item);
      return named.map(({ name, path }) => ({ name: `${up}/${name}`, path }));
    },
    rest: () => unnamed.size > 0 ? up : undefined,
  };
}
