import { fromWorkspace } from "../../sandbox/mounts_for.ts";
import { LIMITS } from "../../util/limits.ts";
import { RunError } from "../run_error.ts";

/** Waits until no earlier call holds one of these paths, and holds them until disposed of. */
export type TakeTurn = (
  workspace: string,
  paths: readonly string[],
  signal?: AbortSignal,
) => Promise<Disposable>;

/** Calls whose `files` name the same path take turns, so that each reads its own content. */
export function fileTurns(): TakeTurn {
  const last = new Map<string, Promise<unknown>>();
  const waiting = new Map<string, number>();
  return async (workspace, paths, signal) => {
    const keys = paths.map((path) => fromWorkspace(workspace, path));
    const earlier = Promise.all(keys.map((key) => last.get(key)));
    const released = Promise.withResolvers<void>();
    const turn = { [Symbol.dispose]: released.resolve };
    const mustWait = keys.some((key) => last.has(key));
    const others = waiting.get(workspace) ?? 0;
    if (mustWait && others >= LIMITS.waitingCalls) {
      throw new RunError(
        `the server is busy: the limit is ${LIMITS.waitingCalls} calls that wait for their files. Try again`,
      );
    }
    const done: Promise<unknown> = Promise.all([earlier, released.promise])
      .then(() =>
        keys.forEach((key) => last.get(key) === done && last.delete(key))
      );
    for (const key of keys) last.set(key, done);
    if (!mustWait) return turn;

    waiting.set(workspace, others + 1);
    const cancel = (): void => released.resolve();
    signal?.addEventListener("abort", cancel);
    // A call that is cancelled goes on to the scheduler, which refuses it.
    await Promise.race([earlier, released.promise]);
    signal?.removeEventListener("abort", cancel);
    waiting.set(workspace, waiting.get(workspace)! - 1);
    return turn;
  };
}
