import { isUtf8 } from "node:buffer";
import { parseJson, readJson } from "../../util/json.ts";
import {
  type Payload,
  readPayload,
  refusedPayload,
  type RequestId,
} from "./json_rpc.ts";
import { RPC } from "./rpc_error.ts";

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
    return refusedPayload(
      RPC.parseError,
      "Parse error: the message is not JSON",
    );
  }
  // Without its id the sender would go on waiting. It lies before or after the params.
  const [, id = "null"] = FIRST_ID.exec(text.slice(0, 256)) ??
    LAST_ID.exec(text.slice(-256)) ?? [];
  return refusedPayload(
    read === NOT_UTF8 ? RPC.parseError : RPC.invalidRequest,
    `The message ${read.problem}`,
    parseJson(id) as RequestId | null,
  );
}
