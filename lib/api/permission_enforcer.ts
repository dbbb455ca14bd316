import type { PolicyOptions } from "../policy/config/options.ts";
import {
  createEnforcer,
  type Enforcer,
  type Policy,
  type Verdict,
} from "../policy/permissions/enforcer.ts";
import { parseDeclaration } from "../skills/permissions/declaration.ts";
import { isObject, isStrings } from "../util/json.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";

/** What skills may have. What Deno granted the process is always the ceiling. */
export interface PermissionOptions {
  /** Any host, or these. Default: false. */
  allowNetwork?: boolean | readonly string[];
  /** Any command, or these. Default: false. */
  allowSubprocess?: boolean | readonly string[];
  /** Any path, or these, to read and to write. Default: any for instructions, and for code those that Deno's flags name. */
  allowFilesystem?: boolean | readonly string[];
  /** Overrides `allowFilesystem` for reading. */
  allowRead?: boolean | readonly string[];
  /** Overrides `allowFilesystem` for writing. */
  allowWrite?: boolean | readonly string[];
  /** The only variables allowed; `true` is all and `false` none. Default: `[]`, which is any for instructions, and for code those that Deno's flags name. */
  allowedEnvVars?: boolean | readonly string[];
  /** Any system information, or these kinds. Default: true. */
  allowSystem?: boolean | readonly string[];
}

/** Decides whether a declaration is within a policy and Deno's grant. */
export interface PermissionEnforcer {
  /** Checks a table like `[effector.permissions]`. A malformed one is denied. */
  check(toolName: string, permissions?: object | null): Verdict;
  /** The options in force. */
  getConfig(): PermissionOptions;
}

/**
 * Creates an enforcer. It asks Deno anew on each check, and never prompts.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { createPermissionEnforcer } from "@x/effector-serve";
 *
 * const enforcer = createPermissionEnforcer({ allowNetwork: ["example.com"] });
 * assert.ok(enforcer.check("fetch", { networkHosts: ["example.com"] }).allowed);
 * assert.ok(!enforcer.check("fetch", { network: true }).allowed);
 * ```
 */
export function createPermissionEnforcer(
  config: PermissionOptions = {},
): PermissionEnforcer {
  return exposeEnforcer(createEnforcer({ policy: policyOf(config) }), config);
}

const NOT_A_TABLE = {
  permissions: {},
  problems: [{ key: "permissions", cause: "it is not an object", fix: "" }],
};

/** Wraps the server's enforcer in the public interface, which takes declarations unparsed. */
export function exposeEnforcer(
  enforcer: Enforcer,
  options: PermissionOptions,
): PermissionEnforcer {
  const config = configOf(options);
  return {
    check(toolName, declared) {
      const table = declared ?? {};
      const { permissions, problems } = isObject(table)
        ? parseDeclaration(table)
        : NOT_A_TABLE;
      if (problems.length === 0) return enforcer.check(toolName, permissions);
      const unreadable = `Tool ${
        quote(toolName)
      } has a declaration that cannot be read`;
      const denied = problems.map(({ key, cause, fix }) => ({
        permission: key,
        reason: `${unreadable}: ${cause}. ${fix}`.trim(),
      }));
      return { allowed: false, denied };
    },
    getConfig: () => structuredClone(config),
  };
}

const DEFAULTS: Required<Omit<PermissionOptions, Optional>> = {
  allowNetwork: false,
  allowSubprocess: false,
  allowFilesystem: true,
  allowedEnvVars: [],
};
const OPTIONAL = ["allowRead", "allowWrite", "allowSystem"] as const;
type Optional = typeof OPTIONAL[number];

/** The permission options alone, with their defaults. */
export function configOf(
  options: PermissionOptions,
): PermissionOptions & typeof DEFAULTS {
  const names: string[] = [...Object.keys(DEFAULTS), ...OPTIONAL];
  // Several defaults allow everything, so a misspelt option must not be ignored.
  const stray = Object.keys(options).find((name) =>
    /^allow/i.test(name) && !names.includes(name)
  );
  if (stray !== undefined) {
    throw new UsageError(
      `${quote(stray)} is not an option.${didYouMean(stray, names)}`,
    );
  }
  const given = Object.entries(options).filter(([name, value]) =>
    names.includes(name) && value !== undefined
  );
  for (const [name, value] of given) {
    if (typeof value !== "boolean" && !isStrings(value)) {
      throw new UsageError(`${name} must be true, false or a list of strings.`);
    }
  }
  return structuredClone({ ...DEFAULTS, ...Object.fromEntries(given) });
}

/** Fills in what the options leave out from the operator's file. */
export function withPolicyOf(
  file: PolicyOptions,
  options: PermissionOptions,
): PermissionOptions {
  configOf(options);
  const byDefault = file.denyByDefault ? false : undefined;
  const files = options.allowFilesystem === undefined;
  // An empty `allowedEnvVars` sets no limit, while in the file it allows nothing.
  const noVariables = Array.isArray(file.allowEnv) && !file.allowEnv.length;
  const fromFile: PermissionOptions = {
    allowNetwork: file.allowNet,
    allowSubprocess: file.allowRun,
    allowRead: files ? file.allowRead ?? byDefault : undefined,
    allowWrite: files ? file.allowWrite ?? byDefault : undefined,
    allowedEnvVars: noVariables ? false : file.allowEnv ?? byDefault,
    allowSystem: file.allowSys ?? byDefault,
  };
  const given = Object.entries(options).filter(([, value]) =>
    value !== undefined
  );
  return { ...fromFile, ...Object.fromEntries(given) };
}

/** Where an option is not given, the policy has no entry, and Deno's flags decide. */
export function policyOf(options: PermissionOptions): Policy {
  const { allowNetwork, allowSubprocess, allowedEnvVars } = configOf(options);
  const {
    allowFilesystem,
    allowRead = allowFilesystem,
    allowWrite = allowFilesystem,
    allowSystem,
  } = options;
  return structuredClone({
    net: allowNetwork,
    run: allowSubprocess,
    read: allowRead,
    write: allowWrite,
    env: variablesPolicy(allowedEnvVars),
    sys: allowSystem,
  });
}

function variablesPolicy(allowed: boolean | readonly string[]): Policy["env"] {
  if (typeof allowed === "boolean") return allowed;
  if (allowed.length === 0) return undefined;
  return allowed.includes("*") ? true : allowed;
}
