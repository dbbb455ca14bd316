/**
 * Streams a file into or out of a workspace. The server may have no permission
 * to open it, and the launcher's pipes carry everyone's calls, so each transfer
 * has a process of its own.
 */

import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { TRANSFER_ARGUMENT } from "../../util/program.ts";
import { RunError } from "../run_error.ts";
import type { RunContext } from "../runner.ts";
import type { LauncherLink } from "./connect_launcher.ts";
import {
  FRAME_HEADER_BYTES,
  type Located,
  type Stored,
  type Workspace,
  type WorkspaceFile,
} from "./messages.ts";
import { spawnTrusted } from "./start_launcher.ts";

export class TransferError extends Error {
  constructor(
    readonly reason:
      | "refused"
      | "missing"
      | "changed"
      | "too large"
      | "busy"
      | "failed",
    message: string,
  ) {
    super(message);
  }
}

export interface Upload {
  readonly path: string;
  /** How many bytes were announced, or 0. */
  readonly bytes: number;
  /** If it throws, the old file stays. */
  readonly chunks: AsyncIterable<Uint8Array>;
}

export interface Download extends AsyncDisposable {
  readonly bytes: number;
  /** Each is overwritten by the next. It throws where it ends short. */
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** Both reject with a `TransferError`. */
export interface Transfers {
  upload(upload: Upload, context: RunContext): Promise<WorkspaceFile>;
  /** With a `version`, no other is given. */
  download(
    file: { path: string; version?: string },
    context: RunContext,
  ): Promise<Download>;
}

/** An upload goes on in pieces of about this size, since each write has a cost. */
const FRAME_BYTES = 256 * 1024;

export function createTransfers(
  deno: string,
  link: LauncherLink,
  workspaceFor: (context: RunContext) => Workspace,
): Transfers {
  const callers = new Set<{ name: string }>();

  async function locate(
    path: string,
    writes: boolean,
    context: RunContext,
  ): Promise<Located> {
    const workspace = workspaceFor(context);
    const launcher = await link.get();
    return await launcher.ask("locate", { workspace, path, writes }).catch(
      (error) => {
        if (!(error instanceof RunError && launcher.isAlive())) throw error;
        throw new TransferError(writes ? "refused" : "missing", error.message);
      },
    );
  }

  async function start(file: Located, { access: { caller } }: RunContext) {
    const own = [...callers].filter(({ name }) => name === caller.name);
    if (
      callers.size >= LIMITS.transfers || own.length >= LIMITS.callerTransfers
    ) {
      throw new TransferError(
        "busy",
        `The limit is ${LIMITS.callerTransfers} transfers at once for a caller, and ${LIMITS.transfers} in all`,
      );
    }
    const slot = { name: caller.name };
    callers.add(slot);
    const child = await spawnTrusted(
      deno,
      JSON.stringify(file),
      TRANSFER_ARGUMENT,
    )
      .catch((error) => {
        callers.delete(slot);
        throw error;
      });
    const [stdin, stdout] = [
      child.stdin.getWriter(),
      child.stdout.getReader({ mode: "byob" }),
    ];
    return {
      stdin,
      stdout,
      /** It ends when its pipes do, and first removes what it has half written. */
      async [Symbol.asyncDispose]() {
        await Promise.allSettled([stdin.close(), stdout.cancel()]);
        await child.status;
        callers.delete(slot);
      },
    };
  }

  return {
    async upload({ path, bytes, chunks }, context) {
      refuseAboveLimit(bytes);
      const file = await locate(path, true, context);
      await using child = await start(file, context);
      for await (const frame of framesOf(chunks)) {
        // It stops reading when it cannot write, and its answer says why.
        if (await child.stdin.write(frame).catch(() => true)) break;
      }
      const { value = [] } = await child.stdout.read(
        new Uint8Array(FRAME_BYTES),
      );
      const stored: Stored = JSON.parse(Buffer.from(value).toString());
      if ("error" in stored) throw new TransferError("failed", stored.error);
      return stored;
    },
    async download({ path, version }, context) {
      const file = await locate(path, false, context);
      const { bytes, version: now } = file.found!;
      if (version !== undefined && version !== now) {
        throw new TransferError("changed", "The file has changed");
      }
      const child = await start(file, context);
      async function* chunks(): AsyncGenerator<Uint8Array> {
        let room = new ArrayBuffer(2 * FRAME_BYTES);
        for (let left = bytes; left > 0;) {
          const { value, done } = await child.stdout.read(new Uint8Array(room));
          if (done) throw new Error("The file was changed or cut short");
          room = value.buffer;
          left -= value.length;
          yield value;
        }
      }
      return { ...child, bytes, chunks: chunks() };
    },
  };
}

function refuseAboveLimit(bytes: number): void {
  if (bytes <= LIMITS.transferBytes) return;
  throw new TransferError(
    "too large",
    `The file passes the limit of ${formatBytes(LIMITS.transferBytes)}`,
  );
}

/** Each frame begins with its length. Only an empty one ends the file: a pipe also ends when the server dies. */
async function* framesOf(
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const frame = Buffer.alloc(FRAME_HEADER_BYTES + FRAME_BYTES);
  let [total, end] = [0, FRAME_HEADER_BYTES];
  function take(): Uint8Array {
    const full = frame.subarray(0, end);
    frame.writeUInt32LE(end - FRAME_HEADER_BYTES);
    end = FRAME_HEADER_BYTES;
    return full;
  }
  for await (let chunk of chunks) {
    refuseAboveLimit(total += chunk.length);
    while (chunk.length > 0) {
      const part = chunk.subarray(0, frame.length - end);
      frame.set(part, end);
      end += part.length;
      chunk = chunk.subarray(part.length);
      if (end === frame.length) yield take();
    }
  }
  if (end > FRAME_HEADER_BYTES) yield take();
  yield take();
}
