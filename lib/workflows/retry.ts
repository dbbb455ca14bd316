import type { Skill } from "../skills/skill.ts";
import { asObject, isObject, own } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";

export interface Retry {
  readonly attempts: number;
  /** The milliseconds to wait after this many failures. */
  wait(failures: number): number;
}

const BACKOFFS: Record<string, Retry["wait"]> = {
  exponential: (failures) => Math.min(100 * 2 ** (failures - 1), 5000),
  linear: (failures) => 100 * failures,
  fixed: () => 100,
  none: () => 0,
};

export const RETRY_FORM =
  `Give it max-attempts, from 1 to ${LIMITS.attempts}, and optionally a backoff: ${
    Object.keys(BACKOFFS).join(", ")
  }.`;

/** Reads `{max-attempts, backoff}`, and nothing else. */
export function parseRetry(value: unknown): Retry | undefined {
  if (!isObject(value)) return undefined;
  const { "max-attempts": attempts, backoff = "exponential", ...rest } = value;
  const wait = typeof backoff === "string" && own(BACKOFFS, backoff);
  return wait && typeof attempts === "number" && Number.isInteger(attempts) &&
      attempts >= 1 && attempts <= LIMITS.attempts &&
      Object.keys(rest).length === 0
    ? { attempts, wait }
    : undefined;
}

/** What the skill wrote as `retry` under `[effector.errors]`. */
export function declaredRetry({ metadata }: Skill): unknown {
  return asObject(metadata?.errors).retry;
}
