import { printable } from "./text.ts";

/** Writes one line to stderr, since stdout may be the protocol. */
export function log(line: string): void {
  console.error("%s", printable(line));
}
