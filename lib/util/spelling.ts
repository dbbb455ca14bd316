import { compareText } from "./text.ts";

/** A word without its letter case and separators: `Env_Read` is `envread`. */
export function bareWord(word: string): string {
  return word.toLowerCase().replace(/[-_\s]/g, "");
}

/** Edits that turn `a` into `b`, a swap counting as one; `Infinity` past `most`. */
export function editDistance(a: string, b: string, most: number): number {
  if (Math.abs(a.length - b.length) > most) return Infinity;
  let before: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const swapped = i > 0 && j > 0 && a[i] === b[j - 1] && a[i - 1] === b[j];
      row.push(Math.min(
        row[j] + 1,
        above[j + 1] + 1,
        above[j] + (a[i] === b[j] ? 0 : 1),
        swapped ? before[j - 1] + 1 : Infinity,
      ));
    }
    if (Math.min(...row) > most) return Infinity;
    [before, above] = [above, row];
  }
  return above[b.length] > most ? Infinity : above[b.length];
}

/** The few candidates that `word` is most likely a slip for, best first. */
export function nearest(
  word: string,
  candidates: Iterable<string>,
  limit = 3,
): string[] {
  const typed = bareWord(word.slice(0, 80));
  const most = Math.min(4, Math.ceil(typed.length / 3));
  const near: { candidate: string; distance: number }[] = [];
  for (const candidate of candidates) {
    const known = bareWord(candidate);
    const overlaps = Math.min(typed.length, known.length) > 2 &&
      (known.includes(typed) || typed.includes(known));
    const distance = Math.min(
      editDistance(typed, known, most),
      overlaps ? most + 1 : Infinity,
    );
    if (distance < Infinity) near.push({ candidate, distance });
  }
  return near
    .sort((a, b) =>
      a.distance - b.distance || compareText(a.candidate, b.candidate)
    )
    .slice(0, limit)
    .map(({ candidate }) => candidate);
}

/** ` Did you mean x?`, or nothing when no candidate is near. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const [best] = nearest(word, candidates, 1);
  return best === undefined ? "" : ` Did you mean ${best}?`;
}
