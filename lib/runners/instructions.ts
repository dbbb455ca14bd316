/** What a skill without running code gives: its body, and how to follow it. */

import { isManifestName } from "../skills/file_names.ts";
import { cutBody } from "../skills/files/cut_body.ts";
import { type FileAccess, listFiles } from "../skills/files/files.ts";
import { readBody } from "../skills/files/read_body.ts";
import { baseDirOf, fillIn } from "../skills/fill_in.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { readableSchema } from "../types/portable_schema.ts";
import { asObject, isString, type JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import type { Ending, RunContext } from "./runner.ts";

const LISTED_FILES = 50;
/** Room for the note that ends a reply which was cut. */
const NOTE_LENGTH = 200;
const schemaText = memoize((shape: JsonObject) =>
  JSON.stringify(readableSchema(shape))
);

export function instructionsFor(
  skill: Skill,
  input: unknown,
  context: RunContext,
): Ending {
  const { body, files } = fromDisk(context.access.files, skill);
  const about = [
    ...interfaceNotes(skill),
    ...fileNotes(skill, files, context),
    ...skill.entry
      ? [
        "This skill has code, which was not run. To run it, start the server with --allow-run=deno, or with the option execute: true.",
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
  return given === undefined || isString(given) ? given : JSON.stringify(given);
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
  files: readonly string[],
  context: RunContext,
): string[] {
  const baseDir = baseDirOf(skill, context);
  const folder = `Folder: ${baseDir}`;
  if (files.length === 0) return [folder];
  const prefix = context.remote ? `${baseDir}/` : "";
  return [
    folder,
    "Files, which effector_read returns:",
    ...files.slice(0, LISTED_FILES).map((path) => `- ${prefix}${path}`),
    ...files.length > LISTED_FILES
      ? ["and more. With no path, effector_read lists them all."]
      : [],
  ];
}

interface OnDisk {
  readonly body: string;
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
  const files = listFiles({
    ...access,
    isVisible: (inner) => seen.getOrInsertComputed(inner, access.isVisible),
  }, skill).filter((path) => !isManifestName(path)).take(LISTED_FILES + 1);
  const readAt = performance.now();
  const onDisk = { body: readBody(skill), files: [...files], seen, readAt };
  if (recent.size >= KEPT_SKILLS) recent.clear();
  recent.set(skill, onDisk);
  return onDisk;
}
