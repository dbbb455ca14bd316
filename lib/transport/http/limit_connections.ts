import type { Server } from "node:http";
import type { Socket } from "node:net";
import { asObject } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import type { HttpLimits } from "./limits.ts";

/** Descriptors that connections leave for files, imports and child processes. */
const SPARE = 128;
/** Those are counted each time that the most connections so far grows by this many. */
const STEP = 32;

/**
 * Bounds the connections, and the requests on each. Past the bound, the
 * connection that has gone longest without a request gives way.
 *
 * @param folder One that the process may read.
 */
export function limitConnections(
  server: Server,
  limits: HttpLimits,
  folder: string,
): void {
  const unanswered = new Map<Socket, number>();
  /** In the order in which they fell idle. */
  const idle = new Set<Socket>();
  let bound = limits.connections;
  let nextCount = STEP;

  function forget(socket: Socket): void {
    unanswered.delete(socket);
    idle.delete(socket);
  }

  function add(socket: Socket, change: number): void {
    const before = unanswered.get(socket);
    if (before === undefined) return;
    unanswered.set(socket, before + change);
    if (before + change === 0) idle.add(socket);
    else idle.delete(socket);
    // A client may send requests without waiting, and each one takes memory.
    if (change > 0 && before > limits.pipelined) socket.destroy();
  }

  server.on("connection", (socket: Socket) => {
    unanswered.set(socket, 0);
    idle.add(socket.on("close", () => forget(socket)));
    if (unanswered.size > bound) {
      const [oldest] = idle;
      forget(oldest.destroy());
    } else if (unanswered.size >= nextCount) {
      nextCount += STEP;
      if (hasSpareDescriptors(folder)) return;
      bound = unanswered.size;
      log(
        `warning: File descriptors are short, so the limit is now ${bound} connections. Raise ulimit -n.`,
      );
    }
  });
  server.prependListener("request", ({ socket }, response) => {
    add(socket, 1);
    response.on("close", () => add(socket, -1));
  });
}

/** Deno does not tell the process's limit, so this opens that many and closes them. */
function hasSpareDescriptors(folder: string): boolean {
  using opened = new DisposableStack();
  try {
    for (let i = 0; i < SPARE; i++) opened.use(Deno.openSync(folder));
    return true;
  } catch (error) {
    return asObject(error).code !== "EMFILE";
  }
}
