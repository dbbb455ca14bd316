import { table } from "../../lib/cli/output/terminal.ts";

/** Runs the contenders in turn, round after round, and gives each one's median. */
export async function race<K extends string>(
  rounds: number,
  contenders: Record<K, () => Promise<number>>,
  warmUp = 1,
): Promise<Record<K, number>> {
  const entries = Object.entries<() => Promise<number>>(contenders).map((
    [name, measure],
  ) => ({ name, measure, samples: [] as number[] }));
  for (let round = -warmUp; round < rounds; round++) {
    for (const { measure, samples } of entries) {
      const sample = await measure();
      if (round >= 0) samples.push(sample);
    }
  }
  return Object.fromEntries(
    entries.map(({ name, samples }) => [
      name,
      median(samples),
    ]),
  ) as Record<K, number>;
}

/** The longest that a request waits, when it is sent again and again until the work has ended. */
export async function longestWait(
  work: Promise<unknown>,
  request: () => Promise<number>,
): Promise<number> {
  let [isBusy, longest] = [true, 0];
  const ended = work.finally(() => isBusy = false);
  while (isBusy) longest = Math.max(longest, await request());
  await ended;
  return longest;
}

export const median = (samples: number[]): number =>
  samples.toSorted((a, b) => a - b)[samples.length >> 1];

const rows = [["MEASURE", "MEDIAN", "BASELINE", "", "RATIO", "TARGET", ""]];

export function report(
  measure: string,
  value: number,
  baselineName: string,
  baseline: number,
  target?: number,
  unit = "ms",
): void {
  const amount = (n: number) => `${n.toFixed(n < 10 ? 2 : 0)} ${unit}`;
  const verdict = target
    ? [target.toFixed(2), value / baseline <= target ? "met" : "missed"]
    : ["", ""];
  rows.push([
    measure,
    amount(value),
    baselineName,
    amount(baseline),
    (value / baseline).toFixed(2),
    ...verdict,
  ]);
}

export function printReport(): void {
  if (rows.length > 1) console.log(table(rows));
}
