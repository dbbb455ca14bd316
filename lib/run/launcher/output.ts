import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../util/limits.ts";
import { firstPage } from "../../util/paging.ts";
import { count } from "../../util/text.ts";
import {
  causeOfFileError,
  inFolder,
  makeFolder,
  writeRegularFile,
} from "../../workspace/safe_files.ts";
import type { RunRequest } from "./messages.ts";
import fs from "node:fs";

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

/**
 * A stream's text for the reply. What is too long, or is not text, is also saved whole in the workspace.
 * @param other The other stream's text, which shares the reply.
 */
export function shownOutput(
  { workspace, maxReply }: Pick<RunRequest, "workspace" | "maxReply">,
  name: string,
  { bytes, text }: ReturnType<CollectedOutput["take"]>,
  other: string,
): { text: string; file?: string; note?: string } {
  const json = JSON.stringify(text.slice(0, 2 * LIMITS.shownCharacters));
  const forFilesAndNotes = " ".repeat(maxReply / 4);
  const page = firstPage(
    json,
    maxReply,
    JSON.stringify(other) + forFilesAndNotes,
  );
  const shown = Math.min(text.length, 2 * LIMITS.shownCharacters) *
    page.length / json.length;
  const isCut = shown < text.length;
  if (!isCut && !text.includes("\ufffd")) return { text };

  const kept = isCut ? Math.floor(shown / 2) : Infinity;
  const id = crypto.randomUUID().slice(0, 8);
  const file = `${OUTPUT_FOLDER}/${name}-${id}.txt`;
  try {
    removeOldOutput(join(workspace.folder, OUTPUT_FOLDER));
    writeRegularFile(join(workspace.folder, file), bytes);
    return { text: endsOf(text, kept, ` All of it is in ${file}.`), file };
  } catch (error) {
    const cause = causeOfFileError(error);
    return {
      text: endsOf(text, kept),
      note:
        `Part of ${name} is lost, since ${file} cannot be written: ${cause}.`,
    };
  }
}

function removeOldOutput(folder: string): void {
  makeFolder(folder);
  inFolder(folder, () => {
    const age = (name: string): number => -fs.lstatSync(name).mtimeMs;
    const newestFirst = fs.readdirSync(".")
      .filter((name) => /^std(out|err)-[\da-f]{8}\.txt$/.test(name))
      .sort((a, b) => age(a) - age(b));
    for (const name of newestFirst.slice(LIMITS.spilledStreams - 1)) {
      fs.unlinkSync(name);
    }
  });
}

export function endsOf(text: string, kept: number, where = ""): string {
  if (text.length <= 2 * kept) return text;
  return `${text.slice(0, kept)}\n[${
    count(text.length - 2 * kept, "character")
  } left out.${where}]\n${text.slice(-kept)}`.toWellFormed();
}
