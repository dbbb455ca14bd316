import { log } from "../util/log.ts";
import { UsageError, UserError } from "../util/user_error.ts";
import { SERVER_INFO } from "../util/version.ts";
import { firstPositionalIndex, parseArguments } from "./arguments.ts";
import { COMMANDS, SERVE } from "./commands.ts";
import { GENERAL_FLAGS, POLICY_FLAGS } from "./flags.ts";
import { helpFor } from "./help.ts";
import { print } from "./terminal.ts";

/** Runs the command line, and resolves with its exit code. */
export async function runCli(argv: readonly string[]): Promise<number> {
  // Flags may come first: `deno install` puts its fixed arguments there.
  const index = firstPositionalIndex(
    argv,
    Object.assign(
      {},
      ...[SERVE, ...COMMANDS.values()].map(({ flags }) => flags),
    ),
  ) ?? -1;
  const command = COMMANDS.get(argv[index]) ?? SERVE;
  try {
    const args = parseArguments(
      command === SERVE ? argv : argv.toSpliced(index, 1),
      { ...command.flags, ...POLICY_FLAGS, ...GENERAL_FLAGS },
    );
    if (args.has("help")) print(helpFor(command));
    else if (args.has("version")) print(SERVER_INFO.version);
    else if (args.positionals.length === 0) {
      throw new UsageError(
        `No folder given. Usage: effector-serve ${command.usage} [options]`,
      );
    } else return await (await command.load()).run(args);
    return 0;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    log(`effector-serve: ${error.message}`);
    if (!(error instanceof UsageError)) return 1;
    log(
      `See effector-serve ${command === SERVE ? "" : `${argv[index]} `}--help.`,
    );
    return 2;
  }
}
