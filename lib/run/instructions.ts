/** What a skill without running code gives: its body, and how to follow it. */

import { join } from "node:path";
import { isManifestName, isPythonName } from "../skills/file_names.ts";
import { type FileAccess, listFiles, readBody } from "../skills/files/files.ts";
import { baseDirOf, fillIn } from "../skills/fill_in.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { readableSchema } from "../types/portable_schema.ts";
import { asObject, asText, type JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import {
  firstPage,
  foldPaths,
  howToGoOn,
  type Listed,
} from "../util/paging.ts";
import { infoOf, resolveLinks } from "../util/paths.ts";
import { count, roughSize } from "../util/text.ts";
import {
  type Ending,
  hasRunner,
  type RunContext,
  type Runner,
} from "./runner.ts";
import { isScript } from "./script/interpreter_of.ts";
import type { Scripts } from "./script/open_scripts.ts";

type Context = RunContext & {
  readonly runners: readonly Pick<Runner, "accepts">[];
  readonly scripts?: Pick<Scripts, "readiness" | "projectsOf">;
};

const LISTED_FILES = 50;
/** Longer arguments are not repeated in the call that reads on. */
const REPEATED_ARGUMENTS = 200;
const SHELL_EXAMPLE = /^\s*((```|~~~)+ *(bash|sh|shell|zsh|console)\b|curl )/im;
/** Scripts are listed first, so they are looked for among more files than are listed. */
const SEARCHED_FILES = 2000;
/** The reply to a call without arguments, for local callers and for remote ones. */
const plainReplies = memoize((_: OnDisk) => new Map<boolean, Ending>());

/** @param offset Where a later page begins, in the body as it is filled in. */
export function instructionsFor(
  skill: Skill,
  input: unknown,
  context: Context,
  offset = 0,
): Ending {
  const onDisk = fromDisk(context.access.files, skill);
  const given = argumentsIn(skill, input);
  const reply = (): Ending => pageOf(skill, onDisk, context, given, offset);
  return given !== undefined || offset > 0
    ? reply()
    : plainReplies(onDisk).getOrInsertComputed(Boolean(context.remote), reply);
}

function pageOf(
  skill: Skill,
  onDisk: OnDisk,
  context: Context,
  given: string | undefined,
  offset: number,
): Ending {
  const rest = fillIn(onDisk.body, skill, { remote: context.remote, given })
    .slice(offset);
  const about = offset > 0 ? `Skill: ${skill.name}` : [
    ...interfaceNotes(skill),
    ...fileNotes(skill, onDisk, context),
    ...context.scripts?.readiness(skill, context) ?? [],
    ...codeNotes(skill, context),
  ].join("\n");

  // Some clients keep only the first block, so the body ends with what a model cannot do without.
  const howToRun = howToRunScripts(skill, onDisk, context);
  const noteAt = (offset: number): string => cutNote(skill, given, offset);
  const { maxReply } = context.settings;
  if (firstPage(rest, maxReply, about + howToRun).length === rest.length) {
    return { status: "instructions", body: rest + howToRun, about };
  }
  const beside = about + howToRun + noteAt(offset + rest.length).repeat(2);
  const page = firstPage(rest, maxReply, beside);
  const note = noteAt(offset + page.length);
  return {
    status: "instructions",
    body: page + howToRun + note,
    about: about + note,
  };
}

function cutNote(
  { name }: Skill,
  given: string | undefined,
  offset: number,
): string {
  const isLong = (given?.length ?? 0) > REPEATED_ARGUMENTS;
  const goOn = howToGoOn({
    skill: name,
    instructions: true,
    arguments: isLong ? undefined : given || undefined,
    offset,
  });
  return `\n\nThe instructions are cut short. ${goOn}${
    isLong ? ", adding the same arguments as before" : ""
  }`;
}

function howToRunScripts(
  skill: Skill,
  { body, scripts }: OnDisk,
  context: Context,
): string {
  const { name, location, permissions } = skill;
  const { settings, access } = context;
  if (!settings.scripts) return "";
  const call = (args: JsonObject): string =>
    `effector_script ${JSON.stringify({ skill: name, ...args })}`;
  let how: string;
  if (scripts.length > 0) {
    how = `Run this skill's scripts with ${
      call({ script: "PATH", args: [] })
    }.`;
  } else if (location.isSingleFile || !SHELL_EXAMPLE.test(body)) return "";
  else if (settings.scripts === "any") {
    how = `Run this skill's shell examples with ${
      call({ language: "bash", code: "..." })
    }.`;
  } else {
    return "\n\neffector_script runs shell examples only if this server is started with --scripts=any.";
  }
  const projects = context.scripts?.projectsOf(access.caller) ?? [];
  return [
    `\n\n${how} A shell of your own would run them unconfined.`,
    ...projects.length > 0 ? [howToUseProjects(projects)] : [],
    ...permissions?.network ? [NETWORK_RUNS] : [],
  ].join(" ");
}

const NETWORK_RUNS =
  "This skill has network, so its scripts see only the files that its calls name in args, inputs or files. What they write is copied to the workspace.";

/** Tells an agent where the user's files are, and how scripts work on them. */
export function howToUseProjects(
  [first, ...others]: readonly string[],
): string {
  const more = others.length > 0
    ? ` They can also read ${others.join(", ")}.`
    : "";
  return `Scripts without network can read the user's project, ${first}: call with cwd: "project", and write results to /workspace.${more} To change a file of the project, name it in inputs and change the copy. effector_save copies workspace files into the project.`;
}

