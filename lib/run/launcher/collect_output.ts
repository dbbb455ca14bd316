import { Buffer } from "node:buffer";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../util/limits.ts";
import { count } from "../../util/text.ts";
import type { Workspace } from "../script/messages.ts";
import { writeFile } from "./workspace_files.ts";

/** Where the whole of a stream that was cut is kept, in the workspace. */
const OUTPUT_FOLDER = "script-output";

export interface CollectedOutput {
  readonly ended: Promise<unknown>;
  /** What has come since the last time. */
  take(): { bytes: Buffer; text: string };
}

/** Holds at most `limit` bytes that nobody has taken, and calls `onFull` past that. */
export function collectOutput(
  stream: Readable,
  limit: number,
  onFull: () => void,
): CollectedOutput {
  const decoder = new StringDecoder();
  let chunks: Buffer[] = [];
  let length = 0;
  stream.on("data", (chunk: Buffer) => {
    if (length < limit) chunks.push(chunk.subarray(0, limit - length));
    if ((length += chunk.length) > limit) onFull();
  });
  return {
    ended: new Promise((resolve) => stream.on("close", resolve)),
    take() {
      const bytes = Buffer.concat(chunks);
      [chunks, length] = [[], 0];
      const text = stream.closed ? decoder.end(bytes) : decoder.write(bytes);
      return { bytes, text };
    },
  };
}

/** A stream's text for the reply. What is too long is also saved whole. */
export function shownOutput(
  workspace: Workspace,
  name: string,
  { bytes, text }: ReturnType<CollectedOutput["take"]>,
): { text: string; file?: string } {
  if (text.length <= 2 * LIMITS.shownCharacters) return { text };
  const file = `${OUTPUT_FOLDER}/${name}-${
    crypto.randomUUID().slice(0, 8)
  }.txt`;
  try {
    writeFile(workspace.folder, file.split("/"), [bytes]);
    return { text: endsOf(text, ` All of it is in ${file}.`), file };
  } catch {
    return { text: endsOf(text, ` ${file} could not be written.`) };
  }
}

export function endsOf(text: string, where = ""): string {
  const kept = LIMITS.shownCharacters;
  if (text.length <= 2 * kept) return text;
  return `${text.slice(0, kept)}\n[${
    count(text.length - 2 * kept, "character")
  } left out.${where}]\n${text.slice(-kept)}`.toWellFormed();
}
