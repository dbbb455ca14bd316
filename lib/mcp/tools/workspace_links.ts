/** How a client fetches a file that a script wrote: by its URI or, over HTTP, by its URL. */

import type { CallContext } from "../../run/context.ts";
import { mimeTypeOf } from "../../skills/files/file_content.ts";
import { decodePath, encodePath } from "../../util/paths.ts";
import type { WorkspaceFile } from "../../workspace/workspace.ts";
import type { FileFacts } from "./file_reply.ts";

/** @param skill Whose own `/tmp` a path there is in. */
export function workspaceFacts(
  { path, bytes }: WorkspaceFile,
  skill?: string,
): FileFacts {
  const query = skill && isInTmp(path) ? `?skill=${skill}` : "";
  const uri = `workspace:${encodePath(path)}${query}`;
  const mimeType = mimeTypeOf(path) ?? "application/octet-stream";
  return { path, bytes, mimeType, uri };
}

export function parseWorkspaceUri(
  uri: string,
): { path: string; skill?: string } | undefined {
  const [, encoded, skill] =
    /^workspace:([^?]+)(?:\?skill=([\w-]+))?$/.exec(uri) ?? [];
  const path = encoded && decodePath(encoded);
  if (path === undefined) return undefined;
  return skill ? { path, skill } : { path };
}

export function urlOf(
  { path, version }: WorkspaceFile,
  { fileUrls }: CallContext,
): string | undefined {
  return isInTmp(path) ? undefined : fileUrls?.urlOf(path, version);
}

/** The launcher names the workspace's files by relative paths. */
export const isInTmp = (path: string): boolean => path.startsWith("/");
