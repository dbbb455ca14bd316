/** Ties a skill's keys to the hosts that they are sent to, where a proxy could put them in. */

import type { Source } from "./code/program.ts";
import { hostOf } from "./code/reporter.ts";
import { type CurlLine, curlLines } from "./curl_lines.ts";
import type { Evidence, KeyUses } from "./evidence.ts";

const KEY = /^[A-Z\d_]*(KEY|TOKEN|SECRET|PASSWORD|_PAT)$/;
/** These are signed with, traded for a token in a body, or are the server's own. */
const NEVER_SENT =
  /^(AWS|EFFECTOR)_|SIGN|PRIVATE|CLIENT_SECRET|REFRESH|WEBHOOK/;
const BASE_URL = /(URL|ENDPOINT|_BASE|_HOST)$/;
/** A skill cannot work without its key or its service's address. Other variables mostly have defaults. */
export function isKeyOrUrl(name: string): boolean {
  return KEY.test(name) || BASE_URL.test(name);
}

export function looksLikeKey(name: string): boolean {
  return KEY.test(name);
}

const SIGNS = /\b(hmac|createHmac|jwt\.(encode|sign)|OAuth1)/i;
const IN_HEADER =
  /authorization|bearer|["'][a-z]+(-[a-z]+)*-(key|token)["']|\bauth\s*=|header/i;

/** Where one use sends a key: `undefined` if no proxy could put it there, and "" for an unknown host. */
type Use = string | undefined;

function recipientOf(url: string, parameter?: string): string {
  const host = hostOf(url.replace(/\$\{\w+\}/g, "\0"));
  if (!host || /\byour/.test(host)) return "";
  return `${url.startsWith("http:") ? "http://" : ""}${host}${
    parameter ? `?${parameter}` : ""
  }`;
}

function usesInCurl(
  name: string,
  { url, headers, query, rest }: CurlLine,
): Use[] {
  const holdsKey = (word: string): boolean => word.includes(`\${${name}}`);
  return [
    ...headers.filter(holdsKey).map(() => recipientOf(url)),
    ...query.filter(holdsKey).map((pair) => {
      const [, parameter] = /^([\w.-]+)=/.exec(pair) ?? [];
      return parameter && recipientOf(url, parameter);
    }),
    ...rest.filter(holdsKey).map(() => undefined),
  ];
}

/** The hosts that share a word with the key's name, or else the hosts of a skill with one service. */
function likelyHosts(
  { value: name, file, line }: Evidence,
  hosts: readonly Evidence[],
): string[] {
  const words = name.toLowerCase().split("_").filter((word) =>
    word.length > 2 && !/^(api|key|token|access|auth|secret|app)$/.test(word)
  );
  const domains = new Set(
    hosts.map(({ value }) => value.split(".").slice(-2).join(".")),
  );
  const found = [
    // The two come from one line where a service's own library is used.
    hosts.filter((host) => host.file === file && host.line === line),
    hosts.filter(({ value }) => words.some((word) => value.includes(word))),
    domains.size === 1 ? hosts : [],
  ].find(({ length }) => length > 0);
  return found?.map(({ value }) => value) ?? [];
}

/** Judges each line that holds the key, under its own name or one that it is likely to have. */
function usesInCode(
  key: Evidence,
  code: readonly string[],
  hosts: readonly Evidence[],
): Use[] {
  const likely = likelyHosts(key, hosts);
  const lines = code.flatMap((text) => text.split("\n")).filter(({ length }) =>
    length < 500
  );
  const aliases = lines.filter((line) => line.includes(key.value))
    .flatMap((line) => /(\w+)(?::[^=]*)?\s*=[^=]/.exec(line)?.[1] ?? []);
  const names = `(?:${
    [...new Set([key.value, ...aliases])].slice(0, 20).join("|")
  }|api_?key|token)`;
  const holdsKey = new RegExp(String.raw`\b${names}\b`, "i");
  const inUrl = new RegExp(
    String.raw`[?&]([\w-]+)=\$?\{[^}]*\b${names}\b`,
    "i",
  );
  const inField = new RegExp(
    String
      .raw`(?:[{,\[]|^)\s*["']?([\w-]+)(?:["']?\s*:|["']\]\s*=)\s*(?:self\.|this\.)?${names}\s*(?:[,}]|$)`,
    "i",
  );
  const inBodyOrPath = new RegExp(
    String
      .raw`\b(json|data|body)\s*[=:]\s*(JSON\.stringify\()?\{[^}]*:\s*${names}\s*[,}]|` +
      String.raw`://[^\s"'?]*/[^\s"'?]*\{${names}\}`,
    "i",
  );
  const schemeOf = (host: string): string =>
    lines.some((line) => line.includes(`http://${host}`)) &&
      !lines.some((line) => line.includes(`https://${host}`))
      ? "http"
      : "https";
  const to = (parameter?: string): Use[] =>
    (likely.length > 0 ? likely : [""]).map((host) =>
      host && recipientOf(`${schemeOf(host)}://${host}`, parameter)
    );
  const isLibrarys = hosts.some(({ file, line }) =>
    file === key.file && line === key.line
  );
  return [
    ...isLibrarys ? to() : [],
    ...lines.filter((line) => holdsKey.test(line)).flatMap((line) => {
      const [parameter, field] = [inUrl, inField].map((pattern) =>
        pattern.exec(line)?.[1]
      );
      if (SIGNS.test(line) || inBodyOrPath.test(line)) return [undefined];
      if (parameter) return to(parameter);
      if (IN_HEADER.test(line)) return to();
      if (field) return /\bparams\b/.test(line) ? to(field) : [undefined];
      return [];
    }),
  ];
}

export function keyUses(
  sources: readonly Source[],
  evidence: readonly Evidence[],
): KeyUses {
  const shell = sources.filter(({ language }) => language === "shell");
  const curls = [...Map.groupBy(shell, ({ start }) => start.file).values()]
    .flatMap(curlLines);
  const code = sources.flatMap(({ language, text }) =>
    language === "shell" ? [] : text
  );
  const hosts = evidence.filter(({ kind }) => kind === "host");
  const read = evidence.filter(({ kind }) => kind === "env");
  const named = curls.flatMap(({ headers, query, file, line }) =>
    Array.from(
      [...headers, ...query].join().matchAll(/\$\{(\w+)\}/g),
      ([, value]): Evidence => ({ kind: "env", value, file, line }),
    )
  );
  const isAssigned = ({ value }: Evidence): boolean =>
    shell.some(({ text }) =>
      new RegExp(
        String.raw`\b${value}=["']?(\$\(|\x60)|\bread (-r )?${value}\b`,
      ).test(text)
    );
  const baseUrls = firstOfEach([
    ...curls.flatMap(({ base, isExample, file, line }) =>
      base && (isExample || !base.value && BASE_URL.test(base.name))
        ? { ...base, file, line }
        : []
    ),
    ...hosts.length > 0 ? [] : read.filter(({ value }) => BASE_URL.test(value))
      .map(({ value: name, file, line }) => ({ name, file, line })),
  ]);

  const candidates = [...read, ...named.filter((key) => !isAssigned(key))].map((
    key,
  ) => ({
    ...key,
    name: key.value,
  }))
    .filter(({ name }) => KEY.test(name) && !NEVER_SENT.test(name));
  const keys = firstOfEach(candidates).slice(0, 20).flatMap((key) => {
    const { name, file, line } = key;
    const reading = code.some((text) => text.includes(name)) ||
      !shell.some(({ start }) => start.file === file);
    const inCode = reading ? usesInCode(key, code, hosts) : [];
    const uses = [
      ...curls.flatMap((curl) => usesInCurl(name, curl)),
      ...inCode,
    ];
    const recipients = [...new Set(uses)].filter((use): use is string =>
      Boolean(use)
    );
    const isTied = uses.length > 0 && !uses.includes(undefined) &&
      (recipients.length > 0 || baseUrls.length > 0);
    return isTied ? { name, file, line, recipients } : [];
  });
  const example = curls.find(({ isExample }) => isExample);
  return {
    keys,
    baseUrls,
    curlExample: example && { file: example.file, line: example.line },
  };
}

function firstOfEach<T extends { name: string }>(items: readonly T[]): T[] {
  return [...Map.groupBy(items, ({ name }) => name).values()].map(([first]) =>
    first
  );
}
