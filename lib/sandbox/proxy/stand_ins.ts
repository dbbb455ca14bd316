/** Puts secrets into a request in place of their stand-ins. All text here is bytes, as Latin-1. */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { unescape } from "node:querystring";
import type { Recipient } from "../../skills/permissions/grant_table.ts";
import { covers, hostAndPortOf } from "../../skills/permissions/scope.ts";
import type { Secret } from "./rules.ts";
import type { Mask } from "./scrub.ts";

export interface HeldSecret extends Secret {
  readonly standIn: string;
}

export interface RequestHead {
  readonly path: string;
  readonly headers: readonly (readonly [name: string, value: string])[];
}

const bytesOf = (text: string): string => Buffer.from(text).toString("latin1");

/**
 * A stand-in is worth nothing outside its sandbox. It is the same in every
 * run, so that a script may store it, and as long as its secret where it can
 * be, so that an echo turns back into it.
 */
export function withStandIn(secret: Secret): HeldSecret {
  const length = Math.max(Buffer.byteLength(secret.value), 24);
  const filler = createHash("sha256").update(secret.name).digest("hex");
  return { ...secret, standIn: "standin".padEnd(length, filler) };
}

/** The entries by which a secret may go to this scheme, host and port. */
export function recipientsAt({ recipients }: Secret, origin: URL): Recipient[] {
  return recipients.filter(({ host, allowsHttp }) =>
    (allowsHttp || origin.protocol === "https:") &&
    covers("net", host, hostAndPortOf(origin))
  );
}

/** Applies `change` to a header's value, or for Basic auth to the login inside it. */
function inHeader(value: string, change: (text: string) => string): string {
  const [, scheme, encoded] = /^(Basic +)([\w+/]+=*)$/i.exec(value) ?? [];
  const login = encoded && Buffer.from(encoded, "base64").toString("latin1");
  const changed = login && change(login);
  return changed === login ? change(value) : scheme + btoa(changed);
}

/**
 * @returns The head to send, what must not come back, and the secrets whose
 * stand-ins were left in it.
 */
export function reveal(
  secrets: readonly HeldSecret[],
  origin: URL,
  asked: RequestHead,
): { head: RequestHead; masks: Mask[]; unused: HeldSecret[] } {
  let { path, headers } = asked;
  const masks: Mask[] = [];
  for (const secret of secrets) {
    const recipients = recipientsAt(secret, origin);
    if (recipients.length === 0) continue;
    const { standIn } = secret;
    const value = bytesOf(secret.value);
    const inQuery = encodeURIComponent(secret.value);
    masks.push([value, standIn]);
    if (inQuery !== value) masks.push([inQuery, standIn]);
    headers = headers.map(([name, text]) => [
      name,
      inHeader(text, (text) => text.replaceAll(standIn, () => value)),
    ]);
    path = path.replace(
      /\?.*/s,
      (query) =>
        query.replace(
          /[?&]([^=&]*)=[^&]*/g,
          (pair, name) =>
            recipients.some(({ parameter }) => parameter === unescape(name))
              ? pair.replaceAll(standIn, inQuery)
              : pair,
        ),
    );
  }
  headers.forEach(([, sent], at) => {
    const [, given] = asked.headers[at];
    if (sent === given || !/^Basic /i.test(sent)) return;
    masks.push([sent.slice(6).trim(), given.slice(6).trim()]);
  });
  const unused = secrets.filter(({ standIn }) =>
    path.includes(standIn) ||
    headers.some(([, text]) =>
      inHeader(text, (text) => text.replace(standIn, "")) !== text
    )
  );
  return { head: { path, headers }, masks, unused };
}
