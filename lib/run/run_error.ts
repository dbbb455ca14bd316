/** Why code gave no output. The message follows `Skill "x" failed: `. */
export class RunError extends Error {
  readonly status: "failed" | "denied" | "timeout" | "cancelled";

  constructor(cause: string, status: RunError["status"] = "failed") {
    super(cause);
    this.status = status;
  }
}
