import { OPERATOR } from "../../policy/caller.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Observer } from "./observe.ts";

/** How the use of a skill or a built-in tool ended. */
export type OutcomeStatus =
  | "ok"
  | "instructions"
  | "denied"
  | "invalid"
  | "failed"
  | "timeout"
  | "cancelled";

/** Something that happened. Argument values are never part of it. */
export type TelemetryEvent =
  & {
    /** The skill or built-in tool. */
    tool: string;
    /** How its use ended. */
    outcome?: OutcomeStatus;
    /** Who used it, unless that was the operator. */
    caller?: string;
  }
  & (
    | { type: "call"; durationMs?: number }
    | { type: "prompt" | "read"; durationMs?: number }
    | {
      type: "validation";
      valid: boolean;
      direction?: "input" | "output";
      typeName?: string;
      missingFields?: readonly string[];
    }
    | { type: "permission"; allowed: boolean; permission?: string }
  );

/** An event with the time it was recorded, in milliseconds since 1970. */
export type RecordedEvent = TelemetryEvent & { timestamp: number };

/** Counts of events. */
export interface TelemetryTotals {
  /** All events. */
  totalEvents: number;
  /** Values that matched their type. */
  validationPass: number;
  /** Values that did not. */
  validationFail: number;
  /** Calls that passed their checks. */
  callCount: number;
  /** Permissions that were refused. */
  permissionDenied: number;
}

/** Counts of the events that the ring still holds. */
export interface TelemetryStats extends TelemetryTotals {
  /** The counts for each tool. */
  byTool: Record<
    string,
    { calls: number; validationPass: number; validationFail: number }
  >;
}

/** Options for {@link createTelemetry}. */
export interface TelemetryOptions {
  /** How many events to keep. Default: 1,000. */
  capacity?: number;
}

/** The latest events, held in memory and sent nowhere. */
export interface Telemetry {
  /** Adds an event, in place of the oldest once the ring is full. */
  record(event: TelemetryEvent): void;
  /** The last `n` events (default 50), newest first. */
  getRecent(n?: number): RecordedEvent[];
  /** Counts the events in the ring. */
  getStats(): TelemetryStats;
  /** Counts every event ever recorded, whatever has left the ring. */
  getLifetime(): TelemetryTotals;
  /** Empties the ring. */
  clear(): void;
  /** How many events the ring holds. */
  readonly size: number;
}

/**
 * Creates a ring of events.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { createTelemetry } from "@x/effector-serve";
 *
 * const telemetry = createTelemetry({ capacity: 100 });
 * telemetry.record({ type: "call", tool: "code-review", durationMs: 2 });
 * assert.equal(telemetry.getStats().byTool["code-review"].calls, 1);
 * ```
 */
export function createTelemetry(
  { capacity = 1000 }: TelemetryOptions = {},
): Telemetry {
  if (!Number.isInteger(capacity) || capacity < 1) {
    throw new UsageError("capacity must be a whole number above 0.");
  }
  const lifetime = noTotals();
  let ring: RecordedEvent[] = [];
  let next = 0;

  return {
    record(event) {
      ring[next] = { ...event, timestamp: Date.now() };
      next = (next + 1) % capacity;
      tally(lifetime, event);
    },
    getRecent(n = 50) {
      const oldestFirst = [...ring.slice(next), ...ring.slice(0, next)];
      return oldestFirst.reverse().slice(0, Math.max(0, n));
    },
    getStats: () => statsOf(ring),
    getLifetime: () => ({ ...lifetime }),
    clear() {
      [ring, next] = [[], 0];
    },
    get size() {
      return ring.length;
    },
  };
}

export function statsOf(events: readonly TelemetryEvent[]): TelemetryStats {
  const totals = noTotals();
  const tools = new Map<string, TelemetryTotals>();
  for (const event of events) {
    tally(totals, event);
    tally(tools.getOrInsertComputed(event.tool, noTotals), event);
  }
  const byTool = [...tools].map((
    [tool, { callCount: calls, validationPass, validationFail }],
  ) => [tool, { calls, validationPass, validationFail }]);
  return { ...totals, byTool: Object.fromEntries(byTool) };
}

function noTotals(): TelemetryTotals {
  return {
    totalEvents: 0,
    validationPass: 0,
    validationFail: 0,
    callCount: 0,
    permissionDenied: 0,
  };
}

function tally(totals: TelemetryTotals, event: TelemetryEvent): void {
  totals.totalEvents++;
  if (event.type === "call") totals.callCount++;
  if (event.type === "validation") {
    totals[event.valid ? "validationPass" : "validationFail"]++;
  }
  if (event.type === "permission" && !event.allowed) totals.permissionDenied++;
}

/** Turns outcomes into events. A refused call is recorded only as the check that failed. */
export function recordTelemetry(telemetry: Telemetry): Observer {
  return ({ kind, skill: tool }) => {
    if (kind === "request" || tool === undefined) return undefined;
    return ({ caller, status, durationMs, denied, typeChecks, refused }) => {
      const event: Pick<TelemetryEvent, "tool" | "outcome" | "caller"> = {
        tool,
        outcome: status,
      };
      if (caller !== OPERATOR.name) event.caller = caller;
      // The checks in a built-in tool's outcome were recorded for the skill that it called.
      if (kind === "tool") {
        return telemetry.record({ ...event, type: "call", durationMs });
      }
      for (const { permission } of denied ?? []) {
        const allowed = false;
        telemetry.record({ ...event, type: "permission", permission, allowed });
      }
      for (const { errors: _mayQuoteValues, ...check } of typeChecks ?? []) {
        telemetry.record({ ...event, type: "validation", ...check });
      }
      if (refused && status !== "failed") return;
      telemetry.record({ ...event, type: kind, durationMs });
    };
  };
}
