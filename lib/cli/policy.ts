import { rememberOwnVariables } from "../util/environment.ts";
import { absolutePath, resolveLinks } from "../util/paths.ts";
import { denoGrant } from "../permissions/deno_grant.ts";
import type { Policy } from "../permissions/enforcer.ts";
import { denoFlags } from "../permissions/needs.ts";
import {
  type Kind,
  KINDS,
  type Scope,
  scopeProblem,
} from "../permissions/scope.ts";
import { quote, shellWord } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";

/** A binary's Deno flags are fixed when it is built, so they cannot be the policy. */
export function deniesByDefault(args: Arguments): boolean {
  return args.has("deny-by-default") || Deno.build.standalone;
}

/** @throws {UsageError} if a flag is malformed, or asks for more than Deno granted. */
export function policyFrom(args: Arguments): Policy {
  const scope = (kind: Kind): Scope => {
    const asked = args.list(`allow-${kind}`);
    return asked === undefined ? !deniesByDefault(args) : checked(kind, asked);
  };
  return {
    net: scope("net"),
    run: scope("run"),
    read: scope("read"),
    write: scope("write"),
    env: scope("env"),
    sys: scope("sys"),
  };
}

function checked(kind: Kind, asked: true | string[]): Scope {
  for (const item of asked === true ? [] : asked) {
    // Unlike a declaration, a grant may be *.example.com or AWS_*.
    const problem = scopeProblem(
      kind,
      kind === "net"
        ? item.replace(/^\*\./, "")
        : kind === "env"
        ? item.replace(/\*$/, "_")
        : item,
    );
    if (problem) {
      throw new UsageError(
        `--allow-${kind} has ${quote(item)}, which ${problem}.`,
      );
    }
  }
  const scope = asked !== true && (kind === "read" || kind === "write")
    ? asked.map(absolutePath).map(resolveLinks)
    : asked;
  const grant = denoGrant(kind, scope);
  if (grant === "granted") return scope;
  const flag = shellWord(denoFlags([{ kind, scope: asked }])[0]);
  const overlap = grant === "denied"
    ? `, and with no --deny-${kind} that overlaps it`
    : "";
  throw new UsageError(
    `${flag} asks for more than Deno granted. Start Deno with ${flag}, before the script's name${overlap}.`,
  );
}

/** Gives up each kind that neither skills nor the server need. Returns those that Deno had granted. */
export function revokeUnused(policy: Policy, needed: readonly Kind[]): Kind[] {
  rememberOwnVariables();
  const unused = KINDS.filter((kind) =>
    policy[kind] === false && !needed.includes(kind)
  );
  const held = unused.filter((kind) => denoGrant(kind, true) === "granted");
  for (const name of [...unused, "ffi"] as const) {
    Deno.permissions.revokeSync({ name });
  }
  return held;
}
