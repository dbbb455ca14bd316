import { LIMITS } from "../../util/limits.ts";
import { pace } from "../../util/pace.ts";
import { inventory, type Item } from "../files/inventory.ts";
import type { SkillLocation } from "../skill.ts";

export type DigestedFile = Pick<Item, "name" | "path" | "kind" | "problem">;

/** A skill's inventory, without what was installed or is left out. */
export function authoredItems(location: SkillLocation): Iterable<Item> {
  return inventory(location, {}, {
    wanted: ({ role }) => role !== "dependency" && role !== "left out",
  });
}

/**
 * Text that is equal for two sets of files with the same paths and content.
 * What cannot be read makes it equal to no other.
 */
export async function digestFiles(
  items: Iterable<DigestedFile>,
): Promise<string> {
  const { createHash } = await import("node:crypto");
  const hash = createHash("sha256");
  try {
    for (const { name, path, kind, problem } of items) {
      await pace();
      if (problem) throw new Error(problem);
      if (kind === "folder") continue;
      const { size, isFile, mtime } = Deno.statSync(path);
      hash.update(
        JSON.stringify([
          name,
          isFile && size,
          kind === "link" && Deno.readLinkSync(path),
        ]),
      );
      if (!isFile) continue;
      // A very large file is not read. Its path and time stand in, so it never
      // counts as a copy.
      hash.update(
        size <= LIMITS.fileBytes
          ? Deno.readFileSync(path)
          : `${path} ${mtime?.getTime()}`,
      );
    }
  } catch {
    return crypto.randomUUID();
  }
  return hash.digest("hex");
}
