import { createHash } from "node:crypto";

/** The form in which a token is stored and looked up: its SHA-256, in hexadecimal. */
export function digestOf(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}
