/** Streams a file into or out of a workspace. It goes through the launcher, since the server may have no permission to open it. */

import { formatBytes, LIMITS } from "../../util/limits.ts";
import { messageOf } from "../../util/text.ts";
import type { Workspace, WorkspaceFile } from "../../workspace/workspace.ts";
import type { LauncherLink } from "../launcher/connection.ts";
import { CHUNK_BYTES, freeChunk } from "../launcher/frames.ts";
import type { RunContext } from "../runner.ts";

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
  /** Each is valid until the next is asked for. It throws if the file ends short. */
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** Both reject with a `TransferError`. */
export interface Transfers {
  upload(upload: Upload, context: RunContext): Promise<WorkspaceFile>;
  /** With a `version`, no other is returned. */
  download(
    file: { path: string; version?: string },
    context: RunContext,
  ): Promise<Download>;
}

export function createTransfers(
  link: LauncherLink,
  workspaceFor: (context: RunContext) => Workspace,
): Transfers {
  const underWay = new Set<{ caller: string }>();

  function countTransfer(
    { access }: RunContext,
    held: AsyncDisposableStack,
  ): void {
    const entry = { caller: access.caller.name };
    const own = [...underWay].filter(({ caller }) => caller === entry.caller);
    if (
      underWay.size >= LIMITS.transfers || own.length >= LIMITS.callerTransfers
    ) {
      throw new TransferError(
        "busy",
        `The limit is ${LIMITS.callerTransfers} transfers at once for a caller, and ${LIMITS.transfers} in all`,
      );
    }
    underWay.add(entry);
    held.defer(() => void underWay.delete(entry));
  }

  const failAs =
    (reason: TransferError["reason"]) => (error: unknown): never => {
      throw new TransferError(reason, messageOf(error));
    };

  return {
    async upload({ path, bytes, chunks }, context) {
      refuseAboveLimit(bytes);
      await using held = new AsyncDisposableStack();
      countTransfer(context, held);
      const launcher = await link.get();
      const transfer = await launcher.ask("openUpload", {
        workspace: workspaceFor(context),
        path,
      })
        .catch(failAs("refused"));
      held.defer(() => launcher.ask("closeTransfer", transfer).catch(() => {}));
      // One chunk is written while the next is gathered.
      let writing: Promise<void> | undefined;
      for await (const chunk of inLargeChunks(chunks)) {
        await writing?.catch(failAs("failed"));
        writing = launcher.ask("writeChunk", { transfer, chunk });
        writing.catch(() => {});
      }
      await writing?.catch(failAs("failed"));
      return await launcher.ask("commitUpload", transfer).catch(
        failAs("failed"),
      );
    },
    async download({ path, version }, context) {
      await using held = new AsyncDisposableStack();
      countTransfer(context, held);
      const launcher = await link.get();
      const file = await launcher.ask("openDownload", {
        workspace: workspaceFor(context),
        path,
      })
        .catch(failAs("missing"));
      held.defer(() =>
        launcher.ask("closeTransfer", file.transfer).catch(() => {})
      );
      if (version !== undefined && version !== file.version) {
        throw new TransferError("changed", "The file has changed");
      }
      async function* chunks(): AsyncGenerator<Uint8Array> {
        const readNext = () =>
          launcher.ask("readChunk", file.transfer).catch(() => undefined);
        let next = readNext();
        for (let left = file.bytes; left > 0;) {
          const { chunk } = await next ?? {};
          if (!chunk?.length) throw new Error("The file was cut short");
          next = readNext();
          yield chunk.subarray(0, left);
          left -= chunk.length;
          freeChunk(chunk);
        }
      }
      const open = held.move();
      return {
        bytes: file.bytes,
        chunks: chunks(),
        [Symbol.asyncDispose]: () => open.disposeAsync(),
      };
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

/** Each frame has a cost, so small chunks are joined. Two buffers take turns. */
async function* inLargeChunks(
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  let [room, spare] = [
    new Uint8Array(CHUNK_BYTES),
    new Uint8Array(CHUNK_BYTES),
  ];
  let [total, filled] = [0, 0];
  for await (let chunk of chunks) {
    refuseAboveLimit(total += chunk.length);
    while (chunk.length > 0) {
      const part = chunk.subarray(0, CHUNK_BYTES - filled);
      room.set(part, filled);
      filled += part.length;
      chunk = chunk.subarray(part.length);
      if (filled < CHUNK_BYTES) continue;
      yield room;
      [room, spare, filled] = [spare, room, 0];
    }
  }
  if (filled > 0) yield room.subarray(0, filled);
}
