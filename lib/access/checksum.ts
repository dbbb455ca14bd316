import { createHash } from "node:crypto";
import { basename, dirname, relative } from "node:path";
import { isLitter } from "../skills/file_names.ts";
import type { SkillFile } from "../skills/files/files.ts";
import type { SkillLocation } from "../skills/skill.ts";
import { memoize } from "../util/memoize.ts";
import { childPath, isWithin } from "../util/paths.ts";
import { compareText } from "../util/text.ts";

/** A second change this soon after the first may leave the file's times as they were. */
const SETTLE_MS = 2000;

interface Digest {
  readonly stamp: string;
  readonly hex: string;
}

const digestsOf = memoize((_: SkillLocation) => new Map<string, Digest>());
const chunk = new Uint8Array(256 * 1024);

/**
 * The SHA-256 of a skill's files as they are now, in the form `sha256:...`.
 * docs/lock.md gives the format. Only a file whose times changed is read again.
 *
 * @param shared Files outside its folder that are served in its name.
 * @param ignored Real paths that are no part of the skill, such as the lock itself.
 * @throws if a file or folder cannot be read.
 */
export function checksumOf(
  location: SkillLocation,
  shared: readonly SkillFile[],
  ignored: readonly string[],
): string {
  const { folder, realFolder, document, realDocument, loose } = location;
  const digests = digestsOf(location);
  const lines: string[] = [];
  const followed = new Set<string>();

  function addFile(name: string, path: string): void {
    const { ino, size, mtime, ctime } = Deno.statSync(path);
    const changedAt = Math.max(Number(mtime), Number(ctime));
    const stamp = `${ino} ${size} ${Number(mtime)} ${Number(ctime)}`;
    const known = digests.get(path);
    const hex = known?.stamp === stamp ? known.hex : hashFile(path);
    if (Date.now() - changedAt > SETTLE_MS) digests.set(path, { stamp, hex });
    lines.push(JSON.stringify([name, hex]));
  }

  /** A link counts as its target where the server serves that in the skill's name. */
  function addLink(name: string, path: string): void {
    const real = realPathOf(path);
    const isServed = real !== undefined && !isWithin(realFolder, real) &&
      (real === location.realManifest ||
        (realDocument !== undefined && isWithin(dirname(realDocument), real)));
    const target = isServed ? Deno.statSync(path) : undefined;
    if (target?.isFile) addFile(name, path);
    else if (real && target?.isDirectory && !followed.has(real)) {
      followed.add(real);
      addFolder(`${name}/`, path, real);
    } else lines.push(JSON.stringify([name, "link", Deno.readLinkSync(path)]));
  }

  function addFolder(prefix: string, path: string, real: string): void {
    for (const entry of Deno.readDirSync(path)) {
      const child = childPath(path, entry.name);
      const realChild = childPath(real, entry.name);
      const name = prefix + entry.name.normalize();
      // Scripts cannot read the folders that are litter.
      if (isLitter(entry.name) || ignored.includes(realChild)) continue;
      if (entry.isSymlink) addLink(name, child);
      else if (entry.isDirectory) addFolder(`${name}/`, child, realChild);
      else if (entry.isFile) addFile(name, child);
    }
  }

  if (loose && document) addFile(basename(document).normalize(), document);
  else addFolder("", folder, realFolder);
  for (const { file } of shared) {
    // Named from the real folder, so that the place of a link to it does not count.
    const path = relative(realFolder, Deno.realPathSync(file));
    addFile(path.replaceAll("\\", "/").normalize(), file);
  }
  const listing = [...new Set(lines)].sort(compareText).join("\n");
  return `sha256:${createHash("sha256").update(listing).digest("hex")}`;
}

function realPathOf(path: string): string | undefined {
  try {
    return Deno.realPathSync(path);
  } catch {
    return undefined;
  }
}

function hashFile(path: string): string {
  const hash = createHash("sha256");
  using file = Deno.openSync(path);
  for (let length; (length = file.readSync(chunk)) !== null;) {
    hash.update(chunk.subarray(0, length));
  }
  return hash.digest("hex");
}
