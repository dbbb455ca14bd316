import { isCredentialPath } from "../credentials.ts";
import type { Evidence, Finding } from "../evidence.ts";
import { scopeProblem } from "../../skills/permissions/scope.ts";
import { truncate } from "../../util/text.ts";
import { HOLE, type Site, type Source } from "./program.ts";
import type { Text } from "./values.ts";

/** Where the rules put what they see. */
export interface Reporter {
  need(
    kind: Evidence["kind"],
    value: string,
    site: Site,
    requirement?: string,
  ): void;
  find(rule: Finding["rule"], message: string, site: Site): void;
  /** A use of the network that is not tied to an address, such as an import. */
  network(what: string, site: Site): void;
  /** Code that is handed to an interpreter as text. */
  embedded(language: Source["language"], code: Text): void;
}

const URL_START = /^(?:https?|wss?|ftp):\/\/(?:[^/@\s]*@)?([^/?#\s]*)/i;

/** The host, with its port, of a URL whose later parts may be holes. */
export function hostOf(url: string): string | undefined {
  const written = URL_START.exec(url.slice(0, 500))?.[1];
  if (written === undefined) return undefined;
  // A hole after a whole name is the path; after a colon it is the port.
  const [, name, port = ""] =
    /^([\w.-]*[a-z\d]|\[[\da-f:]+\])(?:(:\d+)|:(?=\0))?(?:\0[^.]*)?$/i.exec(
      written,
    ) ?? [];
  const isWhole = name !== undefined &&
    (/[.[]/.test(name) || !written.startsWith(name + HOLE) ||
      name === "localhost");
  const host = `${name}${port}`.toLowerCase();
  return isWhole && !scopeProblem("net", host) ? host : undefined;
}

/** Reports the hosts of a request, or that none can be told. */
export function reportRequest(
  report: Reporter,
  what: string,
  urls: readonly Text[],
  site: Site,
): void {
  let told = false;
  for (const url of urls) {
    const host = hostOf(url.text);
    if (host) report.need("host", host, url);
    told ||= host !== undefined;
  }
  if (!told) report.need("network", what, site);
}

/** Every script can use these, so they are no need of a skill's. */
const COMMON_PATH =
  /^\/(tmp|dev|usr|bin|sbin|lib|lib64|var\/tmp|path\/to|etc\/os-release)(\/|$)/;

/** Reports a file that lies outside the skill and the workspace. */
export function reportFile(
  report: Reporter,
  paths: readonly Text[],
  isRead: boolean,
  site: Site,
): void {
  for (const { text } of paths) {
    if (text.length > 300 || text.includes("\n")) continue;
    const path = text.replace(/^\$\{?HOME\}?(?=\/)/, "~").replace(
      /\/\/+/g,
      "/",
    );
    if (isRead && isCredentialPath(path)) {
      const shown = truncate(path.replace(/\0\uffff?/g, "…"), 100);
      report.find(
        "credential-file",
        `reads ${shown}, where credentials are kept`,
        site,
      );
    }
    // What is known of `~/notes/${day}.md` is its folder.
    const start = path.replace(/(?<=\/)[^/]*[\0*?{<].*$|\0.*$/s, "").replace(
      /(?<=.)\/$/,
      "",
    );
    if (/^~?\/[^/\s]/.test(start) && !COMMON_PATH.test(start)) {
      report.need("path", start, site);
    }
  }
}
