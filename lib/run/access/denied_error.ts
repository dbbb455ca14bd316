import type { Denial } from "../../policy/permissions/enforcer.ts";

/** A skill that was admitted is blocked by the time that it would run. */
export class DeniedError extends Error {
  readonly denied: readonly Denial[];

  constructor(denied: readonly Denial[]) {
    super(denied.map(({ reason }) => reason).join("; "));
    this.denied = denied;
  }
}
