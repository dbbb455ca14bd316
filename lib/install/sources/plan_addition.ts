/** Works out what adding a source would change. It writes neither of the operator's files. */

import { Buffer } from "node:buffer";
import { auditorOf } from "../../audit/audit_skill.ts";
import type { Audit } from "../../audit/evidence.ts";
import { appendTables } from "../../policy/config/edit_file.ts";
import type { Settings } from "../../policy/config/settings.ts";
import { type Diagnostic, isError } from "../../skills/diagnostic.ts";
import { isTestFolder } from "../../skills/file_names.ts";
import { loadLibrary } from "../../skills/load/load_library.ts";
import { plainName } from "../../skills/names.ts";
import {
  identityOf,
  type Library,
  type Skill,
  skillPath,
} from "../../skills/skill.ts";
import { asObject } from "../../util/json.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote, truncate } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { EMPTY_LOCK, type Lock } from "../lock/lock.ts";
import { updateLock } from "../lock/update_lock.ts";
import { entryLines, labelOf, newTableLines } from "./addition_text.ts";
import { loadOptionsOf } from "./checkouts.ts";
import type { FetchedSource } from "./fetch_source.ts";
import type { OperatorFiles } from "./open_files.ts";

/** A skill that would be served, locked or given a table. */
export interface Candidate {
  /** As it would be served, beside all the others. */
  readonly skill: Skill;
  readonly audit: Audit;
  /** What the new entry calls it, unless an earlier entry serves it. */
  readonly label?: string;
}

/** The operator's file and the lock as they would be, and what they would serve. */
export interface Draft {
  readonly text: string;
  readonly settings: Settings;
  readonly library: Library;
  readonly lock: Lock;
  /** The skills that were asked for, and are served. */
  readonly skills: readonly Skill[];
}

export interface AdditionPlan {
  readonly candidates: readonly Candidate[];
  /** Asked for, but a copy of a served skill, or left out by `include` or `exclude`. */
  readonly unserved: readonly Skill[];
  /** Not asked for by name, and not meant for use. */
  readonly passedOver: readonly Skill[];
  /** What is wrong with the source's skills that cannot be loaded. */
  readonly errors: readonly Diagnostic[];
  /** @throws {UserError} if a skill that is served now would lose its name or its table. */
  draft(taken: readonly Candidate[]): Promise<Draft>;
}

export interface AdditionRequest {
  readonly source: FetchedSource;
  /** Default: all of the source's skills. */
  readonly names: readonly string[];
  readonly files: OperatorFiles;
  readonly text: string;
  settingsFor(text: string): Promise<Settings>;
}

const idOf = ({ location }: Skill): string => identityOf(location);
const byId = ({ skills }: Library): Map<string, Skill> =>
  new Map(skills.map((skill) => [idOf(skill), skill]));

