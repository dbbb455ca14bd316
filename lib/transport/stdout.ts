import { Buffer } from "node:buffer";

/** Past this much unsent output, the server takes no more requests. */
const BACKLOG_BYTES = 1024 * 1024;

/** Writes whole lines to stdout, in order. */
export interface Output {
  write(line: string): void;
  /** Resolves once everything is written, or can never be. */
  flushed(): Promise<void>;
  isBackedUp(): boolean;
}

export interface OutputOptions {
  /**
   * Whether the process may stand still until the line is taken. Handing it to
   * another thread instead costs about as much as the rest of a call.
   */
  mayBlock(): boolean;
  /** Called once, if the reader goes away. */
  onBroken(): void;
}

export function createOutput({ mayBlock, onBroken }: OutputOptions): Output {
  const encoder = new TextEncoder();
  /** Most lines fit here, which saves allocating memory for each. */
  const scratch = new Uint8Array(64 * 1024);
  let queue: Uint8Array[] = [];
  let unsent = 0;
  let flushing: Promise<void> | undefined;
  let broken = false;

  function giveUp(): void {
    [broken, queue, unsent] = [true, [], 0];
    onBroken();
  }

  function writeNow(text: string): void {
    const { read, written } = encoder.encodeInto(text, scratch);
    const bytes = read === text.length
      ? scratch.subarray(0, written)
      : encoder.encode(text);
    try {
      for (let sent = 0; sent < bytes.length;) {
        sent += Deno.stdout.writeSync(bytes.subarray(sent));
      }
    } catch {
      giveUp();
    }
  }

  async function flush(): Promise<void> {
    try {
      while (queue.length > 0) {
        const bytes = Buffer.concat(queue.splice(0));
        for (let sent = 0; sent < bytes.length;) {
          sent += await Deno.stdout.write(bytes.subarray(sent));
        }
        unsent -= bytes.length;
      }
    } catch {
      giveUp();
    }
    flushing = undefined;
  }

  return {
    write(line) {
      if (broken) return;
      if (!flushing && mayBlock()) return writeNow(`${line}\n`);
      const bytes = encoder.encode(`${line}\n`);
      queue.push(bytes);
      unsent += bytes.length;
      flushing ??= flush();
    },
    flushed: () => flushing ?? Promise.resolve(),
    isBackedUp: () => unsent > BACKLOG_BYTES,
  };
}
