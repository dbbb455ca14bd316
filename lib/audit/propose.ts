import type { Settings } from "../policy/config/settings.ts";
import type { SourceEntry } from "../policy/config/source_entries.ts";
import { tomlComment, tomlKey, tomlPairs } from "../policy/config/toml_text.ts";
import { denoFlags } from "../policy/permissions/needs.ts";
import type { Kind } from "../skills/permissions/scope.ts";
import { type Skill, skillPath, type SkillTable } from "../skills/skill.ts";
import { absolutePath } from "../util/paths.ts";
import { shellWord } from "../util/text.ts";
import { type Audit, describeFinding } from "./evidence.ts";
import {
  type Grants,
  grantsFor,
  listLines,
  settingLines,
  sourceOf,
} from "./grants.ts";

/**
 * An operator's file for a library. Its paths are absolute, so it can be saved anywhere.
 */
export function propose(
  audits: readonly (Audit & { readonly skill: Skill })[],
  { folders, sources, include, exclude }: Settings,
): string {
  const secrets = new Set(
    audits.flatMap((audit) => grantsFor(audit).secrets)
      .flatMap(({ value, doubt }) => doubt ? [] : value),
  );
  const grants = audits.map((audit) =>
    grantsFor(audit, audit.skill.declared, { kept: secrets })
  );
  const tables = audits.flatMap((audit, index) => {
    const { name, location: { source, key }, location } = audit.skill;
    const path = source ? `.${key}` : skillPath(location);
    return tableLines({ name, source, path }, audit, grants[index]);
  });
  const hasCode = audits.some(({ skill }) => skill.entry !== undefined);
  return [
    "# Proposed by `effector-serve audit`. Read it, and delete what you do not trust.",
    "# Each grant is for one skill, and its comment names the line that asks for it.",
    "# What is broad or sensitive is commented out. A skill whose own manifest",
    "# declares such a thing stays blocked until you grant it.",
    "#",
    `# Serve it with: effector-serve --config=THIS_FILE${
      hasCode ? " --allow-run=deno" : ""
    }`,
    "# Under `deno run`, Deno's own flags are the ceiling, and this file needs:",
    tomlComment(
      `  ${
        flagsFor(grants).map(shellWord)
          .join(" ")
      }`,
    ),
    "",
    ...tomlPairs({
      folders: sources.length > 0 ? undefined : folders.map(absolutePath),
      include,
      exclude,
    }),
    "# scripts = true # lets an agent run the skills' scripts, confined",
    `common-packages = "on-demand" # the usual libraries, each installed when first needed`,
    ...sources.flatMap(sourceLines),
    ...tables,
  ].join("\n");
}

/**
 * One skill's table, or no lines if it needs none. With its source or path, the
 * table cannot pass to another skill that claims the name.
 */
export function tableLines(
  { name, source, path }: Pick<SkillTable, "name" | "source" | "path">,
  { evidence, findings, keyUses: { curlExample } }: Audit,
  grants: Pick<Grants, "lines" | "secrets" | "env">,
): string[] {
  const packages = evidence.flatMap((found) =>
    found.requirement
      ? { value: withoutDisplay(found.requirement), source: sourceOf(found) }
      : []
  );
  if (
    grants.lines.length + grants.secrets.length + grants.env.length +
        packages.length + findings.length === 0
  ) return [];
  const key = `skills.${tomlKey(name)}`;
  return [
    "",
    ...findings.map((finding) =>
      tomlComment(`FINDING: ${describeFinding(finding)}`)
    ),
    `[${key}]`,
    ...tomlPairs({ source, path }),
    ...listLines("packages", packages),
    ...curlExample
      ? [
        `# agent-code = true ${
          tomlComment(
            `${
              sourceOf(curlExample)
            }: gives the agent's own curl these hosts, secrets and env`,
          )
        }`,
      ]
      : [],
    ...settingLines(`${key}.secrets`, grants.secrets),
    ...settingLines(`${key}.env`, grants.env),
    ...grants.lines.length > 0 ? [`[${key}.permissions]`, ...grants.lines] : [],
  ];
}

export function sourceLines(
  { url, ref, path, skills, editable }: SourceEntry,
): string[] {
  const within = url && path === "." ? undefined : path;
  return [
    "",
    "[[sources]]",
    ...tomlPairs({ url, ref, path: within, skills, editable }),
  ];
}

/** OpenCV's usual build needs a desktop's libraries, which a server may lack. */
function withoutDisplay(requirement: string): string {
  return requirement.replace(/^opencv(-contrib)?-python(?!-)/, "$&-headless");
}

function flagsFor(
  grants: readonly Grants[],
): string[] {
  const need = (kind: Kind, ...keys: (keyof Grants["granted"])[]) => ({
    kind,
    scope: grants.flatMap(({ granted }) => keys.flatMap((key) => granted[key]))
      .sort(),
  });
  return denoFlags([
    { kind: "read", scope: true },
    { kind: "run", scope: ["deno"] },
    ...[
      need("run", "subprocessCommands"),
      need("net", "networkHosts"),
      need("env", "envRead", "envWrite"),
      need("sys", "system"),
    ].filter(({ scope }) => scope.length > 0),
  ]);
}
