/** Reads JSON-RPC messages from a client's bytes, and makes the errors for malformed ones. */

import { isUtf8 } from "node:buffer";
import {
  asObject,
  isObject,
  isString,
  type JsonObject,
  parseJson,
  readJson,
} from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { invalidParams, RPC, RpcError } from "./errors.ts";

/** The first revision of MCP that has no batches. Revisions sort as text. */
const FIRST_WITHOUT_BATCHES = "2025-06-18";
const REVISION_KEY = "io.modelcontextprotocol/protocolVersion";

export type RequestId = string | number;

/** A request, or without `id` a notification, in the form the SDKs accept. */
export interface Message {
  readonly jsonrpc: "2.0";
  readonly id?: RequestId;
  readonly method: string;
  readonly params?: JsonObject;
}

export interface ErrorResponse {
  readonly jsonrpc: "2.0";
  readonly id: RequestId | null;
  readonly error: { code: number; message: string; data?: JsonObject };
}

export function errorResponse(
  id: RequestId | null,
  { code, message, data }: RpcError,
): ErrorResponse {
  return { jsonrpc: "2.0", id, error: { code, message, ...data && { data } } };
}

/** What one line or body asks for. A batch is answered with a list. */
export interface Payload {
  readonly isBatch: boolean;
  /** The messages to act on, and the errors for those that are malformed. */
  readonly items: readonly (Message | ErrorResponse)[];
  /** It is the client's response to a request of the server's. */
  readonly response?: JsonObject;
}

/**
 * Reads a message or a batch of them. `revision` is the one that the client is
 * known to speak; a client that has named none may send batches.
 */
export function readPayload(value: unknown, revision = ""): Payload {
  if (!Array.isArray(value)) {
    const item = readMessage(value);
    return item
      ? { isBatch: false, items: [item] }
      : { isBatch: false, items: [], response: asObject(value) };
  }
  const problem = batchProblem(value, revision);
  if (problem) {
    return { isBatch: false, items: [invalidRequest(null, problem)] };
  }
  const items = value.flatMap((member) => {
    const item = readMessage(member);
    if (!item) return [];
    const isInitialize = "method" in item && item.method === "initialize";
    return isInitialize && item.id !== undefined
      ? invalidRequest(item.id, "initialize cannot be part of a batch")
      : item;
  });
  return { isBatch: true, items };
}

/** Stands for a line or a body from which no message can be read. */
export function refusedPayload(
  error: RpcError,
  id: RequestId | null = null,
): Payload {
  return { isBatch: false, items: [errorResponse(id, error)] };
}

function batchProblem(batch: unknown[], revision: string): string | undefined {
  if (batch.length === 0) return "the batch is empty";
  if (batch.length > LIMITS.batchMessages) {
    return `the batch passes the limit of ${LIMITS.batchMessages} messages`;
  }
  if (revision >= FIRST_WITHOUT_BATCHES || batch.some(namesRevision)) {
    return `MCP has no batches from revision ${FIRST_WITHOUT_BATCHES} on`;
  }
}

/** From 2026-07-28 on, each request names its revision, and none initializes. */
export function namesRevision(message: unknown): boolean {
  const { method, params } = asObject(message);
  return method !== "initialize" &&
    REVISION_KEY in asObject(asObject(params)._meta);
}

function invalidRequest(id: RequestId | null, cause: string): ErrorResponse {
  const error = new RpcError(RPC.invalidRequest, `Invalid request: ${cause}`);
  return errorResponse(id, error);
}

const isId = (id: unknown): id is RequestId =>
  isString(id) || Number.isSafeInteger(id);

/**
 * Sorts any JSON value into a message, the error to answer it with, or nothing
 * to answer. The SDKs would drop a malformed request and leave its sender waiting.
 */
function readMessage(
  value: unknown,
): Message | ErrorResponse | undefined {
  const { jsonrpc = "2.0", id, method, params, result, error } = asObject(
    value,
  );
  const replyId =
    isString(id) || (typeof id === "number" && Number.isFinite(id)) ? id : null;

  if (method === undefined && (result !== undefined || error !== undefined)) {
    return undefined;
  }
  if (jsonrpc !== "2.0") {
    return invalidRequest(replyId, `jsonrpc must be "2.0"`);
  }
  if (!isString(method)) {
    return invalidRequest(replyId, "method must be a string");
  }
  if (id !== undefined && !isId(id)) {
    return invalidRequest(replyId, "id must be a string or an integer");
  }

  const problem = paramsProblem(params ?? {});
  if (problem) {
    if (id === undefined) return undefined;
    return errorResponse(id, invalidParams(`Invalid params: ${problem}`));
  }
  // The SDKs refuse a key that is present but undefined.
  return {
    jsonrpc,
    ...id !== undefined && { id },
    method,
    ...isObject(params) && { params },
  };
}

function paramsProblem(params: unknown): string | undefined {
  if (!isObject(params)) return "params must be an object";
  const { _meta: meta = {} } = params;
  if (!isObject(meta)) return "_meta must be an object";
  if (meta.progressToken !== undefined && !isId(meta.progressToken)) {
    return "progressToken must be a string or an integer";
  }
  if ("io.modelcontextprotocol/related-task" in meta) {
    return "tasks are not supported";
  }
}

const decoder = new TextDecoder();
const NOT_UTF8 = { kind: "encoding", problem: "is not UTF-8 text" };
const FIRST_ID = /^\s*\{[^{[]*?"id"\s*:\s*(\d{1,15}\b|"[^"]*")/;
const LAST_ID = /[,\s]"id"\s*:\s*(\d{1,15}\b|"[^"]*")[^{}[\]]*\}\s*$/;

/** Reads the bytes of a line or a body, as `readPayload` does their value. */
export function decodePayload(bytes: Uint8Array, revision?: string): Payload {
  const text = decoder.decode(bytes);
  const read = isUtf8(bytes) ? readJson(text) : NOT_UTF8;
  if ("value" in read) return readPayload(read.value, revision);
  if (read.kind === "syntax") {
    const message = "Parse error: the message is not JSON";
    return refusedPayload(new RpcError(RPC.parseError, message));
  }
  // An error without the id would leave the sender waiting. The text was not
  // parsed, so the id is looked for before and after the params.
  const [, id = "null"] = FIRST_ID.exec(text.slice(0, 256)) ??
    LAST_ID.exec(text.slice(-256)) ?? [];
  const code = read === NOT_UTF8 ? RPC.parseError : RPC.invalidRequest;
  const error = new RpcError(code, `The message ${read.problem}`);
  return refusedPayload(error, parseJson(id) as RequestId | null);
}
