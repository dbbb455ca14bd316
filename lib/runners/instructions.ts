/** What a skill without running code gives: its body, and how to follow it. */

import { join } from "node:path";
import { isManifestName, isPythonName } from "../skills/file_names.ts";
import { cutBody } from "../skills/files/cut_body.ts";
import { type FileAccess, listFiles } from "../skills/files/files.ts";
import { readBody } from "../skills/files/read_body.ts";
import { baseDirOf, fillIn } from "../skills/fill_in.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { readableSchema } from "../types/portable_schema.ts";
import { asObject, asText, type JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import type { Ending, RunContext } from "./runner.ts";
import { isScript } from "./script/interpreter_of.ts";

const LISTED_FILES = 50;
/** Room for the note that ends a reply which was cut. */
const NOTE_LENGTH = 200;
/** Scripts are listed first, so they are looked for among more files than are listed. */
const SEARCHED_FILES = 2000;
const schemaText = memoize((shape: JsonObject) =>
  JSON.stringify(readableSchema(shape))
);

export function instructionsFor(
  skill: Skill,
  input: unknown,
  context: RunContext,
): Ending {
  const { body, ...listed } = fromDisk(context.access.files, skill);
  const about = [
    ...interfaceNotes(skill),
    ...fileNotes(skill, listed, context),
    ...skill.entry
      ? [
        `This skill has code, which was not run. To run it, start the server with ${
          isPythonName(skill.entry)
            ? "--scripts"
            : "--allow-run=deno, or with the option execute: true"
        }.`,
      ]
      : [],
  ];
  const given = argumentsIn(skill, input);
  const fill = (text: string): string =>
    fillIn(text, skill, { remote: context.remote, given });
  const whole = {
    status: "instructions",
    body: fill(body),
    about: about.join("\n"),
  } as const;

  const { maxReply = Infinity } = context.settings;
  // However long the notes are, a quarter of the reply is kept for the body.
  const room = Math.max(
    maxReply - whole.about.length,
    maxReply / 4 + NOTE_LENGTH,
  );
  if (whole.body.length <= room || body === skill.description) return whole;
  const cut = cutBody(
    context.access.files,
    skill,
    Math.floor(room - NOTE_LENGTH),
    fill,
  );
  return { ...whole, body: cut.body, about: `${whole.about}\n${cut.note}` };
}

/** The text that fills the body's placeholders. A skill with an input type takes none. */
function argumentsIn(
  { takesArguments, input: type }: Skill,
  input: unknown,
): string | undefined {
  if (type?.shape) return undefined;
  const given = asObject(input).arguments ?? (takesArguments ? "" : undefined);
  return given === undefined ? undefined : asText(given);
}

export function interfaceNotes({ name, contract, output }: Skill): string[] {
  const notes = [`Skill: ${name}`];
  const uses = { Input: contract?.input, Output: contract?.output };
  for (const [label, use] of Object.entries(uses)) {
    if (!use) continue;
    const about = use.description ? ` (${use.description})` : "";
    notes.push(`${label}: ${use.name}${about}`);
  }
  if (contract?.context.length) {
    notes.push(`Context: ${contract.context.join(", ")}`);
  }
  if (output?.shape) {
    notes.push(
      `Produce a ${output.name}, which effector_validate can check. Its schema: ${
        schemaText(output.shape)
      }`,
    );
  }
  return notes;
}

export function fileNotes(
  skill: Skill,
  { scripts, files }: Pick<OnDisk, "scripts" | "files">,
  context: RunContext,
): string[] {
  const baseDir = baseDirOf(skill, context);
  const prefix = context.remote ? `${baseDir}/` : "";
  const list = (heading: string, paths: readonly string[]): string[] =>
    paths.length === 0 ? [] : [
      heading,
      ...paths.slice(0, LISTED_FILES).map((path) => `- ${prefix}${path}`),
      ...paths.length > LISTED_FILES
        ? ["and more. With no path, effector_read lists them all."]
        : [],
    ];
  return [
    `Folder: ${baseDir}`,
    ...list(scriptsHeading(skill, context), scripts),
    ...list(
      "Files, which effector_read returns:",
      files,
    ),
  ];
}

function scriptsHeading({ forModel }: Skill, { settings }: RunContext): string {
  if (!forModel) return "Scripts, which effector_read returns:";
  if (!settings.scripts) {
    return "Scripts, which effector_read returns, and which this server runs if it is started with --scripts:";
  }
  return settings.scripts === "any"
    ? "Scripts. Run them, or your own code that imports them, with effector_script:"
    : "Scripts. Run them with effector_script:";
}

interface OnDisk {
  readonly body: string;
  readonly scripts: readonly string[];
  readonly files: readonly string[];
  /** The inner skills that the list of files depends on, and whether each was visible. */
  readonly seen: ReadonlyMap<Skill, boolean>;
  readonly readAt: number;
}

const KEPT_MS = 1000;
const KEPT_SKILLS = 32;
const recentIn = memoize((_: Library) => new Map<Skill, OnDisk>());

/** A burst of calls reads each skill once, among callers who may see the same of it. */
export function fromDisk(access: FileAccess, skill: Skill): OnDisk {
  const recent = recentIn(access.library);
  const known = recent.get(skill);
  if (
    known && performance.now() - known.readAt < KEPT_MS &&
    known.seen.entries().every(([inner, was]) =>
      access.isVisible(inner) === was
    )
  ) return known;

  const seen = new Map<Skill, boolean>();
  const paths = listFiles({
    ...access,
    isVisible: (inner) => seen.getOrInsertComputed(inner, access.isVisible),
  }, skill).filter((path) => !isManifestName(path)).take(SEARCHED_FILES);
  const { scripts = [], files = [] } = Object.groupBy(
    paths,
    (path) =>
      path !== skill.entry && isScript(path, join(skill.location.folder, path))
        ? "scripts"
        : "files",
  );
  const isMain = (path: string): number => Number(path.startsWith("scripts/"));
  scripts.sort((a, b) => isMain(b) - isMain(a));
  const readAt = performance.now();
  const onDisk = { body: readBody(skill), scripts, files, seen, readAt };
  if (recent.size >= KEPT_SKILLS) recent.clear();
  recent.set(skill, onDisk);
  return onDisk;
}
