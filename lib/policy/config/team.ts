import { createHash } from "node:crypto";
import { isOwnSecret } from "../../util/environment.ts";
import { isString, isStrings } from "../../util/json.ts";
import type { TomlTable } from "./toml_table.ts";
import {
  anyText,
  isWebUrl,
  list,
  type ValueKind,
  wholeNumber,
} from "./values.ts";

/** Who may call over HTTP. Each list holds globs on skills' names. */
export interface Team {
  readonly callers: readonly {
    readonly name: string;
    /** In lower-case hexadecimal. */
    readonly tokenSha256: string;
    readonly skills: readonly string[];
    readonly secrets: Readonly<Record<string, string>>;
    /** Requests a minute. */
    readonly rateLimit: number;
  }[];
  readonly oidc?: {
    readonly issuer: string;
    readonly audience: string;
    readonly groupsClaim: string;
    /** What clients are told to ask for, and a token must have. */
    readonly scopes: readonly string[];
    /** Requests a minute, for each subject. */
    readonly rateLimit: number;
  };
  readonly groups: ReadonlyMap<string, readonly string[]>;
}

export const TEAM_KEYS: readonly string[] = ["callers", "oidc", "groups"];

/** Starts the name of each caller who signed in through the issuer. */
export const OIDC_PREFIX = "oidc:";
const DEFAULT_RATE_LIMIT = 60_000;

const DIGEST: ValueKind<string> = {
  ...anyText("HEX"),
  expected: "the 64 hexadecimal digits that `effector-serve token` prints",
  accepts: (value): value is string =>
    isString(value) && /^[\da-f]{64}$/i.test(value),
};

const WEB_URL: ValueKind<string> = {
  ...anyText("URL"),
  expected: "an http or https URL",
  accepts: (value): value is string => isString(value) && isWebUrl(value),
};

const SCOPES: ValueKind<readonly string[]> = {
  ...list("SCOPES"),
  expected: "a list of scopes, each in ASCII without spaces or quotes",
  accepts: (value): value is string[] =>
    isStrings(value) && value.every((scope) => /^[!#-[\]-~]+$/.test(scope)),
};

/** Reads `[callers]`, `[oidc]` and `[groups]`, if the file has any of them. */
export function readTeam(root: TomlTable): Team | undefined {
  if (!TEAM_KEYS.some((key) => key in root.values)) return undefined;
  const skillsOf = (table: TomlTable): readonly string[] =>
    table.optional("skills", list("GLOBS")) ?? [];
  const rateLimitOf = (table: TomlTable): number =>
    table.optional("rate-limit", wholeNumber("N", 1)) ?? DEFAULT_RATE_LIMIT;
  const owners = new Map<string, string>();
  const oidc = root.table("oidc");
  oidc?.allowOnly([
    "issuer",
    "audience",
    "groups-claim",
    "scopes",
    "rate-limit",
  ]);
  return {
    callers: root.tables("callers").map(([name, table]) => {
      table.allowOnly(["token-sha256", "skills", "secrets", "rate-limit"]);
      // Callers of one name would share processes and workspaces.
      if (name === "operator" || name.startsWith(OIDC_PREFIX)) {
        table.fail(
          `A caller cannot be named operator, or start with ${OIDC_PREFIX}`,
        );
      }
      // The value is not shown, since it may be the token itself.
      const digest = table.values["token-sha256"];
      const tokenSha256 = DIGEST.accepts(digest)
        ? digest.toLowerCase()
        : table.fail(
          `token-sha256 must be ${DIGEST.expected}.`,
          "token-sha256",
        );
      const owner = owners.getOrInsert(tokenSha256, name);
      if (owner !== name) {
        table.fail(`The caller ${owner} has the same token.`, "token-sha256");
      }
      return {
        name,
        tokenSha256,
        skills: skillsOf(table),
        secrets: readCallersSecrets(table.table("secrets")),
        rateLimit: rateLimitOf(table),
      };
    }),
    oidc: oidc && {
      issuer: oidc.required("issuer", WEB_URL),
      audience: oidc.required("audience", anyText("URL")),
      groupsClaim: oidc.optional("groups-claim", anyText("NAME")) ?? "groups",
      scopes: oidc.optional("scopes", SCOPES) ?? [],
      rateLimit: rateLimitOf(oidc),
    },
    groups: new Map(
      root.tables("groups").map(([name, table]) => {
        table.allowOnly(["skills"]);
        return [name, skillsOf(table)];
      }),
    ),
  };
}

/** No message shows what was written, since it may be the key itself. */
function readCallersSecrets(
  table: TomlTable | undefined,
): Record<string, string> {
  const entries = Object.entries(table?.values ?? {}).map(([name, variable]) =>
    isString(variable) && /^[A-Z_][A-Z\d_]*$/.test(variable) &&
      !isOwnSecret(variable)
      ? [name, variable]
      : table!.fail(
        `${name} must name the variable that holds this caller's key, in capitals.`,
        name,
      )
  );
  return Object.fromEntries(entries);
}

/** The form in which a token is stored and looked up: its SHA-256, in hexadecimal. */
export function digestOf(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}
