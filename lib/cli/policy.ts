import type { PolicyOptions } from "../policy/config/options.ts";
import { ownHosts, type Settings } from "../policy/config/settings.ts";
import { denoGrant } from "../policy/permissions/deno_grant.ts";
import type { Policy } from "../policy/permissions/enforcer.ts";
import { denoFlags } from "../policy/permissions/needs.ts";
import {
  grantProblem,
  type Kind,
  KINDS,
  type Scope,
} from "../skills/permissions/scope.ts";
import { rememberOwnVariables } from "../util/environment.ts";
import { absolutePath, resolveLinks } from "../util/paths.ts";
import { quote, shellWord } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";

/** A binary's Deno flags are fixed when it is built, so they cannot be the policy. */
export function deniesByDefault({ denyByDefault }: PolicyOptions): boolean {
  return denyByDefault || Deno.build.standalone;
}

/** @throws {UsageError} if a flag is malformed, or asks for more than Deno granted. */
export function policyFrom(options: PolicyOptions): Policy {
  const scope = (kind: Kind, asked: Scope | undefined): Scope | undefined =>
    asked === undefined && deniesByDefault(options)
      ? false
      : asked && checked(kind, asked);
  return {
    net: scope("net", options.allowNet),
    run: scope("run", options.allowRun),
    read: scope("read", options.allowRead),
    write: scope("write", options.allowWrite),
    env: scope("env", options.allowEnv),
    sys: scope("sys", options.allowSys),
  };
}

function checked(kind: Kind, asked: true | readonly string[]): Scope {
  for (const item of asked === true ? [] : asked) {
    const problem = grantProblem(kind, item);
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

/** Gives up each kind that neither the flags nor the server need. Returns those that Deno had granted. */
export function revokeUnused(policy: Policy, settings: Settings): Kind[] {
  rememberOwnVariables();
  const { scripts, workspace, project, callLog, embeddings } = settings;
  const needed = [
    "read",
    ownHosts(settings).length > 0 && "net",
    scripts && "run",
    (workspace ?? project.at(0) ?? callLog ?? embeddings) && "write",
  ];
  const unused = KINDS.filter((kind) =>
    policy[kind] === false && !needed.includes(kind)
  );
  const held = unused.filter((kind) => denoGrant(kind, true) === "granted");
  for (const name of [...unused, "ffi"] as const) {
    Deno.permissions.revokeSync({ name });
  }
  return held;
}
