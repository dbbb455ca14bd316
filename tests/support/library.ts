import { loadLibrary } from "../../lib/skills/load/load_library.ts";
import type { Library, LoadOptions } from "../../lib/skills/skill.ts";
import { type Files, folder } from "./folders.ts";

/** Each diagnostic as `severity file cause. fix`, with paths from `root`. */
export const notesOf = ({ diagnostics }: Library, root: string) =>
  diagnostics.map(({ severity, file, line, cause, fix }) =>
    `${severity} ${file}${line ? `:${line}` : ""} ${cause}. ${fix}`.replaceAll(
      "\\",
      "/",
    ).replaceAll(`${root.replaceAll("\\", "/")}/`, "")
  );

/** Real files, loaded with no server. Declare it with `using`. */
export async function loading(
  files: Files | Files[],
  options: (at: (...names: string[]) => string) => Partial<LoadOptions> =
    () => ({}),
) {
  const dir = folder(...[files].flat());
  const library = await loadLibrary({
    folders: [dir.path],
    ...options(dir.at),
  });
  return {
    ...dir,
    library,
    names: library.skills.map(({ name }) => name),
    notes: notesOf(library, dir.path),
    skill: (name: string) => library.findSkill(name)!,
  };
}
