/**
 * A certificate authority that lives in memory. It encodes its one shape of
 * certificate (RFC 5280) itself, since `@peculiar/x509` would slow the start,
 * and add many packages to the process that holds the secrets.
 */

import { Buffer } from "node:buffer";
import {
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  sign,
} from "node:crypto";
import { isIPv4 } from "node:net";

export interface Authority {
  /** Its own certificate, as PEM. */
  readonly certificate: string;
  /** @param hostnames As a URL has them. */
  issue(...hostnames: string[]): { key: string; cert: string };
}

const hex = (digits: string): Buffer => Buffer.from(digits, "hex");

/** One DER value, of less than 64 KiB. */
function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const size = length < 128
    ? [length]
    : length < 256
    ? [0x81, length]
    : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), content]);
}

const sequence = (...parts: Buffer[]): Buffer => der(0x30, ...parts);
const oid = (encoded: string): Buffer => der(0x06, hex(encoded));
const TRUE = hex("0101ff");
const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));

const EXTENSIONS = {
  subjectKey: "551d0e",
  keyUsage: "551d0f",
  altName: "551d11",
  constraints: "551d13",
  authorityKey: "551d23",
  purpose: "551d25",
};
const extension = (
  name: keyof typeof EXTENSIONS,
  value: Buffer,
  ...critical: Buffer[]
): Buffer => sequence(oid(EXTENSIONS[name]), ...critical, der(0x04, value));

const commonName = (text: string): Buffer =>
  sequence(der(0x31, sequence(oid("550403"), der(0x0c, Buffer.from(text)))));

function inDays(days: number): Buffer {
  const time = new Date(Date.now() + days * 86_400_000).toISOString();
  return der(0x17, Buffer.from(`${time.replace(/\D/g, "").slice(2, 14)}Z`));
}

function altName(hostname: string): Buffer {
  if (isIPv4(hostname)) {
    return der(0x87, Buffer.from(hostname.split(".").map(Number)));
  }
  if (!hostname.startsWith("[")) return der(0x82, Buffer.from(hostname));
  const [head, tail = ""] = hostname.slice(1, -1).split("::").map((half) =>
    half.split(":").map((group) => group.padStart(4, "0")).join("")
  );
  return der(0x87, hex(head.padEnd(32 - tail.length, "0") + tail));
}

export function createAuthority(): Authority {
  const [own, hosts] = [0, 1].map(() =>
    generateKeyPairSync("ec", { namedCurve: "P-256" })
  );
  const issuer = commonName("effector-serve sandbox");
  const keyId = randomBytes(20);

  function certify(subject: Buffer, key: KeyObject, ...more: Buffer[]): string {
    const body = sequence(
      der(0xa0, hex("020102")), // Version 3.
      der(0x02, hex("01"), randomBytes(15)),
      ECDSA_WITH_SHA256,
      issuer,
      sequence(inDays(-1), inDays(800)),
      subject,
      key.export({ type: "spki", format: "der" }),
      der(0xa3, sequence(...more)),
    );
    const signature = der(
      0x03,
      hex("00"),
      sign("sha256", body, own.privateKey),
    );
    const lines = sequence(body, ECDSA_WITH_SHA256, signature)
      .toString("base64").replace(/.{1,64}/g, "$&\n");
    return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----`;
  }

  return {
    certificate: certify(
      issuer,
      own.publicKey,
      extension("constraints", sequence(TRUE), TRUE),
      extension("keyUsage", hex("03020204"), TRUE), // Signing certificates.
      extension("subjectKey", der(0x04, keyId)),
    ),
    issue: (...hostnames) => ({
      key: `${hosts.privateKey.export({ type: "pkcs8", format: "pem" })}`,
      cert: certify(
        commonName("effector-serve proxy"),
        hosts.publicKey,
        extension("altName", sequence(...hostnames.map(altName))),
        extension("purpose", sequence(oid("2b06010505070301"))), // A server.
        extension("authorityKey", sequence(der(0x80, keyId))),
      ),
    }),
  };
}
