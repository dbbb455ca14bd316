import type { LockedSkill } from "../../install/lock/lock.ts";
import type { LockChange } from "../../install/lock/update_lock.ts";
import { type Evidence, ownFindings } from "../../audit/evidence.ts";
import { asObject, textsIn } from "../../util/json.ts";

export interface ChangeLine {
  readonly name: string;
  readonly kind: typeof ORDER[number];
  readonly message: string;
}

/** What a skill has gained comes first, since that is what a reviewer must not miss. */
const ORDER = [
  "refused",
  "grew",
  "finding",
  "new",
  "changed",
  "shrank",
  "removed",
] as const;

/** For each kind of evidence: its list in the lock, and its verb. The gravest come first. */
const WORDS: [kind: Evidence["kind"], list: string, verb: string][] = [
  ["env", "env", "reads"],
  ["host", "hosts", "reaches"],
  ["path", "paths", "uses"],
  ["command", "commands", "runs"],
  ["package", "packages", "needs the package"],
];

export function describeChanges(changes: readonly LockChange[]): ChangeLine[] {
  return changes.flatMap(describe).sort((a, b) =>
    ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind)
  );
}

function describe({ name, locked, now, problem }: LockChange): ChangeLine[] {
  const lines: ChangeLine[] = [];
  const say = (kind: ChangeLine["kind"], text: string): void =>
    void lines.push({ name, kind, message: `${name} ${text}` });
  if (problem) return (say("refused", `cannot be locked: ${problem}`), lines);
  if (!now) {
    return (say("removed", "is in the lock, but is no longer served"), lines);
  }

  const { entry, audit, only } = now;
  if (only === "line ends") {
    const cause =
      "only its line ends differ. Git's core.autocrlf may have turned them";
    return (say("changed", `has changed, but ${cause}`), lines);
  }
  const needed = asObject(locked?.needs);
  const gains = locked ? "now also" : "is new, and";
  const at = ({ file, line }: Evidence): string => `(${file}:${line})`;
  for (const [kind, list, verb] of WORDS) {
    const had = new Set(textsIn(needed[list]));
    for (const found of audit.evidence.filter((one) => one.kind === kind)) {
      if (had.delete(found.value)) continue;
      say(
        locked ? "grew" : "new",
        `${gains} ${verb} ${found.value} ${at(found)}`,
      );
    }
    for (const value of had) say("shrank", `no longer ${verb} ${value}`);
  }
  const untold = audit.evidence.find(({ kind }) => kind === "network");
  if (untold && !needed.network) {
    say(locked ? "grew" : "new", `${gains} uses the network ${at(untold)}`);
  }

  const [was, is] = [declarations(locked), declarations(entry)];
  for (const added of is.difference(was)) {
    say(locked ? "grew" : "new", `${gains} declares ${added}`);
  }
  for (const dropped of was.difference(is)) {
    say("shrank", `no longer declares ${dropped}`);
  }
  for (const { file, line, message } of ownFindings(audit)) {
    say("finding", `${message} (${file}:${line})`);
  }

  if (locked) {
    const versions = locked.version === entry.version
      ? ""
      : `, from version ${locked.version} to ${entry.version}`;
    say(
      "changed",
      only
        ? "has changed files in its plugin's shared code"
        : `has changed files${versions}`,
    );
  } else if (!lines.some(({ kind }) => kind === "new")) say("new", "is new");
  return lines;
}

/** Each single thing that is declared. A permission that loses its list becomes "any". */
function declarations(entry: LockedSkill | undefined): Set<string> {
  const declared = asObject(entry?.declared);
  const hasList = (key: string): boolean =>
    Object.keys(declared).some((other) => other.startsWith(`${key}-`));
  return new Set(
    Object.entries(declared).flatMap(([key, value]) =>
      value === true
        ? hasList(key) ? [] : [`${key} = true`]
        : textsIn(value).map((item) => `${key} ${item}`)
    ),
  );
}
