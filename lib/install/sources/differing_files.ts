import { relative } from "node:path";
import { git } from "./git.ts";

export interface ChangedFile {
  readonly change: "added" | "removed" | "changed";
  /** From the top of the repository. */
  readonly path: string;
}

/** The files in which two checkouts differ. */
export async function differingFiles(
  before: string,
  after: string,
): Promise<ChangedFile[]> {
  const flags = ["--no-index", "--no-renames", "--name-status", "-z"];
  const listing = await git(["diff", ...flags, "--", before, after], 1);
  return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, file]) => ({
    change: status === "A" ? "added" : status === "D" ? "removed" : "changed",
    path: relative(status === "A" ? after : before, file),
  }));
}
