import { basename, join } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { reportTo } from "../diagnostic.ts";
import { readText } from "../format/read_text.ts";
import type { ParsedSkill } from "../skill.ts";
import {
  authoredItems,
  type DigestedFile,
  digestFiles,
} from "./digest_files.ts";

const CODE = /\.([cm]?[jt]s|[jt]sx|wasm|py|sh)$/i;
/** The last part of a quoted path that is imported or required. */
const IMPORTED =
  /\b(?:from|import|require)[\s(]{0,9}["'`](?:[^"'`\n]{0,500}\/)?([^"'`\n/]{1,255})["'`]/g;

/**
 * Text that changes when a skill's process must be restarted: with its
 * manifest or its code, but not with its instructions or a file that it writes.
 */
export async function revisionOf(
  { location, entry }: ParsedSkill,
): Promise<string> {
  const { manifest, folder } = location;
  if (manifest === undefined) return "";
  function* files(path: string): Generator<DigestedFile> {
    yield { path, name: "", kind: "file" };
    if (entry === undefined) return;
    const items = [...authoredItems(location)].filter(({ kind }) =>
      kind !== "folder"
    );
    const imported = new Set<string>();
    for (const item of items.filter(({ name }) => CODE.test(name))) {
      yield item;
      const text = readText(
        item.path,
        LIMITS.skillFileBytes,
        reportTo([], item.path),
      );
      for (const [, name] of text?.matchAll(IMPORTED) ?? []) imported.add(name);
    }
    yield* items.filter(({ path }) =>
      imported.has(basename(path)) || path === join(folder, entry)
    );
  }
  return await digestFiles(files(manifest));
}