export async function planAddition(
  { source: { entry, choice, pins }, names, files, text, settingsFor }:
    AdditionRequest,
): Promise<AdditionPlan> {
  const { config } = files;
  async function load(
    lines: readonly string[],
  ): Promise<Omit<Draft, "lock" | "skills">> {
    const draft = appendTables(text, lines);
    if (Buffer.byteLength(draft) > LIMITS.skillFileBytes) {
      throw new UserError(
        `${config} would pass the limit of ${
          formatBytes(LIMITS.skillFileBytes)
        }. Choose fewer skills with --skill.`,
      );
    }
    const settings = await settingsFor(draft);
    const library = await loadLibrary(loadOptionsOf(settings, pins));
    return { text: draft, settings, library };
  }
  const offered = await loadLibrary({
    folders: [choice.root],
    choices: [choice],
  });
  const isPinned = files.lock?.sources.some(({ url }) => url === entry.url);
  const asked = pick(
    offered,
    names,
    entry.url ?? entry.path,
    isPinned
      ? " That is at its pinned commit, which `effector-serve sync --update` moves."
      : "",
  );
  const skills = asked.map((skill) => labelOf(skill, choice.folder));
  const before = await load([]);
  const trial = await load(entryLines({ ...entry, skills }, config));
  const [served, tried] = [byId(before.library), byId(trial.library)];
  const place = { config, tables: before.settings.tables };
  const auditOf = auditorOf(trial.library);

  const candidates = asked.flatMap((one, index): Candidate[] => {
    const skill = tried.get(idOf(one));
    if (!skill) return [];
    const found = { skill, audit: auditOf(skill) };
    if (!served.has(idOf(skill))) return [{ ...found, label: skills[index] }];
    const isSettled =
      (skill.location.isEditable || files.lock?.skills.has(skill.name)) &&
      newTableLines(found, place).length === 0;
    return isSettled ? [] : [found];
  });

  async function draft(
    taken: readonly Candidate[],
  ): Promise<Draft> {
    const labels = taken.flatMap(({ label }) => label ?? []);
    const isWhole = names.length === 0 &&
      labels.length === offered.skills.length;
    const after = await load([
      ...labels.length > 0
        ? entryLines({ ...entry, skills: isWhole ? undefined : labels }, config)
        : [],
      ...taken.flatMap((one) => newTableLines(one, place)),
    ]);
    const now = byId(after.library);
    for (const [id, skill] of served) checkKept(skill, now.get(id));

    // A first lock must not block what is served today. No change to a locked skill is accepted.
    const toLock = [
      ...files.lock
        ? []
        : before.library.skills.filter(({ location }) => !location.source),
      ...taken.filter(({ label, skill }) =>
        label || !files.lock?.skills.has(skill.name)
      )
        .map(({ skill }) => skill),
    ];
    const present = (some: readonly Skill[]): Skill[] =>
      some.flatMap((skill) => now.get(idOf(skill)) ?? []);
    const { lock } = updateLock(
      { ...files.lock ?? EMPTY_LOCK, sources: pins },
      after.library,
      after.settings,
      // An editable skill that is named leaves the lock.
      {
        names: present([...toLock, ...entry.editable ? asked : []]).map((
          { name },
        ) => name),
      },
    );
    return { ...after, lock, skills: present(asked) };
  }

  return {
    candidates,
    passedOver: names.length > 0
      ? []
      : offered.skills.filter((skill) => !asked.includes(skill)),
    unserved: asked.filter((skill) => !tried.has(idOf(skill))),
    errors: names.length > 0 ? [] : offered.diagnostics.filter(isError),
    draft,
  };
}

function pick(
  offered: Library,
  names: readonly string[],
  source: string,
  aboutCommit: string,
): Skill[] {
  const all = offered.skills.map(({ name }) => name);
  const faults = (name: string): string =>
    offered.diagnostics.filter((one) => isError(one) && one.file.includes(name))
      .slice(0, 3).map(({ file, cause }) => ` ${file}: ${cause}.`).join("");
  if (all.length === 0) {
    throw new UserError(
      `${source} has no skill there. A skill is a folder that holds SKILL.md or effector.toml.${
        faults("")
      }`,
    );
  }
  if (names.length === 0) {
    const meant = offered.skills.filter(isMeantForUse);
    return meant.length > 0 ? meant : [...offered.skills];
  }
  const skills = names.map((name) => {
    const skill = offered.findSkill(name);
    if (skill) return skill;
    const hint = faults(`/${name}/`) || didYouMean(name, all) ||
      ` It has ${truncate(all.join(", "), 500)}.`;
    throw new UsageError(
      `${source} has no skill ${quote(name)}.${hint}${aboutCommit}`,
    );
  });
  return [...new Set(skills)];
}

/** A repository may also hold test fixtures, its own tools, and a copy of a skill for each agent. */
function isMeantForUse(skill: Skill): boolean {
  const above = skill.location.key.split("/").slice(0, -1);
  const isCopy = skill.name !== plainName(skill) &&
    above.some((name) => name.startsWith("."));
  const isInternal =
    String(asObject(skill.metadata?.metadata).internal) === "true";
  return !isCopy && !isInternal && !above.some(isTestFolder);
}

function checkKept(skill: Skill, after: Skill | undefined): void {
  const { name, table, location } = skill;
  const keepsTable = !table || table.name === after?.table?.name;
  if (after?.name === name && keepsTable) return;
  throw new UserError(
    `Another skill is called ${name} too, so ${
      skillPath(location)
    } would lose its ${
      keepsTable ? "name" : "table"
    }. Leave the new one out with --skill, or first give the old one a table [skills.${name}] with its path.`,
  );
}
