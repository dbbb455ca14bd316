import { defaultDeno } from "../mcp/create_core.ts";
import type { Settings } from "../policy/config/settings.ts";
import { openInstaller } from "../run/launcher/connection.ts";
import { UserError } from "../util/user_error.ts";

export type OpenInstaller = Awaited<ReturnType<typeof openInstaller>>;

/** Declare it with `await using`. */
export function installerFor(
  { deno = defaultDeno() }: Settings,
): Promise<OpenInstaller> {
  return openInstaller(deno).catch((error) => {
    throw new UserError(`The installer cannot run: ${error.message}.`);
  });
}
