import { haveSameFiles } from "../skills/load/reload.ts";
import type { Library, Skill } from "../skills/skill.ts";
import { createPace } from "../util/pace.ts";

export type ListName = "tools" | "prompts" | "resources";

/** For each list, all that a skill's entries in it depend on, or `false` if it has none. */
const LISTED: Record<ListName, (skill: Skill) => unknown[] | false> = {
  tools: (skill) =>
    skill.forModel && [
      ...shownOf(skill),
      skill.entry,
      skill.takesArguments,
      skill.input?.schemas,
      skill.output?.schemas,
      skill.contract?.input?.description,
      skill.contract?.extras.idempotent,
    ],
  prompts: (skill) => skill.forUser && shownOf(skill),
  // Permissions decide whether a skill's files are listed at all.
  resources: ({ forModel, name, description, permissions, withdrawn }) =>
    forModel && [name, description, permissions, withdrawn],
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

/** The lists that a reload has changed, of which clients must therefore hear. */
export async function changedLists(
  before: Library,
  after: Library,
): Promise<ListName[]> {
  const pace = createPace();
  async function differs(list: ListName): Promise<boolean> {
    if (list === "resources" && !haveSameFiles(before, after)) return true;
    const [old, now] = [before, after].map(({ skills }) =>
      skills.values().map(LISTED[list]).filter(Boolean)
    );
    for (const entry of now) {
      await pace();
      if (!isSame(entry, old.next().value)) return true;
    }
    return !old.next().done;
  }
  const changed: ListName[] = [];
  for (const list of ["tools", "prompts", "resources"] as const) {
    if (await differs(list)) changed.push(list);
  }
  return changed;
}

/** An unchanged skill keeps its very objects, so few are ever written out. */
function isSame(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length &&
      a.every((item, index) => isSame(item, b[index]));
  }
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
