import { isOwnSecret, readVariable } from "../util/environment.ts";
import { memoize } from "../util/memoize.ts";
import { absolutePath, resolveLinks } from "../util/paths.ts";
import { quote } from "../util/text.ts";
import type { Permissions } from "./declaration.ts";
import { denoGrant } from "./deno_grant.ts";
import { mergedScope, type Need, needsOf } from "./needs.ts";
import { describeNeed, flagRemedy, tableFor } from "./remedy.ts";
import { isReserved, type Reserved } from "./reserved.ts";
import { covers, type Kind, type Scope } from "./scope.ts";

/** What the server lets skills have, beneath the ceiling of Deno's grant. */
export type Policy = Readonly<Record<Kind, Scope>>;

/** One declared permission that is not granted. */
export interface Denial {
  /** `network`, `subprocess`, `filesystem`, `envRead`, `envWrite`, `system` or `lock`. */
  permission: string;
  /** What is missing, and what would grant it. */
  reason: string;
}

/** The outcome of a permission check. */
export interface Verdict {
  /** Whether everything declared is granted. */
  allowed: boolean;
  /** What is not. */
  denied: Denial[];
}

export interface SkillVerdict extends Verdict {
  /** The TOML that would grant a blocked skill, and no other, what it declares. */
  table?: string;
}

/** What the enforcer needs to know of a skill. */
export interface Holder {
  readonly name: string;
  readonly permissions?: Permissions;
  /** Counts toward blocking the skill, and is never given to it. */
  readonly withdrawn?: Permissions;
  /** The operator's grant to this skill alone. */
  readonly table?: { readonly permissions?: Permissions };
}

export interface EnforcerOptions {
  readonly policy: Policy;
  readonly reserved?: Reserved;
  /** What the operator's tables grant, each to its own skill. */
  readonly tables?: readonly Permissions[];
  /** Kinds that Deno granted and the server then gave up. */
  readonly revoked?: readonly Kind[];
  /** No other code in this process can revoke a grant, so Deno is asked only once. */
  readonly isGrantFixed?: boolean;
}

export interface Enforcer {
  /** Checks a declaration that belongs to no served skill. */
  check(tool: string, declared: Permissions | undefined): Verdict;
  verdict(skill: Holder): SkillVerdict;
  /** What Deno must grant for a skill to be allowed. */
  required(skill: Holder): Need[];
  /** Whether the policy and Deno both grant a scope to the server's own use. */
  grants(kind: Kind, scope: true | readonly string[]): boolean;
  /** A quick test for many skills in one request. Do not keep it for longer. */
  filter(): (skill: Holder) => boolean;
  /** The variables that an allowed skill's code is given, with their values. */
  variables(skill: Holder): Record<string, string>;
}

type Part = true | string;
const partsOf = ({ scope }: Pick<Need, "scope">): readonly Part[] =>
  scope === true ? [true] : scope;

