import type { Core } from "../../mcp/protocol/core.ts";
import { createRateLimiter } from "./rate_limit.ts";

const LINES_A_MINUTE = 600;

/**
 * Gives a function that puts a request which HTTP turned away in the call log.
 * Anyone can send those, so a flood is counted and does not fill the disk.
 */
export function createRefusalLog(
  { callLog }: Core,
): (status: number, cause: string, caller?: string) => void {
  const secondsToWait = createRateLimiter();
  const omitted = new Map<string, number>();
  return (status, cause, caller) => {
    const key = caller ?? "";
    if (secondsToWait(key, LINES_A_MINUTE, 1) > 0) {
      return void omitted.set(key, (omitted.get(key) ?? 0) + 1);
    }
    const line = { caller, outcome: "denied", status, cause };
    callLog?.add({ ...line, omitted: omitted.get(key) });
    omitted.delete(key);
  };
}
