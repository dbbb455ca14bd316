/**
 * The framing between the server and its launcher. A frame is two lengths, a
 * message as JSON, and the raw bytes of its `value.chunk`, which so need no Base64.
 */

import { Buffer } from "node:buffer";
import { asObject } from "../../util/json.ts";
import type { LauncherReply, LauncherRequest } from "./messages.ts";

const HEADER_BYTES = 8;

/** How much of a file one frame carries. */
export const CHUNK_BYTES = 2048 * 1024;

interface Message {
  readonly value?: unknown;
}

/** A failed write means that the other process has ended, which the reader notices. */
export async function writeFrame(
  writer: WritableStreamDefaultWriter<Uint8Array>,
  message: LauncherRequest | LauncherReply,
): Promise<void> {
  const { chunk, ...rest } = asObject(message.value);
  const bytes = chunk instanceof Uint8Array ? chunk : undefined;
  const json = JSON.stringify(
    bytes ? { ...message, value: { ...rest, chunk: true } } : message,
  );
  const head = Buffer.from(" ".repeat(HEADER_BYTES) + json);
  head.writeUInt32LE(head.length - HEADER_BYTES, 0);
  head.writeUInt32LE(bytes?.length ?? 0, 4);
  const parts = bytes?.length ? [head, bytes] : [head];
  await Promise.allSettled(parts.map((part) => writer.write(part)));
}

/** Ends with the stream, and drops a frame that the writer's death cut short. */
export async function* readFrames<T extends Message>(
  stream: ReadableStream<Uint8Array>,
): AsyncGenerator<T> {
  const reader = stream.getReader({ mode: "byob" });
  async function read(length: number): Promise<Uint8Array> {
    if (length === 0) return new Uint8Array();
    const { value } = await reader.read(new Uint8Array(length), {
      min: length,
    });
    if (value?.length !== length) throw new Deno.errors.UnexpectedEof();
    return value;
  }
  try {
    while (true) {
      const lengths = new DataView((await read(HEADER_BYTES)).buffer);
      const json = await read(lengths.getUint32(0, true));
      const bytes = await read(lengths.getUint32(4, true));
      const message = JSON.parse(new TextDecoder().decode(json));
      if (message.value?.chunk) message.value.chunk = bytes;
      yield message;
    }
  } catch { /* The other process has ended. */ }
}

/** Left to the garbage collector, hundreds of megabytes of chunks would pile up. */
export function freeChunk({ buffer }: Uint8Array): void {
  (buffer as ArrayBuffer).transfer(0);
}
