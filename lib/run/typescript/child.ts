import { Buffer } from "node:buffer";
import {
  asObject,
  isString,
  nestsDeeperThan,
  parseJson,
} from "../../util/json.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { readLines, TOO_LONG } from "../../util/lines.ts";
import { messageOf, truncate } from "../../util/text.ts";
import { RunError } from "../runner.ts";
import type { ChildCall, ChildSetup } from "./bootstrap.ts";
import type { PipedProcess } from "./piped_process.ts";

/** One confined `deno` process. Nothing that it writes is trusted. */
export interface Child extends Pick<PipedProcess, "notes"> {
  /** Resolves with the skill's output. Only a call in progress keeps the server alive. */
  call(input: unknown): Promise<unknown>;
  /** Ends the process and all that it started, and resolves once it has ended. */
  stop(): Promise<void>;
  /** Stops the process, for this cause, unless the skill's thread soon responds. */
  stopIfStuck(cause: string): void;
  /** False from the moment it is known to be ending. */
  isAlive(): boolean;
}

/** How long a thread may go without responding, once that is in doubt. */
const PATIENCE_MS = 2000;
const MAX_LOG_BYTES = 64 * 1024;
/** The output is JSON text inside a JSON string, which can double its size. */
const MAX_LINE_BYTES = 2 * LIMITS.outputBytes + 1024;
const TOO_LARGE = `its output passes the limit of ${
  formatBytes(LIMITS.outputBytes)
}`;

/** Speaks to a process that runs the relay. */
export function startChild(
  process: PipedProcess,
  setup: ChildSetup,
  log: (line: string) => void,
): Child {
  const open = new Map<unknown, PromiseWithResolvers<unknown>>();
  let nextId = 0;
  let logBudget = MAX_LOG_BYTES;
  let outOfMemory = false;
  let endedBy: string | undefined;

  const send = (message: unknown): void =>
    process.send(`${JSON.stringify(message)}\n`);

  function fail(cause: string): void {
    endedBy ??= cause;
    for (const call of open.values()) call.reject(new RunError(endedBy));
    open.clear();
  }

  /** The end of stdin tells the child to clear up and exit. A signal would skip that. */
  function stop(cause = "it was stopped"): Promise<void> {
    if (endedBy !== undefined) return ended;
    fail(cause);
    process.hold(true);
    process.send();
    const timer = setTimeout(process.kill, 5 * PATIENCE_MS);
    return ended.finally(() => clearTimeout(timer));
  }

  function print(line: string | typeof TOO_LONG): void {
    if (line === TOO_LONG || line === "") return;
    outOfMemory ||= /^# Fatal (JavaScript|process) out of memory/.test(line);
    if (logBudget < 0 || outOfMemory) return;
    logBudget -= line.length + 40;
    log(logBudget < 0 ? "(further output is not shown)" : truncate(line, 2000));
  }

  function receive(line: string | typeof TOO_LONG): void {
    if (line === TOO_LONG || !line.startsWith(setup.marker)) return print(line);
    const { id, json = "null", error, tooLarge } = asObject(
      parseJson(line.slice(setup.marker.length)),
    );
    if (id === undefined) {
      return void stop(
        isString(error)
          ? explain(error)
          : "it sent a reply that cannot be read",
      );
    }
    const call = open.get(id);
    open.delete(id);
    const output = isString(json) && !tooLarge &&
        Buffer.byteLength(json) <= LIMITS.outputBytes
      ? parseJson(json)
      : undefined;
    if (isString(error)) {
      const status = error.startsWith("NotCapable") ? "denied" : "failed";
      call?.reject(new RunError(explain(error), status));
    } else if (output === undefined) call?.reject(new RunError(TOO_LARGE));
    else if (nestsDeeperThan(output, LIMITS.nesting)) {
      call?.reject(
        new RunError(
          `its output passes the limit of ${LIMITS.nesting} levels`,
        ),
      );
    } else call?.resolve(output);
  }

  async function* slowed(
    stream: ReadableStream<Uint8Array>,
  ): AsyncGenerator<Uint8Array> {
    for await (const chunk of stream) {
      yield chunk;
      // A flood of printing would otherwise take the server's whole thread.
      if (logBudget < 0) await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }
  async function follow(
    chunks: AsyncIterable<Uint8Array>,
    maxBytes: number,
    take: typeof print,
  ): Promise<void> {
    for await (const line of readLines(chunks, maxBytes)) take(line);
  }
  const drained = Promise.allSettled([
    follow(process.stdout, MAX_LINE_BYTES, receive),
    follow(slowed(process.stderr), MAX_LOG_BYTES, print),
  ]);

  const ended = process.ended.then(async (how) => {
    await drained;
    return outOfMemory
      ? `it ran out of memory: the heap limit is ${LIMITS.heapMegabytes} MB`
      : `its process ended with ${how}`;
  }, messageOf).then((cause) => {
    fail(cause);
    process.hold(false);
  });

  function ask(input?: unknown): Promise<unknown> {
    if (endedBy !== undefined) return Promise.reject(new RunError(endedBy));
    const call: ChildCall = { id: nextId++, input };
    const result = Promise.withResolvers<unknown>();
    send(call);
    open.set(call.id, result);
    return result.promise;
  }

  send(setup);
  return {
    call(input) {
      process.hold(true);
      return ask(input ?? null).finally(() => {
        if (endedBy === undefined) process.hold(false);
      });
    },
    notes: process.notes,
    stop: () => stop(),
    stopIfStuck(cause) {
      const timer = setTimeout(stop, PATIENCE_MS, cause);
      ask().catch(() => {}).finally(() => clearTimeout(timer));
    },
    isAlive: () => endedBy === undefined,
  };
}

/** Deno's advice to pass a flag is wrong here: the manifest decides. */
function explain(error: string): string {
  return truncate(error, 2000).replace(
    /,? run again with the --allow-\w+ flag/,
    ", which the skill does not declare under [effector.permissions]",
  ).replace(
    /Failed to spawn .*not found$/,
    "$&. Either it is not installed, or the skill does not declare it",
  );
}
