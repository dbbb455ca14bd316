import picomatch from "picomatch";
import type { NameFilter } from "./caller.ts";

/** Passes the names that match any of some globs. */
export function nameFilter(globs: readonly string[]): NameFilter {
  const sorted = [...new Set(globs)].filter(Boolean).sort();
  // In a list of alternatives, one negated glob would let nearly every name in.
  const matches = picomatch(sorted, { nonegate: true });
  return { key: JSON.stringify(sorted), has: (name) => matches(name) };
}
