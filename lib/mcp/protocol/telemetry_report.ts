import type { Access } from "../../run/access/access.ts";
import { statsOf, type Telemetry } from "../../run/observers/telemetry.ts";
import type { JsonObject } from "../../util/json.ts";

const RECENT_EVENTS = 20;

/** A caller with a list of skills is shown only its own events, on skills that it still has. */
export function telemetryReport(
  telemetry: Telemetry,
  { caller, library }: Access,
): JsonObject {
  const events = telemetry.getRecent(Infinity).filter((event) =>
    !caller.skills || (event.caller === caller.name &&
      (event.tool.startsWith("effector_") || library.findSkill(event.tool)))
  );
  const stats = statsOf(events.toReversed());
  const { byTool: _byTool, ...totals } = stats;
  const durations = events.flatMap((event) =>
    event.type === "call" ? event.durationMs ?? [] : []
  ).sort((a, b) => a - b);
  const percentile = (share: number): number | null =>
    durations[Math.ceil(share * durations.length) - 1] ?? null;
  return {
    ...stats,
    latencyMs: {
      p50: percentile(0.5),
      p95: percentile(0.95),
      p99: percentile(0.99),
      max: percentile(1),
    },
    lifetime: caller.skills ? totals : telemetry.getLifetime(),
    recent: events.slice(0, RECENT_EVENTS),
  };
}
