import { count, printable } from "./text.ts";

/** Past this many unwritten characters, further lines are dropped. */
const BACKLOG = 256 * 1024;
/** How long an exit waits for a reader of stderr. */
const FLUSH_MS = 1000;

let queued = false;
let backlog: string[] = [];
let backlogLength = 0;
let writing: Promise<void> | undefined;
let dropped = 0;
let droppedAndReported = 0;

/** Writes one line to stderr, since stdout may be the protocol. It never throws. */
export function log(line: string): void {
  const text = printable(line);
  if (!queued) {
    try {
      console.error("%s", text);
    } catch {
      dropped++;
    }
  } else if (backlogLength > BACKLOG) dropped++;
  else {
    backlog.push(text);
    backlogLength += text.length + 1;
    writing ??= writeBacklog();
  }
}

/**
 * From now on, lines are dropped rather than waited for. A server needs this,
 * while a command that runs once should wait for a slow reader and lose nothing.
 */
export function logWithoutBlocking(): void {
  queued = true;
}

/** How many lines could not be written since the process started. */
export function droppedLogLines(): number {
  return dropped;
}

/** Resolves when every line is written, or after a moment if none is being read. */
export async function flushLog(): Promise<void> {
  const late = Promise.withResolvers<void>();
  const timer = setTimeout(late.resolve, FLUSH_MS);
  await Promise.race([writing, late.promise]);
  clearTimeout(timer);
}

async function writeBacklog(): Promise<void> {
  do {
    const lines = backlog;
    [backlog, backlogLength] = [[], 0];
    const unreported = dropped - droppedAndReported;
    const notice = unreported === 0 ? [] : [
      `Dropped ${count(unreported, "log line")} that stderr did not take.`,
    ];
    if (await write([...lines, ...notice])) droppedAndReported += unreported;
    else dropped += lines.length;
  } while (backlog.length > 0);
  writing = undefined;
}

async function write(lines: readonly string[]): Promise<boolean> {
  const bytes = new TextEncoder().encode(`${lines.join("\n")}\n`);
  try {
    for (let sent = 0; sent < bytes.length;) {
      sent += await Deno.stderr.write(bytes.subarray(sent));
    }
    return true;
  } catch {
    return false;
  }
}

let progressLoggedAt = Date.now();

/** Redraws one line on a terminal, and elsewhere logs it every ten seconds. An empty text clears it. */
export function showProgress(text: string): void {
  if (Deno.stderr.isTerminal()) {
    Deno.stderr.writeSync(
      new TextEncoder().encode(`\r\x1b[K${printable(text)}`),
    );
  } else if (text && Date.now() - progressLoggedAt > 10_000) {
    progressLoggedAt = Date.now();
    log(text);
  }
}
