/** Who is calling. Callers of different names share no process and no workspace. */
export interface Caller {
  readonly name: string;
  /** The skills that exist for this caller. Without it, all of them do. */
  readonly skills?: NameFilter;
  /** For a skill's secret, the variable that holds this caller's own value. */
  readonly secrets?: Readonly<Record<string, string>>;
  /** For work that outlasts a request: this caller as things are now, unless revoked. */
  readonly now?: () => Caller | undefined;
}

export interface NameFilter {
  /** Equal for two filters that pass the same names. */
  readonly key: string;
  has(name: string): boolean;
}

/** Whoever started the server: the caller on stdio, in the API and with `EFFECTOR_TOKEN`. */
export const OPERATOR: Caller = { name: "operator" };
