import { nearest } from "../util/spelling.ts";
import type { Catalog, DataType } from "./catalog.ts";
import { fitsByShape } from "./fits_by_shape.ts";

export const SCORE = {
  same: 1,
  alias: 0.95,
  subtype: 0.9,
  wildcard: 0.8,
  shape: 0.7,
} as const;

/**
 * Scores how well a value of type `given` fits where `wanted` is expected. A
 * score of 0 means that it does not.
 */
export function assignability(given: DataType, wanted: DataType): number {
  return scoreByName(given, wanted) ||
    (given.shape && wanted.shape && fitsByShape(given.shape, wanted.shape)
      ? SCORE.shape
      : 0);
}

/**
 * Applies the rules that look only at names, which are cheaper than comparing
 * shapes.
 */
export function scoreByName(given: DataType, wanted: DataType): number {
  if (given === wanted) return SCORE.same;
  if (wanted.identity !== undefined) {
    if (given.identity === wanted.identity) {
      return given.name === wanted.name ? SCORE.same : SCORE.alias;
    }
    if (given.supertypes().has(wanted.identity)) return SCORE.subtype;
  }
  return matchesWildcard(given.name, wanted.name) ? SCORE.wildcard : 0;
}

/** Scores skills' inputs for a caller who has a `name`, which may be a wildcard. */
export function acceptsScore(
  catalog: Catalog,
  name: string,
): (input: DataType) => number {
  const given = catalog.lookup(name);
  return (input) =>
    given.reduce(
      (best, type) => Math.max(best, assignability(type, input)),
      matchesWildcard(input.name, name) ? SCORE.wildcard : 0,
    );
}

/** Scores skills' outputs for a caller who wants a `name`. */
export function producesScore(
  catalog: Catalog,
  name: string,
): (output: DataType) => number {
  const wanted = catalog.lookup(name);
  return (output) =>
    wanted.reduce(
      (best, type) => Math.max(best, assignability(output, type)),
      0,
    );
}

export function isWildcard(name: string): boolean {
  return name.includes("*");
}

function matchesWildcard(name: string, pattern: string): boolean {
  if (!isWildcard(pattern)) return false;
  const [first, ...middle] = pattern.split("*");
  const last = middle.pop() ?? "";
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    position = name.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return name.slice(position).endsWith(last);
}

/** A sentence to append when a search found nothing and a type may be misspelt. */
export function typeHint(
  catalog: Catalog,
  ...names: (string | undefined)[]
): string {
  const unknown = names.find((name) =>
    name && !isWildcard(name) && !catalog.lookup(name)[0].shape
  );
  const near = unknown ? nearest(unknown, catalog.names) : [];
  return near.length > 0
    ? `. ${unknown} is not a known type; the nearest: ${near.join(", ")}`
    : "";
}
