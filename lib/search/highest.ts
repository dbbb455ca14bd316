/** The positions of the `count` highest scores above 0, best first. Ties keep their order. */
export function highest(scores: Float64Array, count: number): number[] {
  const best: number[] = [];
  const trim = (): void => {
    best.sort((a, b) => scores[b] - scores[a]).splice(count);
  };
  // Most scores fall under the floor, so a long list is never sorted.
  let floor = 0;
  for (let at = 0; at < scores.length && count > 0; at++) {
    if (scores[at] > floor && best.push(at) >= 2 * count) {
      trim();
      floor = scores[best[count - 1]];
    }
  }
  trim();
  return best;
}
