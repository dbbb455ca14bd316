/** Flags from the table of options, and options from flags. */

import { type Group, OPTIONS, type Options } from "../policy/config/options.ts";
import { valueProblem } from "../policy/config/values.ts";
import { UsageError } from "../util/user_error.ts";
import type { Arguments, Flags } from "./arguments.ts";

export const GENERAL_FLAGS: Flags = {
  help: { alias: "h", help: "Show this help" },
  version: { help: "Show the version" },
};

export const JSON_FLAG: Flags = { json: { help: "Print JSON" } };

export function flagsOf(...groups: Group[]): Flags {
  return Object.fromEntries(
    OPTIONS.filter(({ group }) => groups.includes(group)).map((option) => {
      const { flag, alias, kind, commandDefault: usual = option.default } =
        option;
      const shown = typeof usual === "number" ? ` (${usual})` : "";
      const help = option.help + shown;
      return [flag, { help, alias, value: kind.placeholder }];
    }),
  );
}

/** @throws {UsageError} for a value that a flag cannot have. */
export function optionsFrom(args: Arguments): Options {
  return Object.fromEntries(
    OPTIONS.filter(({ flag }) => args.has(flag)).map((option) => {
      const { name, flag, kind, isNegated } = option;
      const value = !isNegated && kind.fromFlag(args.uses(flag));
      const problem = valueProblem(`--${flag}`, kind, value);
      if (problem) throw new UsageError(problem);
      return [name, value];
    }),
  );
}
