import { type Flags, flagsOf, GENERAL_FLAGS, pickFlags } from "../arguments.ts";
import { type Command, COMMANDS, SERVE } from "../commands.ts";
import { table } from "./terminal.ts";

export function helpFor(command: Command): string {
  const commands = [...COMMANDS.values()].map((
    { usage, summary },
  ) => ["", usage, summary]);
  const start = [
    `${command.summary}.`,
    `Usage: effector-serve ${command.usage} [options]`,
  ];
  if (command !== SERVE) {
    return [
      ...start,
      `Options:\n${flagTable({ ...command.flags, ...pickFlags("config") })}`,
    ].join("\n\n");
  }
  return [
    ...start,
    `Other commands, each with --help:\n${table(commands)}`,
    `Options of the server:\n${
      flagTable({ ...command.flags, ...GENERAL_FLAGS })
    }`,
    `What to serve, for every command:\n${flagTable(flagsOf("load"))}`,
    `What skills may have, within what Deno granted:\n${
      flagTable(flagsOf("policy"))
    }`,
  ].join("\n\n");
}

function flagTable(flags: Flags): string {
  return table(
    Object.entries(flags).map(([name, { value, alias, help }]) => {
      const suffix = value === undefined ? "" : value.replace(/^\[?/, "$&=");
      return [
        "",
        `${alias?.length === 1 ? `-${alias}, ` : ""}--${name}${suffix}`,
        alias && alias.length > 1 ? `${help} (or --${alias})` : help,
      ];
    }),
  );
}
