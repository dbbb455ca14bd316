/** Turns outcomes into MCP results and errors. */

import { Buffer } from "node:buffer";
import type { Settings } from "../../policy/config/settings.ts";
import type { Ending, Outcome, Use } from "../../run/runner.ts";
import { isObject } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { text, type ToolResult } from "../tools/result.ts";
import { RPC, RpcError } from "./errors.ts";

const CODES = new Map<Outcome["status"], number>([
  ["denied", RPC.invalidRequest],
  ["invalid", RPC.invalidParams],
]);

/** @throws {RpcError} for a refusal, unless `errors` makes those tool results. */
export function toolResultOf(
  outcome: Ending & Partial<Use>,
  { errors, strict }: Settings,
): ToolResult {
  const { skill, warning } = outcome;
  const notes = (outcome.notes ?? []).map(text);
  if (outcome.status === "instructions") {
    const about = outcome.about + (warning ? `\nWarning: ${warning}` : "");
    return { content: [text(outcome.body), text(about), ...notes] };
  }
  if (outcome.status === "ok") {
    if (warning) notes.push(text(`Warning from ${skill}: ${warning}`));
    const { content, ...rest } = outputResult(outcome.output);
    return { content: [...content, ...notes], ...rest };
  }
  const { status, message, details, refused } = outcome;
  const isRefusal = refused || (status === "invalid" && strict);
  if (isRefusal && errors === "protocol") throw errorOf(outcome);
  if (warning) notes.push(text(`Warning: ${warning}`));
  return {
    content: [text(message), ...notes],
    isError: true,
    ...details && { _meta: details },
  };
}

/** What a prompt or a read yielded. @throws {RpcError} if it yielded nothing. */
export function outputOf<Output>(outcome: Outcome<Output>): Output {
  if (outcome.status === "ok") return outcome.output;
  throw errorOf(outcome);
}

function errorOf(outcome: Ending): RpcError {
  const { message = "", details } = "message" in outcome ? outcome : {};
  const code = CODES.get(outcome.status) ?? RPC.internalError;
  return new RpcError(code, message, details);
}

/** A code skill's output, as data and as the same JSON in text. */
function outputResult(output: unknown): ToolResult {
  const json = JSON.stringify(output);
  if (!isObject(output)) return { content: [text(json)] };
  // As text the JSON is escaped again. The rest of the message needs room too.
  const bytes = Buffer.byteLength(json) +
    Buffer.byteLength(JSON.stringify(json));
  const fitsTwice = bytes < LIMITS.messageBytes - 100_000;
  const copy = fitsTwice
    ? json
    : "The output is too large to repeat here. It is in structuredContent.";
  return { content: [text(copy)], structuredContent: output };
}
