import { Buffer } from "node:buffer";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { JsonObject } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { count, messageOf, printable, shellWord } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Activity, Observer } from "./observer.ts";

export interface CallLog {
  readonly observer: Observer;
  /** Adds a line, with the time in front of these fields. */
  add(fields: JsonObject): void;
  /** Why the last write failed, if it did. */
  problem(): string | undefined;
  /** Writes what is still held. */
  close(): Promise<void>;
}

/** A request by one of these that reaches no skill was refused, and gets a line too. */
const USES = new Set([
  "tools/call",
  "prompts/get",
  "resources/read",
  "GET /files",
  "HEAD /files",
  "PUT /files",
]);
const BATCH_MS = 20;
const RETRY_MS = 1000;
const MAX_HELD_LINES = 100_000;

/**
 * Adds a line of JSON to a file for each call, prompt, file read and refusal.
 * The file is opened for each batch, so that it can be moved away at any time.
 *
 * @throws {UsageError} if Deno does not let the file be written.
 */
export async function openCallLog(path: string): Promise<CallLog> {
  if (denoGrant("write", [path]) !== "granted") {
    throw new UsageError(
      `To write the call log, start Deno with ${
        shellWord(`--allow-write=${path}`)
      }.`,
    );
  }
  const hasInner = new WeakSet<Activity>();
  const held: string[] = [];
  /** What is left of the lines that were taken for writing, and how many those were. */
  let [unwritten, taken] = [Buffer.alloc(0), 0];
  let lost = 0;
  let problem: string | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let writing = Promise.resolve();

  async function write(): Promise<void> {
    unwritten = Buffer.concat([unwritten, Buffer.from(held.join(""))]);
    taken += held.splice(0).length;
    try {
      using file = await Deno.open(path, { append: true, create: true });
      // One write, so that lines stay whole in a file that replicas share. A
      // disk that fills up takes only a part, which must not be written again.
      while (unwritten.length > 0) {
        unwritten = unwritten.subarray(await file.write(unwritten));
      }
      taken = 0;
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
    if (held.length + taken >= MAX_HELD_LINES) return void lost++;
    // JSON leaves raw some characters that a terminal obeys.
    const line = JSON.stringify({ time: new Date().toISOString(), ...fields });
    held.push(`${printable(line)}\n`);
    timer ??= setTimeout(flush, BATCH_MS);
  }

  const observer: Observer = (activity) => {
    const { kind, method, parent } = activity;
    if (parent) hasInner.add(parent);
    if (kind === "request" && !USES.has(method)) return undefined;
    return ({ caller, skill, script, status, durationMs }) => {
      const isWrapper = kind === "request" || kind === "tool";
      if (isWrapper && hasInner.has(activity)) return;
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
        held.length + lost;
      if (lacking > 0) {
        log(`error: The call log lacks its last ${count(lacking, "line")}.`);
      }
    },
  };
}
