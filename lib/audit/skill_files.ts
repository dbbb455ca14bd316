import { basename } from "node:path";
import { diskReason } from "../skills/diagnostic.ts";
import type { SkillLocation } from "../skills/skill.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { childPath, isWithin } from "../util/paths.ts";
import { compareText, count } from "../util/text.ts";

/** One of a skill's own files. */
export interface SkillFile {
  /** The path from the skill's folder, with `/` on every system. */
  readonly name: string;
  readonly path: string;
}

/** Hears of a file or folder that was left unread, and why. */
export type OnUnread = (name: string, reason: string) => void;

/** These hold other people's code or a tool's records, not the skill's own work. */
const SKIPPED = new Set([
  ".git",
  ".venv",
  "__pycache__",
  "node_modules",
  "site-packages",
]);

/** A skill's files, in the same order everywhere. No link leads out of its folder. */
export function skillFiles(
  { realFolder, document, loose }: SkillLocation,
  onUnread: OnUnread = () => {},
  isOtherSkill: (folder: string) => boolean = () => false,
): SkillFile[] {
  if (loose) {
    return document ? [{ name: basename(document), path: document }] : [];
  }
  const files: SkillFile[] = [];
  let seen = 0;
  const walk = (folder: string, prefix: string, depth: number): void => {
    let entries: Deno.DirEntry[];
    try {
      entries = [...Deno.readDirSync(folder)];
    } catch (error) {
      return onUnread(prefix || ".", diskReason(error));
    }
    if (depth > 0 && entries.some(({ name }) => name === "pyvenv.cfg")) return;
    entries.sort((a, b) =>
      Number(a.isDirectory) - Number(b.isDirectory) ||
      compareText(a.name, b.name)
    );
    for (const entry of entries) {
      if (SKIPPED.has(entry.name) && !entry.isFile) continue;
      if (++seen > LIMITS.auditFiles) return;
      const name = prefix + entry.name;
      const path = childPath(folder, entry.name);
      if (entry.isFile || entry.isSymlink && isFileWithin(realFolder, path)) {
        files.push({ name, path });
      } else if (entry.isDirectory && depth < LIMITS.folderDepth) {
        if (!isOtherSkill(path)) walk(path, `${name}/`, depth + 1);
      } else if (entry.isDirectory) {
        onUnread(name, `it passes the limit of ${LIMITS.folderDepth} levels`);
      }
    }
  };
  walk(realFolder, "", 0);
  if (seen > LIMITS.auditFiles) {
    onUnread(".", `it passes the limit of ${count(LIMITS.auditFiles, "file")}`);
  }
  return files;
}

function isFileWithin(folder: string, link: string): boolean {
  try {
    return isWithin(folder, Deno.realPathSync(link)) &&
      Deno.statSync(link).isFile;
  } catch {
    return false;
  }
}

const decoder = new TextDecoder();

/**
 * A file's text, with `\n` line ends. Bytes that are not UTF-8 are replaced,
 * because an interpreter would still run the rest.
 */
export function readSource(
  { name, path }: SkillFile,
  onUnread: OnUnread = () => {},
): string | undefined {
  try {
    if (Deno.statSync(path).size <= LIMITS.skillFileBytes) {
      return decoder.decode(Deno.readFileSync(path)).replace(/\r\n?/g, "\n");
    }
    onUnread(
      name,
      `it passes the limit of ${formatBytes(LIMITS.skillFileBytes)}`,
    );
  } catch (error) {
    onUnread(name, diskReason(error));
  }
}
