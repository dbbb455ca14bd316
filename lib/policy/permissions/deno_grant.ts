import type { Kind } from "../../skills/permissions/scope.ts";

/** `denied` means that a `--deny-*` flag overlaps what was asked for. */
export type Grant = "granted" | "missing" | "denied";

const FIELD = {
  net: "host",
  run: "command",
  read: "path",
  write: "path",
  env: "variable",
  sys: "kind",
} as const;

/** What Deno has granted this process of a scope. Never prompts. */
export function denoGrant(kind: Kind, scope: true | readonly string[]): Grant {
  const grants = scope === true
    ? [query(kind)]
    : scope.map((item) => query(kind, item));
  return grants.includes("denied")
    ? "denied"
    : grants.includes("missing")
    ? "missing"
    : "granted";
}

/** Whether Deno granted all of a kind, with or without a `--deny-*`, and so named nothing. */
export function isBlanket(kind: Kind): boolean {
  return Deno.permissions.querySync({ name: kind }).state === "granted";
}

function query(kind: Kind, item?: string): Grant {
  // Deno takes a wildcard in a flag but not in a query, so ask for one match.
  const sample = kind === "net" ? item?.replace(/^\*\./, "any.") : item;
  try {
    const { state, partial } = Deno.permissions.querySync({
      name: kind,
      [FIELD[kind]]: sample,
    });
    if (state === "denied" || partial) return "denied";
    return state === "granted" ? "granted" : "missing";
  } catch {
    return "missing";
  }
}
