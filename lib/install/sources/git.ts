import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { UserError } from "../../util/user_error.ts";

/** Git ran and failed. The message is its own. */
export class GitError extends UserError {}

/** These override the user's settings, which are otherwise kept for their credentials and mirrors. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.symlinks=true",
  "protocol.ext.allow=never",
  "submodule.recurse=false",
  "maintenance.auto=false",
];

/** Inside a git hook, these would turn our commands on the user's own repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|SHALLOW_FILE|NAMESPACE|(ALTERNATE_)?OBJECT_DIRECTOR\w+)$/;

/**
 * Runs git, and gives its output.
 *
 * @param success The highest exit code that is no failure.
 */
export async function git(
  args: readonly string[],
  success = 0,
): Promise<string> {
  if (denoGrant("env", true) !== "granted") {
    throw new UserError("To use git, start Deno with -A.");
  }
  const inherited = Object.entries(Deno.env.toObject())
    .filter(([name]) => !REPOSITORY_VARIABLE.test(name));
  let output: Deno.CommandOutput;
  try {
    output = await new Deno.Command("git", {
      args: [...SETTINGS.flatMap((setting) => ["-c", setting]), ...args],
      clearEnv: true,
      env: {
        GIT_TERMINAL_PROMPT: Deno.stdin.isTerminal() ? "1" : "0",
        ...Object.fromEntries(inherited),
      },
      stdin: "null",
    }).output();
  } catch {
    throw new UserError("git cannot be started. Install it, and try again.");
  }
  const decoder = new TextDecoder();
  if (output.code <= success) return decoder.decode(output.stdout);
  throw new GitError(decoder.decode(output.stderr).trim());
}
