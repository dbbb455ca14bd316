/** Reads the command line: its flags, and the options that they set. This is the one importer of `parseArgs`. */

import { parseArgs } from "node:util";
import { type Group, OPTIONS, type Options } from "../policy/config/options.ts";
import { valueProblem } from "../policy/config/values.ts";
import { didYouMean } from "../util/spelling.ts";
import { UsageError } from "../util/user_error.ts";

export interface Flag {
  readonly help: string;
  /** What its value is called. In `[brackets]` if it may be left out. */
  readonly value?: string;
  readonly alias?: string;
  /** It sets one of the server's options. A command may have another flag of that name. */
  readonly isOption?: boolean;
}

export type Flags = Readonly<Record<string, Flag>>;

export interface Arguments {
  readonly positionals: readonly string[];
  /** The served folders, where a command has taken them out of its positionals. */
  readonly folders?: readonly string[];
  has(flag: string): boolean;
  isOption(flag: string): boolean;
  /** The value given last. */
  value(flag: string): string | undefined;
  /** The text after each use of a flag, or `undefined` where it stood alone. */
  uses(flag: string): readonly (string | undefined)[];
}

const needsValue = ({ value }: Flag): boolean =>
  value !== undefined && !value.startsWith("[");

/** @throws {UsageError} for an unknown flag, or a missing or unwanted value. */
export function parseArguments(
  args: readonly string[],
  flags: Flags,
): Arguments {
  const spellings = new Map(
    Object.entries(flags).flatMap((
      [name, { alias = name }],
    ) => [[name, name], [alias, name]]),
  );
  const given = new Map<string, (string | undefined)[]>();
  const { tokens, positionals } = tokenize(args, flags);
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    const { rawName, value, inlineValue } = token;
    const name = spellings.get(token.name);
    if (name === undefined) {
      const typed = args[token.index].split("=")[0];
      throw new UsageError(
        `Unknown option ${typed}.${
          didYouMean(typed, [...spellings.keys()].map((known) => `--${known}`))
        }`,
      );
    }
    const flag = flags[name];
    if (flag.value === undefined && value !== undefined) {
      throw new UsageError(`${rawName} takes no value.`);
    }
    if (
      value === "" ||
      (needsValue(flag) &&
        (value === undefined || (!inlineValue && value.startsWith("--"))))
    ) {
      throw new UsageError(
        `${rawName} needs a value: ${rawName}=${
          flag.value?.replace(/[[\]]/g, "")
        }.`,
      );
    }
    given.set(name, [...given.get(name) ?? [], value]);
  }
  return {
    positionals,
    has: (flag) => given.has(flag),
    isOption: (flag) => flags[flag].isOption === true,
    value: (flag) => given.get(flag)?.at(-1),
    uses: (flag) => given.get(flag) ?? [],
  };
}

/** Where the first argument is that is neither a flag nor a flag's value. */
export function firstPositionalIndex(
  args: readonly string[],
  flags: Flags,
): number | undefined {
  return tokenize(args, flags).tokens.find(({ kind }) => kind === "positional")
    ?.index;
}

function tokenize(
  args: readonly string[],
  flags: Flags,
): ReturnType<typeof parseArgs<{ strict: false; tokens: true }>> {
  const options = Object.fromEntries(
    Object.entries(flags).filter(([, flag]) => needsValue(flag)).map((
      [name],
    ) => [name, { type: "string" as const }]),
  );
  return parseArgs({ args: [...args], options, strict: false, tokens: true });
}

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
      return [flag, { help, alias, value: kind.placeholder, isOption: true }];
    }),
  );
}

/** @throws {UsageError} for a value that a flag cannot have. */
export function optionsFrom(args: Arguments): Options {
  return Object.fromEntries(
    OPTIONS.filter(({ flag }) => args.has(flag) && args.isOption(flag)).map(
      (option) => {
        const { name, flag, kind, isNegated } = option;
        const value = !isNegated && kind.fromFlag(args.uses(flag));
        const problem = valueProblem(`--${flag}`, kind, value);
        if (problem) throw new UsageError(problem);
        return [name, value];
      },
    ),
  );
}

export function pickFlags(...names: string[]): Flags {
  const all = flagsOf("load", "call");
  return Object.fromEntries(names.map((name) => [name, all[name]]));
}
