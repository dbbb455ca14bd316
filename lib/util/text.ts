/** Orders by code unit, so that results are the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Shortens to at most `length` code units, never inside a character. */
export function truncate(text: string, length: number): string {
  if (text.length <= length) return text;
  return text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "") + "…";
}

/** `1 skill`, `2,000 skills`. */
export function count(amount: number, noun: string): string {
  const digits = String(amount).replace(/\B(?=(\d{3})+$)/g, ",");
  return `${digits} ${noun}${amount === 1 ? "" : "s"}`;
}

/** `512 B`, `1.2 KB`, `35 MB`. */
export function roughSize(bytes: number): string {
  const power = Math.min(Math.floor((String(bytes).length - 1) / 3), 3);
  const amount = bytes / 1000 ** power;
  const digits = amount.toFixed(power > 0 && amount < 10 ? 1 : 0);
  return `${digits} ${["B", "KB", "MB", "GB"][power]}`;
}

/** An outsider's text inside a message: quoted, escaped and short. */
export function quote(text: string): string {
  return JSON.stringify(truncate(text, 200));
}

/** `networkHosts` becomes `network-hosts`. */
export function kebabCase(name: string): string {
  return name.replace(/[A-Z]/g, "-$&").toLowerCase();
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** One line that cannot move the cursor, recolour or reorder a terminal, and that XML can hold. */
export function printable(text: string): string {
  return text.replace(/[\t\n\r]+/g, " ").replace(
    /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu,
    (character) =>
      `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Makes a word safe to paste into a POSIX shell. */
export function shellWord(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export function withoutAccents(text: string): string {
  // Normalising takes quadratic time over a long run of marks, which no language has.
  return text.replace(/([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu, "$1")
    .normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
}

/** A true copy. A slice of a string keeps the whole string in memory. */
export function copyOfText(text: string): string {
  return JSON.parse(JSON.stringify(text));
}
