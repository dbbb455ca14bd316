import { createHash } from "node:crypto";
import { join } from "node:path";
import { ownFolder } from "../../util/paths.ts";
import { UserError } from "../../util/user_error.ts";

/** The folder that holds every checkout. */
export function checkoutsFolder(): string {
  const data = ownFolder("data");
  if (data) return join(data, "sources");
  throw new UserError(
    "Cannot tell where checkouts lie. Set HOME or XDG_DATA_HOME, and let Deno read it with --allow-env.",
  );
}

/**
 * Where one commit of a repository lies. It never changes once it is there, so
 * the lock alone says what is served, and writing the lock is the whole swap.
 */
export function checkoutFolder(url: string, commit: string): string {
  const hash = createHash("sha256").update(url).digest("hex").slice(0, 16);
  return join(checkoutsFolder(), hash, commit, repositoryName(url));
}

/** A skill at the top of a repository may take its name from this. */
export function repositoryName(url: string): string {
  return /(\w[\w.-]{0,99}?)(\/?\.git)?\/*$/.exec(url)?.[1] ?? "repository";
}
