/** The files that `init` writes. A JSON string is also a TOML or YAML string. */

export type EntryFile = "main.ts" | "main.py";

export interface Proposal {
  /** The lines of the permissions table that the skill's files call for. */
  readonly permissions: readonly string[];
  /** Whether the front matter already declares an interface. */
  readonly typed: boolean;
  readonly entry?: EntryFile;
}

const EXAMPLES = {
  "network-hosts": `["api.example.com"]`,
  "subprocess-commands": `["git"]`,
  "env-read": `["API_TOKEN"]`,
  "filesystem": `["read", "write"]`,
  "filesystem-paths": `["./out"]`,
};

export function manifestTemplate(
  { permissions, typed, entry }: Proposal,
): string {
  const off = entry && !typed ? "" : "# ";
  const examples = Object.entries(EXAMPLES)
    .filter(([key]) => !permissions.some((line) => line.includes(`${key} = `)))
    .map(([key, value]) => `# ${key} = ${value}`);
  return `[effector]
# The name and the description come from SKILL.md, unless they are set here.

# What the skill takes and gives: a standard type, or one that you define
# under [effector.types.NAME] as a JSON Schema.
${off}[effector.interface]
${off}input = "String"
${off}output = "${entry ? "String" : "Markdown"}"

# The skill is refused unless the server was granted all of this.
[effector.permissions]
${[...permissions, ...examples].join("\n")}
${
    entry
      ? `
# The code runs with the permissions above, and can read this folder.
[runtime.generic]
entry = "${entry}"
`
      : ""
  }`;
}

export function documentTemplate(name: string, entry?: EntryFile): string {
  return `---
name: ${JSON.stringify(name)}
description: Say what this skill does, and when an agent should use it.
---

# ${name}

${
    entry
      ? "Say how to do the job by hand. An agent gets this text when code is turned off."
      : "Write the steps for the agent to follow."
  }
`;
}

export const CODE_TEMPLATES: Record<EntryFile, string> = {
  "main.py": `def execute(input):
    """The server refuses input and output that break their types."""
    return {"text": input["text"].upper()}
`,
  "main.ts": `/** The server refuses input and output that break their types. */
export function execute({ text }: { text: string }): { text: string } {
  return { text: text.toUpperCase() };
}
`,
};
