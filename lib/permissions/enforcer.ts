import { basename } from "node:path";
import { TOKEN_VARIABLE } from "../util/environment.ts";
import { absolutePath, resolveLinks } from "../util/paths.ts";
import { quote, shellWord } from "../util/text.ts";
import type { Permissions } from "./declaration.ts";
import { denoGrant } from "./deno_grant.ts";
import { denoFlags, type Need, needsOf } from "./needs.ts";
import { covers, type Kind, type Scope, splitHost } from "./scope.ts";

/** What the server lets skills have, beneath the ceiling of Deno's grant. */
export type Policy = Readonly<Record<Kind, Scope>>;

/** One declared permission that is not granted. */
export interface Denial {
  /** `network`, `subprocess`, `filesystem`, `envRead`, `envWrite` or `system`. */
  permission: string;
  /** What is missing, and the flag that would grant it. */
  reason: string;
}

/** The outcome of a permission check. */
export interface Verdict {
  /** Whether everything declared is granted. */
  allowed: boolean;
  /** What is not. */
  denied: Denial[];
}

/** What the server holds for itself. No skill is satisfied by a grant of it. */
export interface Reserved {
  readonly deno?: string;
  readonly address?: string;
}

export interface EnforcerOptions {
  readonly policy: Policy;
  readonly reserved?: Reserved;
  /** Kinds that Deno granted and the server then gave up. */
  readonly revoked?: readonly Kind[];
}

export interface Enforcer {
  check(tool: string, declared: Permissions | undefined): Verdict;
  /** What must be granted for a declaration to be allowed. */
  required(declared: Permissions | undefined): Need[];
  /** Whether the policy and Deno both grant a scope to the server's own use. */
  grants(kind: Kind, scope: true | readonly string[]): boolean;
  /** A quick test for many skills in one request. Do not keep it for longer. */
  filter(): (skill: { readonly permissions?: Permissions }) => boolean;
}

export function createEnforcer(
  { policy, reserved = {}, revoked = [] }: EnforcerOptions,
): Enforcer {
  function inPolicy(kind: Kind, scope: true | readonly string[]): boolean {
    const granted = policy[kind];
    if (typeof granted === "boolean") return granted;
    const entries = kind === "read" || kind === "write"
      ? granted.map(absolutePath).map(resolveLinks)
      : granted;
    return scope !== true &&
      scope.every((item) => entries.some((entry) => covers(kind, entry, item)));
  }

  function required(declared: Permissions | undefined): Need[] {
    return needsOf(declared).map((need) =>
      need.scope !== true &&
        need.scope.some((item) => isReserved(need.kind, item, reserved))
        ? { ...need, scope: true }
        : need
    );
  }

  /** What to change for a need to be met, or nothing if it is met. */
  function remedy(need: Need): string | undefined {
    if (isUnknownHome(need)) {
      return `Start Deno with --allow-env=HOME, so that "~" can be resolved.`;
    }
    const permitted = inPolicy(need.kind, need.scope);
    const grant = denoGrant(need.kind, need.scope);
    if (permitted && grant === "granted") return undefined;
    const flag = shellWord(denoFlags([need])[0]);
    const start = `Deno with ${flag}${
      grant === "denied" ? ` and no --deny-${need.kind} that overlaps it` : ""
    }`;
    if (permitted) return `Start ${start} to permit.`;
    const use = `Use ${LONG_FLAGS.get(flag) ?? flag} to permit.`;
    return grant === "granted" || revoked.includes(need.kind)
      ? use
      : `${use} Also start ${start}.`;
  }

  function check(tool: string, declared: Permissions | undefined): Verdict {
    const denied = required(declared).flatMap((need) => {
      const advice = remedy(need);
      return advice
        ? [{
          permission: need.permission,
          reason: `Tool ${quote(tool)} requires ${describe(need)}. ${advice}`,
        }]
        : [];
    });
    return { allowed: denied.length === 0, denied };
  }

  const grants: Enforcer["grants"] = (kind, scope) =>
    inPolicy(kind, scope) && denoGrant(kind, scope) === "granted";

  function filter(): ReturnType<Enforcer["filter"]> {
    const known = new Map<Permissions, boolean>();
    const isMet = (need: Need): boolean =>
      !isUnknownHome(need) && grants(need.kind, need.scope);
    return ({ permissions }) =>
      !permissions ||
      known.getOrInsertComputed(permissions, () =>
        required(permissions).every(isMet));
  }

  return { check, required, grants, filter };
}

const LONG_FLAGS = new Map([
  ["--allow-net", "--allow-network"],
  ["--allow-run", "--allow-subprocess"],
]);

function isUnknownHome({ permission, scope }: Need): boolean {
  return permission === "filesystem" && scope !== true &&
    scope.some((path) => path.startsWith("~"));
}

function isReserved(
  kind: Kind,
  item: string,
  { deno = "deno", address }: Reserved,
): boolean {
  const program = (path: string): string =>
    basename(path).toLowerCase().replace(/\.exe$/, "");
  if (kind === "run") return ["deno", program(deno)].includes(program(item));
  if (kind === "env") return item.toUpperCase() === TOKEN_VARIABLE;
  if (kind !== "net" || address === undefined) return false;
  const own = splitHost(address);
  const wanted = splitHost(item);
  // Deno reads a grant of 0.0.0.0:80 as port 80 of every host.
  return covers(kind, item, address) ||
    (["0.0.0.0", "[::]"].includes(own.host) && own.port === wanted.port);
}

function describe({ permission, kind, scope }: Need): string {
  const what = {
    network: ["network access", "to"],
    subprocess: ["subprocess execution", "of"],
    filesystem: [`filesystem ${kind} access`, "to"],
    envRead: ["environment read access", "to"],
    envWrite: ["environment write access", "to"],
    system: ["system information", "on"],
  }[permission];
  return scope === true ? what[0] : `${what.join(" ")} ${scope.join(", ")}`;
}
