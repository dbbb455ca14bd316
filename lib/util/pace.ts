/**
 * Keeps long work from holding up other requests. A loop calls `await pace()`
 * between its steps. Work that the synchronous API needs too is a generator
 * instead, which `runPaced` or `runNow` takes to its end.
 */

import type { Answer } from "./answer.ts";

/** How long all long work together may hold the thread in one turn of the event loop. */
const SLICE_MS = 4;

let slice: { readonly start: number; readonly next: Promise<void> } | undefined;

/** Waits for the event loop's next turn, if the time for this turn is used up. */
export function pace(): Promise<void> | undefined {
  slice ??= { start: performance.now(), next: waitForNextTurn() };
  return performance.now() - slice.start < SLICE_MS ? undefined : slice.next;
}

/** Uses a timer, because after `setImmediate` Deno can leave stdin unread for long. */
async function waitForNextTurn(): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve));
  slice = undefined;
}

/** Work that yields wherever it may pause. */
export type Pausable<T> = Generator<void, T>;

/** Finishes the work while other requests are served. */
export async function runPaced<T>(work: Pausable<T>): Promise<T> {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
    // Waiting even where no pause is due lets other work share the slice.
    await pace();
  }
}

/** Finishes the work, and holds the thread until then. */
export function runNow<T>(work: Pausable<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** Gives the result if the work ends without a yield, and otherwise defers the rest. */
export function runOrDefer<T>(work: Pausable<T>): Answer<T> {
  const step = work.next();
  return step.done ? step.value : () => runPaced(work);
}
