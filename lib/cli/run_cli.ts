import { resolve } from "node:path";
import { log } from "../util/log.ts";
import {
  LAUNCHER_ARGUMENT,
  PROBE_ARGUMENT,
  RELAY_ARGUMENT,
  SERVER_INFO,
} from "../util/program.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote, shellWord } from "../util/text.ts";
import { UsageError, UserError } from "../util/user_error.ts";
import {
  type Arguments,
  firstPositionalIndex,
  flagsOf,
  GENERAL_FLAGS,
  parseArguments,
} from "./arguments.ts";
import { COMMANDS, SERVE } from "./commands.ts";
import { helpFor } from "./output/help.ts";
import { print } from "./output/terminal.ts";

/** Runs the command line, and resolves with its exit code. */
export async function runCli(argv: readonly string[]): Promise<number> {
  switch (Deno.build.standalone && argv.at(-1)) {
    case LAUNCHER_ARGUMENT:
      return await (await import("../run/launcher/entry.ts")).runLauncher(
        Deno.mainModule,
      );
    case RELAY_ARGUMENT:
      return await (await import("../sandbox/linux/relay.ts")).relay();
    case PROBE_ARGUMENT:
      return await (await import("../sandbox/probe.ts")).tryToEscape();
  }
  // Flags may come first: `deno install` puts its fixed arguments there.
  const index = firstPositionalIndex(
    argv,
    Object.assign(
      flagsOf("load"),
      ...[SERVE, ...COMMANDS.values()].map(({ flags }) => flags),
    ),
  ) ?? -1;
  const command = COMMANDS.get(argv[index]) ?? SERVE;
  try {
    const args = parseArguments(
      command === SERVE ? argv : argv.toSpliced(index, 1),
      { ...flagsOf("load", "policy"), ...command.flags, ...GENERAL_FLAGS },
    );
    if (args.has("help")) print(helpFor(command));
    else if (args.has("version")) print(SERVER_INFO.version);
    else {
      const { run } = await command.load();
      return await Promise.try(run, args).catch((error) => {
        throw misreadArgument(args, error) ?? error;
      });
    }
    return 0;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    `effector-serve: ${error.message}`.split("\n").forEach(log);
    if (!(error instanceof UsageError)) return 1;
    log(
      `See effector-serve ${command === SERVE ? "" : `${argv[index]} `}--help.`,
    );
    return 2;
  }
}

/** A "folder" that is not there may be a repository, a misspelt command or a flag's value. */
function misreadArgument(
  { positionals, uses }: Arguments,
  error: unknown,
): UserError | undefined {
  if (!(error instanceof UserError)) return undefined;
  const remote = error.message.startsWith("Cannot read") &&
    positionals.find((folder) =>
      /^(\w+:\/\/|\w+@.+:|github\.com\/|\w[\w-]*\/[\w.-]+$)/.test(folder) &&
      error.message.includes(resolve(folder))
    );
  if (remote) {
    return new UserError(
      `${error.message} If it is a repository, run: effector-serve add ${
        shellWord(remote)
      }`,
    );
  }
  const missing = positionals.find((folder) =>
    /^[\w.:,-]+$/.test(folder) && error.message.includes(`${folder}: no such`)
  );
  if (missing === undefined) return undefined;
  const bare = ["http", "scripts", "allow-net", "allow-run", "allow-env"].find((
    flag,
  ) => uses(flag).includes(undefined));
  const command = missing === positionals[0] &&
    didYouMean(missing, COMMANDS.keys());
  if (command) {
    return new UsageError(
      `There is no command or folder ${quote(missing)}.${command}`,
    );
  }
  const hint = bare &&
    ` A flag's value follows "=", as in --${bare}=${missing}.`;
  return hint ? new UsageError(error.message + hint) : undefined;
}
