import { Buffer } from "node:buffer";
import { isStandardStream } from "../../policy/config/settings.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { JsonObject } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { count, messageOf, printable, shellWord } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Activity, Observer } from "./observe.ts";

export interface CallLog {
  readonly observer: Observer;
  /** Adds a line, with the time in front of these fields. */
  add(fields: JsonObject): void;
  /** Why the last write failed, if it did. */
  problem(): string | undefined;
  /** Writes the lines that are still queued. */
  close(): Promise<void>;
}

/** These get a line even when they reach no skill. */
const LOGGED_METHODS = new Set([
  "tools/call",
  "prompts/get",
  "resources/read",
  "GET /files",
  "HEAD /files",
  "PUT /files",
]);
const BATCH_MS = 20;
const RETRY_MS = 1000;
const MAX_QUEUED_LINES = 100_000;

/**
 * Adds a line of JSON to a file for each call, prompt, file read and refusal.
 * The file is opened for each batch, so that it can be moved away at any time.
 *
 * @throws {UsageError} if Deno does not let the file be written.
 */
export async function openCallLog(path: string): Promise<CallLog> {
  // A container's streams may be sockets, or another user's pipes, which cannot be opened by name.
  const stream = isStandardStream(path) &&
    (path === "/dev/stdout" ? Deno.stdout : Deno.stderr);
  if (!stream && denoGrant("write", [path]) !== "granted") {
    const flag = shellWord(`--allow-write=${path}`);
    throw new UsageError(`To write the call log, start Deno with ${flag}.`);
  }
  const hasChild = new WeakSet<Activity>();
  const queued: string[] = [];
  /** What a failed write left over, and how many lines went into it. */
  let [unwritten, unwrittenLines] = [Buffer.alloc(0), 0];
  let lost = 0;
  let problem: string | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let writing = Promise.resolve();

  async function write(): Promise<void> {
    unwritten = Buffer.concat([unwritten, Buffer.from(queued.join(""))]);
    unwrittenLines += queued.splice(0).length;
    try {
      using opened = stream
        ? undefined
        : await Deno.open(path, { append: true, create: true });
      const file = stream || opened!;
      // One write, so that lines stay whole in a file that replicas share. A
      // disk that fills up takes only a part, which must not be written again.
      while (unwritten.length > 0) {
        unwritten = unwritten.subarray(await file.write(unwritten));
      }
      unwrittenLines = 0;
      if (problem) {
        log(`The call log is written again; ${count(lost, "line")} lost.`);
      }
      [problem, lost] = [undefined, 0];
    } catch (error) {
      const cause = `The call log cannot be written: ${messageOf(error)}`;
      if (cause !== problem) log(`error: ${problem = cause}`);
      Deno.unrefTimer(timer ??= setTimeout(flush, RETRY_MS));
    }
  }

  function flush(): Promise<void> {
    clearTimeout(timer);
    timer = undefined;
    return writing = writing.then(write);
  }

  function add(fields: JsonObject): void {
    if (queued.length + unwrittenLines >= MAX_QUEUED_LINES) return void lost++;
    // JSON leaves raw some characters that a terminal obeys.
    const line = JSON.stringify({ time: new Date().toISOString(), ...fields });
    queued.push(`${printable(line)}\n`);
    timer ??= setTimeout(flush, BATCH_MS);
  }

  const observer: Observer = (activity) => {
    const { kind, method, parent } = activity;
    if (parent) hasChild.add(parent);
    if (kind === "request" && !LOGGED_METHODS.has(method)) return undefined;
    return ({ caller, skill, script, status, durationMs }) => {
      // A request that reached a skill is logged as that skill alone.
      const isWrapper = kind === "request" || kind === "tool";
      if (isWrapper && hasChild.has(activity)) return;
      add({
        caller,
        method,
        skill,
        skills: activity.skills,
        script,
        packages: activity.packages,
        outcome: status,
        durationMs: Math.round(durationMs * 1000) / 1000,
        traceId: activity.traceId,
      });
    };
  };

  await flush();
  return {
    observer,
    add,
    problem: () => problem,
    async close() {
      await flush();
      clearTimeout(timer);
      const lacking = unwritten.toString().split("\n").length - 1 +
        queued.length + lost;
      if (lacking > 0) {
        log(`error: The call log lacks its last ${count(lacking, "line")}.`);
      }
    },
  };
}
