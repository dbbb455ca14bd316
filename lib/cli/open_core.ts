import { type Core, createCore } from "../protocol/core.ts";
import { resolveSettings, type ServingOptions } from "../protocol/settings.ts";
import { didYouMean } from "../util/spelling.ts";
import { UsageError, UserError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";
import { COMMANDS } from "./commands.ts";
import { deniesByDefault, policyFrom, revokeUnused } from "./policy.ts";

/** Loads folders under the settings and the policy that the flags give. */
export async function openCore(
  folders: readonly string[],
  args: Arguments,
): Promise<Core> {
  const policy = policyFrom(args);
  const deno = args.value("deno");
  const hosts = args.list("http-hosts");
  const settings = resolveSettings({
    strict: args.has("strict"),
    telemetry: !args.has("no-telemetry"),
    // resolveSettings checks these two.
    errors: args.value("errors") as ServingOptions["errors"],
    tools: args.value("tools") as ServingOptions["tools"],
    watch: args.has("watch"),
    http: args.value("http") ?? args.has("http"),
    httpHosts: hosts === true ? [] : hosts,
    execute: typeof policy.run === "boolean"
      ? policy.run
      : policy.run.some((command) => command === "deno" || command === deno),
    timeout: args.has("timeout") ? Number(args.value("timeout")) : undefined,
    deno,
  });
  const revoked = deniesByDefault(args)
    ? revokeUnused(policy, settings.address ? ["read", "net"] : ["read"])
    : [];
  try {
    return await createCore(folders, settings, { policy, revoked });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw misreadArgument(folders, args, error) ?? error;
  }
}

/** A "folder" that is not there may be a misspelt command, or a flag's value. */
function misreadArgument(
  folders: readonly string[],
  args: Arguments,
  { message }: UserError,
): UsageError | undefined {
  const missing = folders.find((folder) =>
    /^[\w.:,-]+$/.test(folder) && message.includes(`${folder}: no such`)
  );
  if (missing === undefined) return undefined;
  const bare = ["http", "allow-net", "allow-run", "allow-env"].find((flag) =>
    args.list(flag) === true
  );
  const hint = missing === folders[0]
    ? didYouMean(missing, COMMANDS.keys())
    : bare && ` A flag's value follows "=", as in --${bare}=${missing}.`;
  return hint ? new UsageError(message + hint) : undefined;
}
