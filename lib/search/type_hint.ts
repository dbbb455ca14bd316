import { nearest } from "../util/spelling.ts";
import { isWildcard } from "../types/assignability.ts";
import type { Catalog } from "../types/catalog.ts";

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
