import type { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { infoOf } from "../../util/paths.ts";
import { HOSTNAME } from "./bwrap_arguments.ts";

/** What programs need of `/etc` on any system. The rest may hold keys and passwords. */
const SETTINGS =
  /^(alternatives|ld\.so\..*|os-release|group|localtime|timezone|services|protocols|mime\.types|papersize|crypto-policies|ca-certificates|fonts|matplotlibrc|ImageMagick-\d|libreoffice|texmf|java.*|xml|sgml)$/;
const CERTIFICATES = [
  "ssl/certs",
  "ssl/cert.pem",
  "ssl/openssl.cnf",
  "pki/tls/certs",
  "pki/ca-trust",
  "pki/java",
];
const CREDENTIALS = /\.(password|key|p12|pfx)$/;

const OWN_FILES = {
  "hosts": `127.0.0.1 localhost ${HOSTNAME}\n::1 localhost\n`,
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  "resolv.conf": "nameserver 127.0.0.1\n",
  "machine-id": `${"0".repeat(31)}1\n`,
  "passwd": "",
  // Chromium's own sandbox needs user namespaces, which a run cannot make.
  "chromium.d/sandbox":
    'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-background-networking"\n',
};

/** Fills a folder with a run's `/etc`. A plain mount would show a root server's runs `shadow`. */
export function copyEtc(folder: string): void {
  function make(name: string): string {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    return join(folder, name);
  }
  function copy(name: string): void {
    const path = join("/etc", name);
    const info = infoOf(path);
    if (!info || !(info.mode! & 0o004) || CREDENTIALS.test(name)) return;
    if (info.isDirectory) {
      for (const inner of fs.readdirSync(path)) copy(join(name, inner));
    } else if (name in OWN_FILES || infoOf(join(folder, name))) return;
    else if (info.isSymlink) fs.symlinkSync(fs.readlinkSync(path), make(name));
    else if (info.isFile) fs.copyFileSync(path, make(name));
  }
  fs.readdirSync("/etc").filter((name) => SETTINGS.test(name))
    .concat(CERTIFICATES, untouchedSettings()).forEach(copy);
  for (const [name, text] of Object.entries(OWN_FILES)) {
    fs.writeFileSync(make(name), text);
  }
}

/** Files that are still as a Debian package brought them hold nothing of this machine's. */
function untouchedSettings(): string[] {
  const read = (path: string): Buffer | undefined => {
    try {
      return fs.readFileSync(path);
    } catch {
      return undefined;
    }
  };
  const listed = read("/var/lib/dpkg/status")?.toString() ?? "";
  return listed.matchAll(/^ \/etc\/(\S+) ([\da-f]{32})$/gm).filter((
    [, name, sum],
  ) =>
    createHash("md5").update(read(`/etc/${name}`) ?? "").digest("hex") === sum
  ).map(([, name]) => name).toArray();
}
