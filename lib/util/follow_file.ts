import { existsSync } from "node:fs";

/** A read can fail for a passing reason, such as a lack of descriptors. */
const RETRY_MS = 1000;

/** What changes whenever a file does, or `undefined` if there is no such file. */
export function stampOf(path: string): string | undefined {
  try {
    const { ino, size, mtime, ctime } = Deno.statSync(path);
    return `${ino} ${size} ${mtime?.getTime()} ${ctime?.getTime()}`;
  } catch (error) {
    return error instanceof Deno.errors.NotFound ? undefined : "unreadable";
  }
}

/**
 * Returns a function that gives the file's latest good value, reading it again
 * whenever it has changed. Asking the disk, rather than watching it, also sees
 * a file that was replaced through a link. `onError` is called once for a change.
 */
export function followFile<T>(
  path: string,
  read: () => T,
  onError: (error: unknown, last: T) => T,
): () => T {
  let stamp = stampOf(path);
  let value = read();
  let retryAt = Infinity;
  return () => {
    // A failed stat throws, which would cost a tenth of each call.
    if (stamp === undefined && !existsSync(path)) return value;
    const now = stampOf(path);
    const hasChanged = now !== stamp;
    if (!hasChanged && performance.now() < retryAt) return value;
    [stamp, retryAt] = [now, Infinity];
    try {
      return value = read();
    } catch (error) {
      retryAt = performance.now() + RETRY_MS;
      return hasChanged ? value = onError(error, value) : value;
    }
  };
}
