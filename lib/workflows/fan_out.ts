import { type Answer, resultOf } from "../util/answer.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import type { StepContext, Stop } from "./run.ts";

/** Works on the items side by side, and lists the outputs in order. The first failure stops the rest. */
export function fanOut<T>(
  items: readonly T[],
  outer: StepContext,
  work: (item: T, context: StepContext, index: number) => Answer<Stop>,
): Answer<Stop> {
  return async () => {
    const { run } = outer;
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, outer.signal ?? stop.signal]);
    const context = { ...outer, signal };
    const output: unknown[] = [];
    let [next, size] = [0, 0];
    let failure: Stop | undefined;
    let thrown: unknown;
    const fail = (ending: Stop): void => {
      failure ??= ending;
      stop.abort();
    };

    // The first worker is the branch that got here, so nested lists cannot starve each other.
    async function worker(): Promise<void> {
      const others: Promise<unknown>[] = [];
      while (next < items.length && !failure) {
        const index = next++;
        const pending = Promise.try(() =>
          resultOf(work(items[index], context, index))
        );
        if (next < items.length && run.branches > 0) {
          run.branches--;
          others.push(worker().finally(() => run.branches++));
        }
        const ending = await pending.catch((error): Stop => {
          thrown ??= error;
          return { status: "failed", message: "" };
        });
        if (ending.status === "instructions") {
          const message =
            "Its code was not run, and instructions cannot be followed inside parallel or each. It runs with --allow-run=deno, or --scripts for Python.";
          fail({ status: "failed", message, at: ending.at });
        } else if (ending.status !== "ok") fail(ending);
        else if (
          (size += JSON.stringify(output[index] = ending.output).length) >
            LIMITS.outputBytes
        ) {
          const limit = formatBytes(LIMITS.outputBytes);
          fail({
            status: "failed",
            message: `The list of outputs passes the limit of ${limit}`,
          });
        }
      }
      await Promise.all(others);
    }

    await worker();
    if (thrown) throw thrown;
    return failure ?? { status: "ok", output };
  };
}
