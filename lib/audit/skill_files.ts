import { diskReason } from "../skills/diagnostic.ts";
import {
  inventory,
  type InventoryContext,
  isAmongTests,
  type Item,
  targetOf,
} from "../skills/files/inventory.ts";
import type { SkillLocation } from "../skills/skill.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { isWithin } from "../util/paths.ts";
import { compareText, count } from "../util/text.ts";

/** One of a skill's own files. */
export interface AuditedFile {
  /** The path from the skill's folder, with `/` on every system. */
  readonly name: string;
  readonly path: string;
  /** Tests are full of made-up hosts and keys, so they can have findings but no needs. */
  readonly isFixture?: boolean;
}

/** Hears of a file or folder that was left unread, and why. */
export type OnUnread = (name: string, reason: string) => void;

export interface SkillFilesOptions extends InventoryContext {
  readonly onUnread?: OnUnread;
  /** Hears of each folder of installed packages, and of each link that leaves the skill. */
  readonly onOther?: (item: Item) => void;
}

/** The files of a skill's inventory that are its own work, those of a folder before its folders. */
export function skillFiles(
  location: SkillLocation,
  { onUnread = () => {}, onOther, ...around }: SkillFilesOptions = {},
): AuditedFile[] {
  function wanted(item: Item): boolean {
    const { name, kind, role, owners } = item;
    if (owners.length > 0 || role === "closed" || role === "left out") {
      return false;
    }
    if (role === "dependency") return (onOther?.(item), false);
    if (kind !== "folder" || name.split("/").length <= LIMITS.folderDepth) {
      return true;
    }
    onUnread(name, `it passes the limit of ${LIMITS.folderDepth} levels`);
    return false;
  }
  const files: (AuditedFile & { order: string })[] = [];
  let seen = 0;
  for (const item of inventory(location, around, { wanted })) {
    const { name, path, kind, problem } = item;
    if (++seen > LIMITS.auditFiles) {
      onUnread(
        ".",
        `it passes the limit of ${count(LIMITS.auditFiles, "file")}`,
      );
      break;
    }
    if (problem) onUnread(name, problem);
    const target = kind === "link" ? targetOf(path) : item;
    if (kind === "link" && !isWithin(location.realFolder, target?.real ?? "")) {
      onOther?.(item);
    } else if (target?.kind === "file") {
      const order = name.replace(/[^/]*$/, "\0$&");
      files.push({ name, path, isFixture: isAmongTests(item), order });
    }
  }
  return files.sort((a, b) => compareText(a.order, b.order));
}

const decoder = new TextDecoder();

/**
 * A file's text, with `\n` line ends. Bytes that are not UTF-8 are replaced,
 * because an interpreter would still run the rest.
 */
export function readSource(
  { name, path }: AuditedFile,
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
