/** Something wrong with a skill's files. */
export interface Diagnostic {
  /** After an error the skill is not served, or its steps do not run. After a warning it works. */
  readonly severity: "error" | "warning";
  /** The absolute path of the file or folder. */
  readonly file: string;
  /** The line, from 1, where it is known. */
  readonly line?: number;
  /** What is wrong. */
  readonly cause: string;
  /** What to do about it. */
  readonly fix: string;
}

/** Adds diagnostics about one file to a list. */
export interface Report {
  error(cause: string, fix: string, line?: number): void;
  warn(cause: string, fix: string, line?: number): void;
}

export function reportTo(diagnostics: Diagnostic[], file: string): Report {
  const add =
    (severity: Diagnostic["severity"]) =>
    (cause: string, fix: string, line?: number): void => {
      diagnostics.push({ severity, file, ...line && { line }, cause, fix });
    };
  return { error: add("error"), warn: add("warning") };
}

export function isError({ severity }: Pick<Diagnostic, "severity">): boolean {
  return severity === "error";
}

/**
 * Says why a file operation failed, without the path and the call that Deno
 * appends.
 */
export function diskReason(error: unknown): string {
  if (error instanceof Deno.errors.NotCapable) {
    return "Deno's --allow-read does not cover it";
  }
  if (!(error instanceof Error)) throw error;
  return error.message.replace(/ \(os error.*/s, "").replace(
    /^./,
    (letter) => letter.toLowerCase(),
  );
}
