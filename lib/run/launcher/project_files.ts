/** Node and Deno look for a project in every folder above a script, and runs may write there. */

import { dirname, join } from "node:path";
import { infoOf, isWithin, lineage } from "../../util/paths.ts";
import type { RunRequest } from "../script/messages.ts";

const NAMES = ["package.json", "node_modules"];

/** The paths to close. */
export function projectFiles(
  { skills, workspace, write }: RunRequest,
): string[] {
  const writable = [workspace.folder, ...write];
  return skills.flatMap(({ folder }) => [...lineage(dirname(folder))])
    .filter((above) => writable.some((path) => isWithin(path, above)))
    .flatMap((above) => NAMES.map((name) => join(above, name)));
}

/** These cannot be closed: another run could swap a mount point in `/tmp` for a link. */
export function refuseProjectInTmp({ program }: RunRequest, tmp: string): void {
  if (!("file" in program && isWithin("/tmp", program.file))) return;
  const name = NAMES.find((name) => infoOf(join(tmp, name)));
  if (!name) return;
  throw new Error(
    `a run left /tmp/${name}, which would choose the code that a skill under /tmp loads. Remove it`,
  );
}
