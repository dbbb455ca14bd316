/** Holds the bearer token for HTTP. No skill is ever given it. */
export const TOKEN_VARIABLE = "EFFECTOR_TOKEN";

/** Holds the key for the embeddings endpoint. No skill is ever given it. */
export const EMBEDDINGS_KEY_VARIABLE = "EFFECTOR_EMBEDDINGS_KEY";

/** Holds the key that signs the URLs of files. No skill is ever given it. */
export const URL_KEY_VARIABLE = "EFFECTOR_URL_KEY";

/** Whether a variable holds one of the server's own secrets. */
export function isOwnSecret(variable: string): boolean {
  return [TOKEN_VARIABLE, EMBEDDINGS_KEY_VARIABLE, URL_KEY_VARIABLE].includes(
    variable.toUpperCase(),
  );
}

const OWN_VARIABLES = [
  "HOME",
  "USERPROFILE",
  "PATH",
  "TMPDIR",
  "TEMP",
  "SystemRoot",
  "XDG_CACHE_HOME",
  "XDG_CONFIG_HOME",
  "XDG_DATA_HOME",
  "XDG_STATE_HOME",
  "LOCALAPPDATA",
  TOKEN_VARIABLE,
  EMBEDDINGS_KEY_VARIABLE,
  URL_KEY_VARIABLE,
];
let remembered: ReadonlyMap<string, string | undefined> | undefined;

const mayReadVariable = (variable: string): boolean =>
  Deno.permissions.querySync({ name: "env", variable }).state === "granted";

/** A variable's value, or `undefined` if it may not be read. Never prompts. */
export function readVariable(variable: string): string | undefined {
  return mayReadVariable(variable)
    ? Deno.env.get(variable)
    : remembered?.get(variable);
}

/** Without this, a token that is set looks the same as none. */
export function canLookForToken(): boolean {
  return mayReadVariable(TOKEN_VARIABLE) ||
    remembered?.has(TOKEN_VARIABLE) === true;
}

/** The bearer token for HTTP. An empty one counts as none. */
export function readToken(): string | undefined {
  return readVariable(TOKEN_VARIABLE)?.trim();
}

/** Keeps the variables the server itself uses, before it revokes Deno's permission to read them. */
export function rememberOwnVariables(): void {
  remembered = new Map(
    OWN_VARIABLES.filter(mayReadVariable).map((
      name,
    ) => [name, readVariable(name)]),
  );
}
