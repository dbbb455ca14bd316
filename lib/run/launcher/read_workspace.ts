import { isAbsolute, join, relative, resolve } from "node:path";
import { LIMITS } from "../../util/limits.ts";
import { createPace } from "../../util/pace.ts";
import { foldFolder, type Listed } from "../../util/paging.ts";
import { childPath, infoOf, isWithin } from "../../util/paths.ts";
import { compareText } from "../../util/text.ts";
import type { Operations, Reading, Workspace } from "../script/messages.ts";
import {
  explaining,
  inFolder,
  isClosed,
  makeFolder,
  partsOf,
  readPlainFile,
  stateOf,
} from "./workspace_files.ts";

/** @param tmp The folder that paths under `/tmp` lead to, unless they are the workspace's. */
export async function readWorkspace(
  { workspace, path, offset, limit }: Parameters<Operations["read"]>[0],
  tmp: string,
): Promise<Reading> {
  const full = resolve(workspace.folder, path);
  const isTmp = isAbsolute(path) && isWithin("/tmp", full) &&
    !isWithin(workspace.folder, full);
  const place = isTmp ? { folder: tmp, closed: [], readOnly: [] } : workspace;
  const { folder } = place;
  const prefix = isTmp ? "/tmp/" : "";
  const reading = <T>(act: () => T): T => explaining(path, "read", act);

  makeFolder(folder);
  const parts = reading(() =>
    partsOf(place, isTmp ? relative("/tmp", full) : path)
  );
  if (!infoOf(join(folder, ...parts))?.isDirectory) {
    const { content, ...state } = reading(() =>
      readPlainFile(folder, parts, LIMITS.fileBytes)
    );
    const base64 = content?.toString("base64");
    return { path: prefix + parts.join("/"), ...state, base64 };
  }
  const lines = await list(place, parts, reading);
  const pace = createPace();
  const page: Listed[] = [];
  for (const { path, files } of lines.slice(offset, offset + limit)) {
    await pace();
    const state = files ? undefined : stateOf(folder, path.split("/"));
    page.push({ path: prefix + path, files, bytes: state?.bytes });
  }
  return { lines: page, total: lines.length };
}

async function list(
  place: Workspace,
  parts: readonly string[],
  reading: <T>(act: () => T) => T,
  pace = createPace(),
): Promise<Listed[]> {
  const above = join(place.folder, ...parts);
  const prefix = [...parts, ""].join("/");
  const entries = reading(() =>
    inFolder(place.folder, parts, false, () => [...Deno.readDirSync(".")])
  ).sort((a, b) => compareText(a.name, b.name));
  const lines: Listed[] = [];
  for (const { name, isFile, isDirectory } of entries) {
    await pace();
    if (isClosed(place, childPath(above, name))) continue;
    if (isFile) lines.push({ path: prefix + name });
    else if (isDirectory && name !== ".git" && parts.length < LIMITS.nesting) {
      const inside = await list(place, [...parts, name], reading, pace)
        .catch(() => []);
      lines.push(...foldFolder(`${prefix}${name}/`, inside));
    }
  }
  return lines;
}