function codeNotes(skill: Skill, { runners }: Context): string[] {
  if (hasRunner(runners, skill)) {
    return ["This skill runs on the server. Call it with effector_run."];
  }
  if (!skill.entry) return [];
  const flag = isPythonName(skill.entry)
    ? "--scripts"
    : "--allow-run=deno, or with the option execute: true";
  return [
    `This skill has code, which was not run. To run it, start the server with ${flag}.`,
  ];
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
        JSON.stringify(readableSchema(output.shape))
      }`,
    );
  }
  return notes;
}

export function fileNotes(
  skill: Skill,
  { scripts, files, isPartial }: Omit<OnDisk, "body">,
  context: RunContext,
): string[] {
  const baseDir = baseDirOf(skill, context);
  const prefix = context.remote ? `${baseDir}/` : "";
  const list = (heading: string, lines: readonly Listed[]): string[] =>
    lines.length === 0 ? [] : [
      heading,
      ...lines.slice(0, LISTED_FILES).map(({ path, files, bytes = 0 }) =>
        `- ${prefix}${path} (${
          files ? count(files, "file") : roughSize(bytes)
        })`
      ),
    ];
  return [
    `Folder: ${baseDir}`,
    ...list(scriptsHeading(skill, context), scripts),
    ...list(
      "Files, which effector_read returns:",
      files,
    ),
    ...isPartial || Math.max(scripts.length, files.length) > LISTED_FILES
      ? ["There are more. With no path, effector_read lists them all."]
      : [],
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
  readonly scripts: readonly Listed[];
  readonly files: readonly Listed[];
  /** There may be more files than were looked at. */
  readonly isPartial: boolean;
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
  }, skill).filter((path) => !isManifestName(path)).take(SEARCHED_FILES)
    .toArray();
  const { scripts = [], files = [] } = Object.groupBy(
    paths,
    (path) =>
      path !== skill.entry && isScript(path, join(skill.location.folder, path))
        ? "scripts"
        : "files",
  );
  const isMain = (path: string): number => Number(path.startsWith("scripts/"));
  scripts.sort((a, b) => isMain(b) - isMain(a));
  const sized = (lines: readonly Listed[]): Listed[] =>
    lines.slice(0, LISTED_FILES + 1).map((line) => withSize(skill, line));
  const onDisk = {
    body: readBody(skill),
    scripts: sized(scripts.map((path) => ({ path }))),
    files: sized(foldPaths(files)),
    isPartial: paths.length === SEARCHED_FILES,
    seen,
    readAt: performance.now(),
  };
  if (recent.size >= KEPT_SKILLS) recent.clear();
  recent.set(skill, onDisk);
  return onDisk;
}

export function withSize({ location }: Skill, line: Listed): Listed {
  if (line.files) return line;
  const file = join(location.folder, line.path);
  return { ...line, bytes: infoOf(resolveLinks(file))?.size };
}
