import { createHash } from "node:crypto";
import { type Ecosystem, packageName } from "../../util/requirement.ts";

/** Packages that are resolved together. Equal lists are installed once. */
export interface PackageList {
  readonly ecosystem: Ecosystem;
  /** These and the fields below are plain requirements or names, and sorted. */
  readonly requirements: readonly string[];
  readonly constraints?: readonly string[];
  /** Each is a name and a hash. */
  readonly hashes?: readonly string[];
  /** Names that are never fetched, whoever depends on them. */
  readonly excluded?: readonly string[];
  readonly requiresPython?: readonly string[];
  /** A call asked for it. */
  readonly isRequested?: boolean;
  /** The versions that the skills of that call have, which it lies above. */
  readonly above?: readonly string[];
  /** The versions that the lock holds for it. */
  readonly pins?: readonly string[];
}

/** What is not installed, and why. */
export interface PackageFailure {
  /** The requirement, or the place in a file. */
  readonly what: string;
  readonly reason: string;
  readonly fix: string;
  /** It passes the limit on size, which is no fault. */
  readonly isTooLarge?: boolean;
}

/** What came of a list. */
export interface Installation {
  /** Deleting it makes `prepare` resolve the list anew. */
  readonly folder: string;
  /** Each package as an exact requirement, dependencies included. */
  readonly versions: readonly string[];
  /** The folders that hold them, in the same order for Python. */
  readonly parts: readonly string[];
  readonly failures: readonly PackageFailure[];
  readonly notes: readonly string[];
}

export function shortHash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex")
    .slice(0, 16);
}

/** Names a list in the same way on every machine, whatever its pins. */
export function listKey(list: PackageList): string {
  const { requirements, constraints, hashes, excluded, requiresPython } = list;
  const hash = shortHash(
    [
      requirements,
      constraints,
      hashes,
      excluded,
      requiresPython,
      list.isRequested && (list.above ?? true),
    ]
      .map((field) => field ?? []),
  );
  // The first name is for whoever reads the lock.
  const first = packageName(requirements[0] ?? "python")!;
  return `${first.replace(/\W+/g, "-").slice(0, 40)}-${hash}`;
}
