/** What a call to a skill returns. */

import { Buffer } from "node:buffer";
import { isObject, type JsonObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { memoize } from "../util/memoize.ts";
import { isManifestName } from "../skills/file_names.ts";
import { type FileAccess, listFiles } from "../skills/files/files.ts";
import { readBody } from "../skills/files/read_body.ts";
import type { Skill } from "../skills/skill.ts";
import { text, type ToolResult } from "../tools/result.ts";
import { portableOutputSchema } from "../types/portable_schema.ts";
import type { RequestContext } from "./core.ts";

const LISTED_FILES = 50;
const schemaText = memoize((shape: JsonObject) =>
  JSON.stringify(portableOutputSchema(shape))
);

/** What `{baseDir}` stands for. */
export function baseDirOf(
  { name, location }: Skill,
  { remote }: RequestContext,
): string {
  return remote ? `skill://${name}` : location.folder;
}

/** The instructions, then what an agent needs to know to follow them. */
export function instructionsResult(
  access: FileAccess,
  skill: Skill,
  request: RequestContext,
  warning?: string,
): ToolResult {
  const { body, files } = fromDisk(access, skill);
  const baseDir = baseDirOf(skill, request);
  const notes = [
    ...interfaceNotes(skill),
    ...fileNotes(skill, files, request),
    ...skill.entry
      ? [
        "This skill has code, which was not run. To run it, start the server with --allow-run=deno, or with the option execute: true.",
      ]
      : [],
    ...warning ? [`Warning: ${warning}`] : [],
  ];
  return {
    content: [
      text(body.replaceAll("{baseDir}", () => baseDir)),
      text(notes.join("\n")),
    ],
  };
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
  request: RequestContext,
): string[] {
  const baseDir = baseDirOf(skill, request);
  const folder = `Folder: ${baseDir}`;
  if (files.length === 0) return [folder];
  const prefix = request.remote ? `${baseDir}/` : "";
  return [
    folder,
    skill.forModel ? "Files, which effector_read returns:" : "Files:",
    ...files.slice(0, LISTED_FILES).map((path) => `- ${prefix}${path}`),
    ...files.length > LISTED_FILES
      ? ["and more. With no path, effector_read lists them all."]
      : [],
  ];
}

interface OnDisk {
  readonly body: string;
  readonly files: readonly string[];
}

const recent = new Map<Skill, OnDisk>();
let recentSince = 0;

/** A burst of calls reads each skill once. Nothing is used for over a second. */
export function fromDisk(access: FileAccess, skill: Skill): OnDisk {
  if (recent.size > 32 || performance.now() - recentSince > 1000) {
    recent.clear();
    recentSince = performance.now();
  }
  return recent.getOrInsertComputed(skill, () => ({
    body: readBody(skill),
    files: [
      ...listFiles(access, skill).filter((path) => !isManifestName(path)).take(
        LISTED_FILES + 1,
      ),
    ],
  }));
}

/** A code skill's output, as data and as the same JSON in text. */
export function outputResult(
  { name }: Skill,
  output: unknown,
  warning?: string,
): ToolResult {
  const json = JSON.stringify(output);
  const warnings = warning ? [text(`Warning from ${name}: ${warning}`)] : [];
  if (!isObject(output)) return { content: [text(json), ...warnings] };
  const fitsTwice = json.length < LIMITS.messageBytes / 10 ||
    Buffer.byteLength(json) + Buffer.byteLength(JSON.stringify(json)) <
      LIMITS.messageBytes - 100_000;
  const copy = fitsTwice
    ? json
    : "The output is too large to repeat here. It is in structuredContent.";
  return { content: [text(copy), ...warnings], structuredContent: output };
}
