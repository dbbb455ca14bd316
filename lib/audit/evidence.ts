/** A line in one of a skill's files. The path is from the skill's folder. */
export interface FileLine {
  readonly file: string;
  readonly line: number;
}

/** One thing that a skill needs, and the line that shows it. */
export interface Evidence extends FileLine {
  /** `network` is a use of it whose host cannot be told. */
  readonly kind: "network" | "host" | "env" | "command" | "package" | "path";
  readonly value: string;
  /** For a package that no list declares, its entry in `packages`. */
  readonly requirement?: string;
  /** Only a shell block of the instructions shows it, or sample code. */
  readonly isExample?: boolean;
}

/** Something that a reviewer should look at before trusting the skill. */
export interface Finding extends FileLine {
  readonly rule:
    | "invisible-characters"
    | "download-to-shell"
    | "credential-file"
    | "not-analysed";
  readonly message: string;
  /** It only names code that is not the skill's own, and that was not analysed. */
  readonly isDependency?: true;
}

/** The findings for which the skill's author answers. */
export function ownFindings({ findings }: Audit): Finding[] {
  return findings.filter(({ isDependency }) => !isDependency);
}

export interface Needs {
  readonly network: boolean;
  readonly hosts: readonly string[];
  readonly env: readonly string[];
  readonly commands: readonly string[];
  readonly packages: readonly string[];
  readonly paths: readonly string[];
}

export interface KeyUses {
  /** A key without recipients goes to the host of a base URL that only the operator knows. */
  readonly keys: readonly (FileLine & { name: string; recipients: string[] })[];
  readonly baseUrls: readonly (FileLine & { name: string; value?: string })[];
  /** Where the instructions first tell the agent to run `curl`. */
  readonly curlExample?: FileLine;
}

/** What a skill's files show. Each need has one piece of evidence. */
export interface Audit {
  readonly needs: Needs;
  readonly evidence: readonly Evidence[];
  readonly findings: readonly Finding[];
  readonly keyUses: KeyUses;
  /** Whether it has code of its own, besides tests and samples. */
  readonly hasScripts: boolean;
}

/** Where the readers and rules put what they see. */
export interface Notes {
  /** A package of npm's is given as `npm:NAME`. */
  need(
    kind: Evidence["kind"],
    value: string,
    place: FileLine,
    requirement?: string,
  ): void;
  find(rule: Finding["rule"], message: string, place: FileLine): void;
}

/** Gives the line, from 1, of an offset in `text`. */
export function lineFinder(text: string): (offset: number) => number {
  const starts = [0];
  for (let at = 0; (at = text.indexOf("\n", at) + 1) > 0;) starts.push(at);
  return (offset) => {
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (starts[middle] <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

/** Gives the line where a part is next written, or else the one where the search starts. */
export function linesFrom(
  text: string,
  from: number,
): (part: string) => number {
  const lineAt = lineFinder(text);
  return (part) => lineAt(Math.max(text.indexOf(part, from), from, 0));
}

/** A finding as a sentence. Only one about a whole file or folder has no line to name. */
export function describeFinding(
  { rule, file, line, message }: Finding,
): string {
  const place = /^[./]+$/.test(file)
    ? "A part of the skill or its plugin"
    : file;
  return rule === "not-analysed" && line === 1
    ? `${place} ${message}`
    : `${file}:${line} ${message}`;
}
