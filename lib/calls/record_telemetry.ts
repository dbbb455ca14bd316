import { OPERATOR } from "../access/caller.ts";
import type { Observer } from "./observer.ts";
import type { Telemetry } from "./telemetry.ts";

/** Turns outcomes into events. What was refused is no call, and shows as the check that failed. */
export function recordTelemetry(telemetry: Telemetry): Observer {
  return ({ kind, skill: tool }) => {
    if (kind === "request" || tool === undefined) return undefined;
    return ({ caller, status, durationMs, denied, typeChecks, refused }) => {
      const event = {
        tool,
        outcome: status,
        ...caller !== OPERATOR.name && { caller },
      };
      // A built-in tool only passes on what the skills that it called have found.
      if (kind === "tool") {
        return telemetry.record({ type: "call", ...event, durationMs });
      }
      for (const { permission } of denied ?? []) {
        const allowed = false;
        telemetry.record({ type: "permission", ...event, permission, allowed });
      }
      for (const { errors: _errors, ...check } of typeChecks ?? []) {
        telemetry.record({ type: "validation", ...event, ...check });
      }
      if (refused && status !== "failed") return;
      telemetry.record({ type: kind, ...event, durationMs });
    };
  };
}
