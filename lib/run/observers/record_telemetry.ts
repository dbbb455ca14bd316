import { OPERATOR } from "../../policy/caller.ts";
import type { Observer } from "./observer.ts";
import type { Telemetry } from "./telemetry.ts";

/** Turns outcomes into events. What was refused is no call, and shows as the check that failed. */
export function recordTelemetry(telemetry: Telemetry): Observer {
  return ({ kind, skill: tool }) => {
    if (kind === "request" || tool === undefined) return undefined;
    return ({ caller, status, durationMs, denied, typeChecks, refused }) => {
      const event = caller === OPERATOR.name
        ? { tool, outcome: status }
        : { tool, outcome: status, caller };
      // A built-in tool only passes on what the skills that it called have found.
      if (kind === "tool") {
        return telemetry.record({ ...event, type: "call", durationMs });
      }
      for (const { permission } of denied ?? []) {
        const allowed = false;
        telemetry.record({ ...event, type: "permission", permission, allowed });
      }
      for (
        const { direction, typeName, valid, missingFields } of typeChecks ?? []
      ) {
        telemetry.record({
          ...event,
          type: "validation",
          direction,
          typeName,
          valid,
          missingFields,
        });
      }
      if (refused && status !== "failed") return;
      telemetry.record({ ...event, type: kind, durationMs });
    };
  };
}
