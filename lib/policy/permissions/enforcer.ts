/**
 * The model, which docs/grants.md gives too:
 *
 * 1. Deno's grant to the process is the ceiling.
 * 2. A skill gets only what it declares, and is refused unless all of that is granted.
 * 3. Deno's flags grant network and programs, unless the server denies by default.
 * 4. Code gets only the files and variables that someone named.
 * 5. A table grants to its skill alone; a server flag, to every skill that declares the item.
 * 6. `localhost` and private addresses are granted only by name.
 */

import { basename } from "node:path";
import { isPrivateHost } from "../../skills/permissions/addresses.ts";
import type { Permissions } from "../../skills/permissions/declaration.ts";
import {
  type GrantTable,
  SHORTEST_SECRET,
} from "../../skills/permissions/grant_table.ts";
import {
  covers,
  type Kind,
  type Scope,
  splitHost,
} from "../../skills/permissions/scope.ts";
import { isOwnSecret, readVariable } from "../../util/environment.ts";
import { isString } from "../../util/json.ts";
import { memoize } from "../../util/memoize.ts";
import { absolutePath, resolveLinks } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { type Grant, grantsForNeed, grantsOfKind } from "../grants.ts";
import { denoGrant, isBlanket } from "./deno_grant.ts";
import { type Need, needsOf, secretNeeds, withoutSupplied } from "./needs.ts";
import { describeNeed, flagRemedy } from "./remedy.ts";

/** The server's own flags. For a kind that has none, Deno's flags speak. */
export type Policy = Readonly<Partial<Record<Kind, Scope>>>;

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

/** What the enforcer needs to know of a skill. */
export interface CheckedSkill {
  readonly name: string;
  readonly entry?: string;
  /** What its manifest and its table declare together. */
  readonly permissions?: Permissions;
  /** What its manifest declares. */
  readonly declared?: Permissions;
  /** Counts toward blocking the skill, and is never given to it. */
  readonly withdrawn?: Permissions;
  readonly table?: GrantTable;
}

export interface EnforcerOptions {
  readonly policy: Policy;
  /** What the server holds for itself: its `deno`, and each `host:port`. */
  readonly reserved?: { deno?: string; hosts?: readonly string[] };
  /** The operator's tables as they are now. */
  readonly tables?: () => readonly GrantTable[];
  /** The variables that hold callers' own keys. */
  readonly callersKeys?: () => readonly string[];
  /** Whether a code skill with this entry is run, or only gives its instructions. */
  readonly runsEntry?: (entry: string) => boolean;
  /** Kinds that Deno granted and the server then gave up. */
  readonly revoked?: readonly Kind[];
}

export interface Enforcer {
  /** Checks a declaration that belongs to no served skill. */
  check(tool: string, declared: Permissions | undefined): Verdict;
  /** @param isScript One of its scripts is to run, so it is judged as code. */
  verdict(skill: CheckedSkill, isScript?: boolean): Verdict;
  /** What a blocked skill's table would have to grant, for it to be allowed. */
  missingGrants(skill: CheckedSkill, isScript?: boolean): Grant[];
  /** What Deno must grant for a skill to be allowed. */
  required(skill: CheckedSkill): Need[];
  /** Those of the needs of its code that only a table or a server flag can meet. */
  unnamed(skill: CheckedSkill): Need[];
  /** Whether the policy and Deno both grant a scope. */
  grants(kind: Kind, scope: true | readonly string[]): boolean;
  /** A quick test for many skills in one request. Do not keep it for longer. */
  filter(): (skill: CheckedSkill) => boolean;
  /** The server's variables that an allowed skill's own code is given, with their values. */
  variables(skill: CheckedSkill): Record<string, string>;
}

/** One host, program, path or name, or with `true` all of a kind. */
type Wanted = true | string;
const eachOf = (scope: Need["scope"]): readonly Wanted[] =>
  scope === true ? [true] : scope;

const includes = (kind: Kind, scope: Scope, wanted: Wanted): boolean =>
  typeof scope === "boolean"
    ? scope
    : wanted !== true && scope.some((entry) => covers(kind, entry, wanted));

/** The kinds of rule 4. */
export const USER_DATA: readonly Kind[] = ["read", "write", "env"];

