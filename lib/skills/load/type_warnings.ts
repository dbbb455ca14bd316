import { isWildcard } from "../../types/assignability.ts";
import {
  type Catalog,
  definitionsOf,
  STANDARD_NAMES,
} from "../../types/catalog.ts";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { type Position, positionsIn } from "../format/line_of.ts";
import type { Contract, Skill } from "../skill.ts";

/**
 * Without these bounds, suggesting names in a library full of unknown types
 * would take quadratic time.
 */
const MAX_SUGGESTIONS = 200;
const MAX_CANDIDATES = 500;

/** Finding a line reads the file, which a reload need not do for an unchanged skill. */
const knownPositions = memoize((_: Contract) => new Map<string, Position>());

const STANDARD = new Set(STANDARD_NAMES);

/** Most skills use only standard types, and then there is nothing to warn of. */
function usesOnlyStandardTypes(
  { types, input, output, context }: Contract,
): boolean {
  return !types && !output?.supertypes &&
    (!input || STANDARD.has(input.name)) &&
    (!output || STANDARD.has(output.name)) &&
    context.every((name) => STANDARD.has(name));
}

/** Warns of type names that have no definition, or more than one. */
export async function warnAboutTypes(
  skills: readonly Skill[],
  catalog: Catalog,
  diagnostics: Diagnostic[],
): Promise<void> {
  const known = new Set(catalog.names);
  const hints = new Map<string, string>();
  const hint = (name: string): string =>
    hints.get(name) ??
      (hints.size < MAX_SUGGESTIONS
        ? hints.getOrInsertComputed(name, () =>
          didYouMean(name, catalog.names.slice(0, MAX_CANDIDATES)))
        : "");

  for (const { contract, location, table, input, output } of skills) {
    if (!contract || usesOnlyStandardTypes(contract)) continue;
    await pace();
    let find: ReturnType<typeof positionsIn> | undefined;
    const warn = (path: string[], cause: string, fix: string): void => {
      const { file, line } = contract === table?.contract
        ? table
        : knownPositions(contract).getOrInsertComputed(path.join(), () =>
          (find ??= positionsIn(location))(path));
      reportTo(diagnostics, file).warn(cause, fix, line);
    };
    for (const [name] of definitionsOf(contract)) {
      if (!catalog.isContested(name)) continue;
      const rival = STANDARD_NAMES.includes(name)
        ? "the standard types"
        : "another skill";
      warn(
        ["types", name],
        `The type ${
          quote(name)
        } is defined differently by ${rival}, so it is compared by shape alone`,
        "Rename it, or make the definitions equal.",
      );
    }
    const uses = {
      input: [input?.name],
      output: [output?.name],
      context: contract.context,
      "output-subtypes": contract.output?.supertypes ?? [],
    };
    for (const [key, names] of Object.entries(uses)) {
      for (const name of names) {
        if (name === undefined || isWildcard(name) || known.has(name)) continue;
        warn(
          ["interface", key],
          `The type ${quote(name)} is unknown, so it is not checked`,
          `Use a standard type, or define it under [effector.types].${
            hint(name)
          }`,
        );
      }
    }
    for (const [key, type] of [["input", input], ["output", output]] as const) {
      if (!type || type.shape || !catalog.isContested(type.name)) continue;
      warn(
        ["interface", key],
        `Other skills disagree on the type ${
          quote(type.name)
        }, so it is not checked`,
        "Define it in this skill too.",
      );
    }
  }
}
