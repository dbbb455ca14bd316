import { existsSync } from "node:fs";
import { stampOf } from "./paths.ts";

/** A read can fail for a passing reason, such as a lack of file descriptors. */
const RETRY_MS = 1000;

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
  let lastStamp = stampOf(path);
  let value = read();
  let retryAt = Infinity;
  return () => {
    // A stat of a missing file throws, which would cost a tenth of each call.
    if (lastStamp === undefined && !existsSync(path)) return value;
    const stamp = stampOf(path);
    const hasChanged = stamp !== lastStamp;
    if (!hasChanged && performance.now() < retryAt) return value;
    lastStamp = stamp;
    try {
      value = read();
      retryAt = Infinity;
    } catch (error) {
      retryAt = performance.now() + RETRY_MS;
      if (hasChanged) value = onError(error, value);
    }
    return value;
  };
}
