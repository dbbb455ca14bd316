import { basename, join, resolve } from "node:path";
import { auditSkill } from "../../audit/audit_skill.ts";
import { grantsFor } from "../../audit/grants.ts";
import { requiresOf } from "../../audit/requires.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { diskReason, isError } from "../../skills/diagnostic.ts";
import {
  isDocumentName,
  isManifestName,
  looksLikeManifest,
} from "../../skills/file_names.ts";
import { parseSkill } from "../../skills/load/parse.ts";
import { scopeProblem } from "../../skills/permissions/scope.ts";
import type { ParsedSkill } from "../../skills/skill.ts";
import { isSpecName } from "../../skills/specification.ts";
import { log } from "../../util/log.ts";
import { mayRead, resolveLinks } from "../../util/paths.ts";
import {
  printable,
  quote,
  shellWord,
  withoutAccents,
} from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import {
  CODE_TEMPLATES,
  documentTemplate,
  type EntryFile,
  manifestTemplate,
} from "../output/templates.ts";
import { oneLine, placeOf, print, printJson } from "../output/terminal.ts";

export function run(args: Arguments): number {
  if (args.positionals.length !== 1) {
    throw new UsageError("init takes one folder.");
  }
  const folder = resolve(args.positionals[0]);
  if (!mayRead(folder) || denoGrant("write", [folder]) !== "granted") {
    throw new UserError(
      `To write the skill, start Deno with --allow-read and ${
        shellWord(`--allow-write=${folder}`)
      }.`,
    );
  }
  const created = [];
  const files = plan(folder, entryFor(args));
  try {
    Deno.mkdirSync(folder, { recursive: true });
    for (const [name, text] of files) {
      Deno.writeTextFileSync(join(folder, name), text, { createNew: true });
      created.push(join(folder, name));
    }
  } catch (error) {
    throw new UserError(`Cannot write in ${folder}: ${diskReason(error)}.`);
  }
  if (args.has("json")) printJson({ created });
  else {
    for (const file of created) print(`Created ${placeOf({ file })}`);
    const typed = printable(shellWord(args.positionals[0]));
    print(`Next: effector-serve check ${typed}`);
  }
  return 0;
}

/** The file that a code skill starts from, if one is asked for. */
function entryFor(args: Arguments): EntryFile | undefined {
  if (!args.has("code")) return undefined;
  const language = args.value("code") ?? "typescript";
  if (language === "typescript") return "main.ts";
  if (language === "python") return "main.py";
  throw new UsageError(
    `--code must be typescript or python, not ${quote(language)}.`,
  );
}

/** The files to write, by name. Everything that can go wrong does so here. */
function plan(folder: string, entry?: EntryFile): Map<string, string> {
  const names = namesIn(folder);
  const manifest = names.find((name) =>
    isManifestName(name) || looksLikeManifest(name)
  );
  if (manifest) {
    throw new UserError(
      `${join(folder, manifest)} exists, and init never overwrites.`,
    );
  }
  const document = names.find(isDocumentName);
  if (entry && document && !names.includes(entry)) {
    throw new UserError(
      `${folder} holds an instruction skill, and a new ${entry} would answer in place of its instructions. Write ${entry} first, or leave out --code. Its scripts need no manifest: serve them with --scripts.`,
    );
  }
  const existing = document === undefined
    ? undefined
    : readExisting(folder, document);

  const files = new Map([[
    "effector.toml",
    manifestTemplate({
      permissions: existing ? proposedPermissions(existing) : [],
      typed: existing?.contract !== undefined,
      entry,
    }),
  ]]);
  if (!existing) {
    files.set("SKILL.md", documentTemplate(nameFor(folder), entry));
  }
  if (entry && !names.includes(entry)) files.set(entry, CODE_TEMPLATES[entry]);
  return files;
}

function proposedPermissions(skill: ParsedSkill): readonly string[] {
  const { commands, env } = requiresOf(skill);
  for (const [kind, names] of [["run", commands], ["env", env]] as const) {
    for (const name of names) {
      const problem = scopeProblem(kind, name);
      if (problem) {
        log(`Not proposed: ${quote(name)} in \`requires\` ${problem}.`);
      }
    }
  }
  return grantsFor(auditSkill(skill), {}, { forManifest: true }).lines;
}

function namesIn(folder: string): string[] {
  try {
    return [...Deno.readDirSync(folder)].map(({ name }) => name);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return [];
    throw new UserError(
      `Cannot use ${folder} as the skill's folder: ${diskReason(error)}.`,
    );
  }
}

function readExisting(folder: string, name: string): ParsedSkill {
  const { skill, diagnostics } = parseSkill({
    root: folder,
    folder,
    realFolder: resolveLinks(folder),
    key: "",
    document: join(folder, name),
    isSingleFile: false,
  });
  if (skill) return skill;
  throw new UserError(diagnostics.filter(isError).map(oneLine).join(" "));
}

/** The specification wants a skill to have its folder's name. */
function nameFor(folder: string): string {
  const name = basename(folder);
  if (isSpecName(name)) return name;
  const better =
    withoutAccents(name).toLowerCase().match(/[a-z\d]+/g)?.join("-").slice(
      0,
      48,
    ) ?? "my-skill";
  throw new UsageError(
    `A skill is named after its folder, in lower-case letters, digits and hyphens. Use a name like ${better}, not ${
      quote(name)
    }.`,
  );
}
