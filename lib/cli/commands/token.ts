import { randomBytes } from "node:crypto";
import { digestOf } from "../../policy/config/team.ts";
import { log } from "../../util/log.ts";
import { quote } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { print, printJson } from "../output/terminal.ts";

/**
 * Prints a new token and the table that admits it. The table alone goes to
 * stdout, so that appending it to the operator's file does not store the token.
 */
export function run(args: Arguments): number {
  const [name = "new-caller", ...more] = args.positionals;
  if (more.length > 0) throw new UsageError("token takes one name.");
  if (!/^[\w-]+$/.test(name) || name === "operator") {
    throw new UsageError(
      `A caller's name holds letters, digits, _ and -, and is not operator. ${
        quote(name)
      } cannot be used.`,
    );
  }
  const token = randomBytes(32).toString("hex");
  const tokenSha256 = digestOf(token);
  const table = [
    `[callers.${name}]`,
    `token-sha256 = "${tokenSha256}"`,
    `skills = [] # Globs on names, such as "review-*".`,
  ].join("\n");
  if (args.has("json")) printJson({ name, token, tokenSha256, table });
  else {
    log(`Token: ${token}`);
    log(
      "Give it to the caller; it is stored nowhere. Add this table to the operator's file:",
    );
    // The file that this is appended to may not end with a line break.
    print(`\n${table}`);
  }
  return 0;
}
