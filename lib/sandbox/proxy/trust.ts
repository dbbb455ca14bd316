/** Which certificate authorities the proxy and a run trust. */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import tls from "node:tls";
import { resolveLinks } from "../../util/paths.ts";
import type { Mount } from "../mounts.ts";

/** Each of these takes the place of a program's own list. */
const WHOLE_LIST = [
  "SSL_CERT_FILE",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "AWS_CA_BUNDLE",
  "HTTPLIB2_CA_CERTS",
  "PIP_CERT",
];
const ADDED_TO_LIST = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

const SYSTEM_LISTS = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const JAVA_STORES = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];

/** A file may hold a private key too, which stays behind. */
function certificatesIn(file: string): string[] {
  try {
    return readFileSync(file, "latin1").replaceAll("\r", "").match(
      /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g,
    ) ?? [];
  } catch {
    return [];
  }
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function readAuthorities(): { system: string[]; operators: string[] } {
  // This process does not start in the server's working directory.
  const pathsIn = (name: string): string[] =>
    (Deno.env.get(name) ?? "").split(delimiter).filter(Boolean)
      .map((path) => resolve(Deno.env.get("PWD") ?? "/", path));
  const files = new Set([
    ...[...WHOLE_LIST, ...ADDED_TO_LIST].flatMap(pathsIn),
    ...pathsIn("SSL_CERT_DIR").flatMap(filesIn),
  ]);
  const system = SYSTEM_LISTS.values().map(certificatesIn)
    .find(({ length }) => length > 0);
  return {
    system: system ?? [...tls.rootCertificates],
    operators: [...new Set([...files].flatMap(certificatesIn))],
  };
}

let authorities: ReturnType<typeof readAuthorities> | undefined;
let isTrusted = false;

/**
 * Makes this process trust the system's authorities and the operator's. A list
 * that is given with a connection would be parsed again each time.
 */
export function trustAuthorities(): void {
  if (isTrusted) return;
  const { system, operators } = authorities ??= readAuthorities();
  // Deno has this function, but its types for Node are older.
  (tls as unknown as { setDefaultCACertificates(list: string[]): void })
    .setDefaultCACertificates([...new Set([...system, ...operators])]);
  isTrusted = true;
}

/** Adds certificates to a Java key store (JKS): a header with their number, the entries, and a checksum. */
function addToJavaStore(store: Buffer, certificates: string[]): Buffer {
  if (store.toString("hex", 0, 8) !== "feedfeed00000002") return store;
  const number = (value: number, bytes: number): Buffer =>
    Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");
  const entries = certificates.flatMap((pem, index) => {
    const alias = Buffer.from(`sandbox-${index}`);
    const der = Buffer.from(pem.split("-----")[2], "base64");
    const [kind, date] = [number(2, 4), number(0, 8)];
    return [
      kind,
      number(alias.length, 2),
      alias,
      date,
      Buffer.from("\0\x05X.509"),
      number(der.length, 4),
      der,
    ];
  });
  const body = Buffer.concat([store.subarray(0, -20), ...entries]);
  body.writeUInt32BE(body.readUInt32BE(8) + certificates.length, 8);
  const checksum = createHash("sha1")
    .update(Buffer.from("changeit", "utf16le").swap16())
    .update("Mighty Aphrodite").update(body).digest();
  return Buffer.concat([body, checksum]);
}

/** Writes the files that make a run trust the operator's authorities and `own`. */
export function writeTrust(
  folder: string,
  own: string | undefined,
): { env: Record<string, string>; mounts: Mount[] } {
  const { system, operators } = authorities ??= readAuthorities();
  const added = own ? [own, ...operators] : operators;
  const env: Record<string, string> = {};
  const mounts: Mount[] = [];
  if (added.length === 0) return { env, mounts };

  /** @param replaced Files of the system's, for programs that read no variable. */
  function write(
    name: string,
    content: string | Buffer,
    variables: string[],
    replaced: string[],
  ): void {
    const source = join(folder, name);
    writeFileSync(source, content);
    for (const variable of variables) env[variable] = source;
    const inEtc = replaced.map(resolveLinks).filter((path) =>
      path.startsWith("/etc/")
    );
    for (const path of [source, ...inEtc]) {
      mounts.push({ path, mode: "read", source });
    }
  }
  const all = [...new Set([...added, ...system])];
  write("authorities.pem", `${all.join("\n")}\n`, WHOLE_LIST, SYSTEM_LISTS);
  write("added-authorities.pem", `${added.join("\n")}\n`, ADDED_TO_LIST, []);
  const java = JAVA_STORES.find(existsSync);
  if (java) {
    write("cacerts", addToJavaStore(readFileSync(java), added), [], [java]);
  }
  return { env, mounts };
}
