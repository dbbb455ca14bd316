import { type Caller, OPERATOR } from "../../policy/caller.ts";
import { existsFor } from "../../run/access/access.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { pace } from "../../util/pace.ts";

const LISTS = ["tools", "prompts", "resources"] as const;
export type ListName = typeof LISTS[number];

/** For each list, the skills whose entries in it have changed, as they were and as they are. */
export type Changes = Record<ListName, ReadonlySet<Skill>>;

/** For each list, all that a skill's entries in it depend on, or `false` if it has none. */
const LISTED: Record<ListName, (skill: Skill) => unknown[] | false> = {
  tools: (skill) =>
    skill.forModel && [
      ...shownOf(skill),
      skill.entry,
      skill.entry && skill.permissions,
      skill.workflow?.reaches,
      skill.workflow?.calls,
      skill.takesArguments,
      skill.input?.schemas,
      skill.output?.schemas,
      skill.contract?.input?.description,
      skill.contract?.extras.idempotent,
    ],
  prompts: (skill) => skill.forUser && shownOf(skill),
  // Permissions decide whether a skill's files are listed at all.
  resources: (skill) =>
    skill.forModel && [
      skill.name,
      skill.description,
      skill.fileNames,
      skill.permissions,
      skill.withdrawn,
    ],
};

function shownOf({ name, title, description, metadata }: Skill): unknown[] {
  return [
    name,
    title,
    description,
    metadata?.["argument-hint"],
    metadata?.arguments,
  ];
}

/** What a reload has changed, of which clients must therefore hear. */
export async function changedLists(
  before: Library,
  after: Library,
): Promise<Changes> {
  const changes = {
    tools: new Set<Skill>(),
    prompts: new Set<Skill>(),
    resources: new Set<Skill>(),
  };
  function compare(old?: Skill, now?: Skill): void {
    for (const list of LISTS) {
      const [a, b] = [old, now].map((skill) => !!skill && LISTED[list](skill));
      if (isSame(a, b)) continue;
      for (const skill of [old, now]) if (skill) changes[list].add(skill);
    }
  }
  const gone = new Map(before.skills.map((skill) => [skill.name, skill]));
  for (const skill of after.skills) {
    await pace();
    compare(gone.get(skill.name), skill);
    gone.delete(skill.name);
  }
  for (const skill of gone.values()) {
    await pace();
    compare(skill);
  }
  return changes;
}

/** The lists that have changed in a way that this caller can see. */
export function listsFor(changes: Changes, caller = OPERATOR): ListName[] {
  return LISTS.filter((list) =>
    changes[list].values().some((skill) => existsFor(caller, skill))
  );
}

/** The lists that change when a caller is given other skills. */
export function listsBetween(
  { skills }: Library,
  before: Caller,
  after: Caller,
): ListName[] {
  if (before.skills?.key === after.skills?.key) return [];
  const moved = skills.filter((skill) =>
    existsFor(before, skill) !== existsFor(after, skill)
  );
  return LISTS.filter((list) => moved.some(LISTED[list]));
}

/** Skills share the schemas of standard types, so those are compared by identity. */
function isSame(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length &&
      a.every((item, index) => isSame(item, b[index]));
  }
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
