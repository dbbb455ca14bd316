import { join } from "node:path";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import {
  EMBEDDINGS_KEY_VARIABLE,
  readVariable,
} from "../../util/environment.ts";
import { log } from "../../util/log.ts";
import { ownFolder } from "../../util/paths.ts";
import { UsageError } from "../../util/user_error.ts";
import { createMeaning, type Meaning } from "./meaning.ts";
import { hostAndPortOf } from "../../skills/permissions/scope.ts";

/** @throws {UsageError} if Deno does not let the server reach the endpoint. */
export function openMeaning(url: string, model: string): Meaning {
  const host = hostAndPortOf(new URL(url));
  if (denoGrant("net", [host]) !== "granted") {
    throw new UsageError(
      `--embeddings needs the network. Start Deno with --allow-net=${host}.`,
    );
  }
  const cache = ownFolder("cache");
  return createMeaning({
    url,
    model,
    key: readVariable(EMBEDDINGS_KEY_VARIABLE)?.trim(),
    cacheFolder: cache && join(cache, "embeddings"),
    log,
  });
}
