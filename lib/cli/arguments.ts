/** The one importer of `parseArgs`, which stands in for `@std/cli`. */

import { parseArgs } from "node:util";
import { didYouMean } from "../util/spelling.ts";
import { UsageError } from "../util/user_error.ts";

export interface Flag {
  readonly help: string;
  /** What its value is called. In `[brackets]` if it may be left out. */
  readonly value?: string;
  readonly alias?: string;
}

export type Flags = Readonly<Record<string, Flag>>;

export interface Arguments {
  readonly positionals: readonly string[];
  has(flag: string): boolean;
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