const NO_TABLES: readonly GrantTable[] = [];

const grantsOf = memoize((table: GrantTable) => [
  ...needsOf(table.permissions),
  ...secretNeeds(table),
]);

const indexOf = memoize((tables: readonly GrantTable[]) => ({
  byKind: Map.groupBy(tables.flatMap(grantsOf), ({ kind }) => kind),
  secrets: new Set(tables.flatMap(({ secrets = {} }) => Object.keys(secrets))),
}));

export function createEnforcer(options: EnforcerOptions): Enforcer {
  const { policy, reserved = {}, tables = () => NO_TABLES, revoked = [] } =
    options;

  const isSecret = (name: string): boolean =>
    indexOf(tables()).secrets.has(name) ||
    options.callersKeys?.().includes(name) === true;

  const isCode = ({ entry }: CheckedSkill): boolean =>
    entry !== undefined && options.runsEntry?.(entry) === true;

  const inOwnTable = ({ table }: CheckedSkill, kind: Kind, wanted: Wanted) =>
    table !== undefined &&
    grantsOf(table).some((grant) =>
      grant.kind === kind && includes(kind, grant.scope, wanted)
    );

  const isNamedInATable = (kind: Kind, wanted: Wanted): boolean =>
    (indexOf(tables()).byKind.get(kind) ?? []).some(({ scope }) =>
      scope !== true && includes(kind, scope, wanted)
    );

  function inFlag(kind: Kind, flag: Scope, wanted: Wanted): boolean {
    const holdsPaths = typeof flag !== "boolean" &&
      (kind === "read" || kind === "write");
    const scope = holdsPaths ? flag.map(absolutePath).map(resolveLinks) : flag;
    return includes(kind, scope, wanted);
  }

  function isReserved(kind: Kind, item: string): boolean {
    const { deno = "deno", hosts = [] } = reserved;
    if (kind === "env") return isOwnSecret(item);
    if (kind === "run") {
      return ["deno", programOf(deno)].includes(programOf(item));
    }
    // Deno reads a grant of 0.0.0.0:80 as port 80 of every host.
    const everyHost = ["0.0.0.0", "[::]"].map((any) =>
      `${any}:${splitHost(item).port}`
    );
    return kind === "net" &&
      hosts.some((own) => covers(kind, item, own) || everyHost.includes(own));
  }

  /** Rule 2. Deno cannot say whom a scoped grant was for, so a reserved item needs its whole kind. */
  function required(skill: CheckedSkill): Need[] {
    const { permissions, withdrawn, table } = skill;
    const holdsReserved = ({ kind, scope }: Need): boolean =>
      scope !== true &&
      scope.some((item) =>
        isReserved(kind, item) && !inOwnTable(skill, kind, item)
      );
    return [
      ...needsOf(withoutSupplied(permissions, table)),
      ...needsOf(withoutSupplied(withdrawn, table)),
      ...secretNeeds(table),
    ].map((need) => holdsReserved(need) ? { ...need, scope: true } : need);
  }

  /** Rules 3 to 5, for what Deno has granted. */
  function isGranted(
    skill: CheckedSkill,
    need: Need,
    asCode: boolean,
  ): boolean {
    const { kind } = need;
    const flag = policy[kind];
    return eachOf(need.scope).every((wanted) => {
      if (inOwnTable(skill, kind, wanted)) return true;
      if (flag !== undefined) return inFlag(kind, flag, wanted);
      if (wanted !== true && !isBlanket(kind)) {
        return !isNamedInATable(kind, wanted);
      }
      return asCode
        ? !USER_DATA.includes(kind)
        : kind !== "env" || !isNamedInATable(kind, wanted);
    });
  }

  /** Rule 6: the private hosts that only a blanket grant covers. */
  function unnamedPrivateHosts({ declared, table }: CheckedSkill): string[] {
    const inFlag = typeof policy.net === "object" ? policy.net : [];
    return (declared?.networkHosts ?? []).filter((host) =>
      isPrivateHost(host) && isBlanket("net") &&
      !includes("net", [...inFlag, ...table?.hosts ?? []], host)
    );
  }

  /** Why no flag and no `permissions` of its table can meet a need, if that is so. */
  function specialRemedy(skill: CheckedSkill, need: Need): string | undefined {
    const { table } = skill;
    const hosts = need.kind === "net" ? unnamedPrivateHosts(skill) : [];
    if (hosts.length > 0 && isGranted(skill, need, true)) {
      return "No blanket grant covers this machine or a private network.";
    }
    const items = need.scope === true ? [] : need.scope;
    if (need.permission === "filesystem") {
      return items.some((path) => path.startsWith("~"))
        ? `Start Deno with --allow-env=HOME, so that "~" can be resolved.`
        : undefined;
    }
    for (const variable of need.kind === "env" ? items : []) {
      if (!isSecret(variable)) continue;
      if (!table?.secrets?.[variable]) {
        return `The operator's file keeps ${variable} secret. To share it, add it to the secrets of this skill's table.`;
      }
      const value = readVariable(variable)?.trim();
      if (value && value.length < SHORTEST_SECRET) {
        return `${variable} is too short to hide: a secret needs ${SHORTEST_SECRET} characters. Grant it with env-read in place of secrets.`;
      }
    }
  }

  const unmetOf = (skill: CheckedSkill, asCode: boolean): Need[] =>
    required(skill).filter((need) =>
      specialRemedy(skill, need) !== undefined ||
      denoGrant(need.kind, need.scope) !== "granted" ||
      !isGranted(skill, need, asCode)
    );

  function verdict(skill: CheckedSkill, isScript = false): Verdict {
    const { name } = skill;
    const asCode = isScript || isCode(skill);
    const unmet = unmetOf(skill, asCode);
    const denied = unmet.map((need) => ({
      permission: need.permission,
      reason: `Tool ${quote(name)} requires ${describeNeed(need)}. ${
        specialRemedy(skill, need) ??
          flagRemedy(
            need,
            isGranted(skill, need, asCode),
            revoked.includes(need.kind),
          )
      }`,
    }));
    return { allowed: denied.length === 0, denied };
  }

  function missingGrants(skill: CheckedSkill, isScript = false): Grant[] {
    return unmetOf(skill, isScript || isCode(skill)).flatMap((need) => {
      const items = eachOf(need.scope).filter((item) =>
        !inOwnTable(skill, need.kind, item)
      );
      const isPrivate = need.kind === "net" ? unnamedPrivateHosts(skill) : [];
      return [
        ...grantsForNeed({
          ...need,
          scope: items.includes(true) || items.filter(isString),
        })
          .filter(({ kind, value = "" }) =>
            !isPrivate.includes(value) && !(kind === "env" && isSecret(value))
          ),
        ...grantsOfKind("private-host", isPrivate),
      ];
    });
  }

  function variables(skill: CheckedSkill): Record<string, string> {
    const { envRead = [], envWrite = [] } = withoutSupplied(
      skill.permissions,
      skill.table,
    );
    const named = [...envRead, ...envWrite];
    const others = named.includes("*") ? everyVariable() : [];
    const names = [
      ...named.filter((name) => name !== "*"),
      ...others.filter((name) => !isNamedInATable("env", name)),
    ];
    return Object.fromEntries(names.flatMap((name) => {
      const isKept = isOwnSecret(name) || isSecret(name);
      const value = isKept ? undefined : readVariable(name);
      return value === undefined ? [] : [[name, value]];
    }));
  }

  return {
    verdict,
    missingGrants,
    required,
    variables,
    unnamed: (skill) =>
      required(skill).filter((need) => !isGranted(skill, need, true)),
    check: (name, permissions) =>
      verdict({ name, permissions, declared: permissions }),
    grants: (kind, scope) =>
      eachOf(scope).every((item) => inFlag(kind, policy[kind] ?? true, item)) &&
      denoGrant(kind, scope) === "granted",
    filter() {
      // Skills that declare the same share one object, and so one answer.
      const known = new Map<object | undefined, boolean>();
      return (skill) =>
        known.getOrInsertComputed(
          skill.table || skill.withdrawn || isCode(skill)
            ? skill
            : skill.permissions,
          () => unmetOf(skill, isCode(skill)).length === 0,
        );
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

function programOf(path: string): string {
  return basename(path).toLowerCase().replace(/\.exe$/, "");
}