export function createEnforcer(
  { policy, reserved = {}, tables = [], revoked = [], isGrantFixed }:
    EnforcerOptions,
): Enforcer {
  const inTables = Map.groupBy(tables.flatMap(needsOf), ({ kind }) => kind);
  const tableNeeds = memoize((table: Permissions) => needsOf(table));
  const grantedOnce = new Set<string>();

  function inGrant({ kind, scope }: Need): boolean {
    const key = scope === true ? kind : `${kind}\0${scope.join("\0")}`;
    if (grantedOnce.has(key)) return true;
    const isGranted = denoGrant(kind, scope) === "granted";
    if (isGranted && isGrantFixed) grantedOnce.add(key);
    return isGranted;
  }

  function inPolicy(kind: Kind, part: Part): boolean {
    const granted = policy[kind];
    if (typeof granted === "boolean") return granted;
    const entries = kind === "read" || kind === "write"
      ? granted.map(absolutePath).map(resolveLinks)
      : granted;
    return part !== true && entries.some((entry) => covers(kind, entry, part));
  }

  function inOwnTable({ table }: Holder, kind: Kind, part: Part): boolean {
    const needs = table?.permissions ? tableNeeds(table.permissions) : [];
    return needs.some((need) =>
      need.kind === kind &&
      (need.scope === true ||
        (part !== true && need.scope.some((item) => covers(kind, item, part))))
    );
  }

  /** Whether an item is granted to another skill, and no flag names it for all. */
  function isOthers(skill: Holder, kind: Kind, item: string): boolean {
    const isIn = ({ scope }: Need): boolean =>
      scope !== true && scope.some((entry) => covers(kind, entry, item));
    if (!inTables.get(kind)?.some(isIn)) return false;
    const isOwn = kind === "env"
      ? skill.table?.permissions?.envRead?.includes(item) ||
        skill.table?.permissions?.envWrite?.includes(item)
      : inOwnTable(skill, kind, item);
    return !isOwn && !(policy[kind] !== true && inPolicy(kind, item));
  }

  /**
   * Deno cannot say whom a scoped grant was meant for. So what is the server's
   * own, or another skill's, is met only by a grant of the whole kind.
   */
  function required(skill: Holder): Need[] {
    return [...needsOf(skill.permissions), ...needsOf(skill.withdrawn)].map((
      need,
    ) =>
      partsOf(need).some((part) =>
          part !== true &&
          (isReserved(need.kind, part, reserved) ||
            (need.kind !== "env" && isOthers(skill, need.kind, part)))
        )
        ? { ...need, scope: true }
        : need
    );
  }

  /** Unlike a host or a path, another skill's variable is in no blanket grant. */
  function othersVariables(skill: Holder, need: Need): string[] {
    return need.kind !== "env" || need.scope === true
      ? []
      : need.scope.filter((name) => isOthers(skill, "env", name));
  }

  const isPermitted = (skill: Holder, need: Need): boolean =>
    partsOf(need).every((part) =>
      inPolicy(need.kind, part) || inOwnTable(skill, need.kind, part)
    );

  const isMet = (skill: Holder, need: Need): boolean =>
    !isUnknownHome(need) && othersVariables(skill, need).length === 0 &&
    isPermitted(skill, need) && inGrant(need);

  function remedy(skill: Holder, need: Need): string {
    if (isUnknownHome(need)) {
      return `Start Deno with --allow-env=HOME, so that "~" can be resolved.`;
    }
    const taken = othersVariables(skill, need);
    return taken.length > 0
      ? `The operator's file keeps ${taken.join(", ")} from this skill.`
      : flagRemedy(need, isPermitted(skill, need), revoked.includes(need.kind));
  }

  function verdict(skill: Holder): SkillVerdict {
    const unmet = required(skill).filter((need) => !isMet(skill, need));
    const denied = unmet.map((need) => ({
      permission: need.permission,
      reason: `Tool ${quote(skill.name)} requires ${describeNeed(need)}. ${
        remedy(skill, need)
      }`,
    }));
    const lacksTable = unmet.some((need) =>
      othersVariables(skill, need).length > 0 ||
      !partsOf(need).every((part) => inOwnTable(skill, need.kind, part))
    );
    return lacksTable && skill.permissions
      ? {
        allowed: false,
        denied,
        table: tableFor(
          skill.name,
          skill.permissions,
          skill.table !== undefined,
        ),
      }
      : { allowed: denied.length === 0, denied };
  }

  return {
    verdict,
    required,
    check(name, permissions) {
      const { allowed, denied } = verdict({ name, permissions });
      return { allowed, denied };
    },
    grants: (kind, scope) =>
      partsOf({ scope }).every((part) => inPolicy(kind, part)) &&
      denoGrant(kind, scope) === "granted",
    filter() {
      const known = new Map<Permissions, boolean>();
      const isAllowed = (skill: Holder): boolean =>
        required(skill).every((need) => isMet(skill, need));
      return (skill) =>
        skill.table || skill.withdrawn
          ? isAllowed(skill)
          : !skill.permissions ||
            known.getOrInsertComputed(
              skill.permissions,
              () => isAllowed(skill),
            );
    },
    variables(skill) {
      const scope = mergedScope(
        needsOf(skill.permissions).filter(({ kind }) => kind === "env"),
      );
      const names = scope === true ? everyVariable() : scope;
      return Object.fromEntries(names.flatMap((name) => {
        const value = isOwnSecret(name) || isOthers(skill, "env", name)
          ? undefined
          : readVariable(name);
        return value === undefined ? [] : [[name, value]];
      }));
    },
  };
}

/** What `"*"` stands for. It leaves out what would reconfigure the child process itself. */
function everyVariable(): string[] {
  if (denoGrant("env", true) !== "granted") return [];
  return Object.keys(Deno.env.toObject()).filter((name) =>
    !/^(DENO_|OTEL_|LD_|DYLD_|NODE_OPTIONS$)/.test(name)
  );
}

function isUnknownHome({ permission, scope }: Need): boolean {
  return permission === "filesystem" && scope !== true &&
    scope.some((path) => path.startsWith("~"));
}
