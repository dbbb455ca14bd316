import { isReloading, type Settings } from "../../policy/config/settings.ts";
import type { CallContext } from "../../run/context.ts";
import type { Library } from "../../skills/skill.ts";
import type { JsonObject } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { SERVER_INFO } from "../../util/program.ts";
import { count } from "../../util/text.ts";

/** The revisions that open with `initialize`, oldest first. */
const REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

export function initialize(
  { settings, access, remote }: CallContext,
  { protocolVersion = REVISIONS[0] }: JsonObject,
): JsonObject {
  return {
    protocolVersion:
      REVISIONS.find((revision) => revision === protocolVersion) ??
        REVISIONS.at(-1),
    // Over HTTP, these revisions have no stream on which to announce a change.
    capabilities: capabilitiesOf(isReloading(settings) && !remote),
    serverInfo: { ...SERVER_INFO },
    instructions: instructionsOf(settings, access.library),
  };
}

export function capabilitiesOf(
  listChanged: boolean,
): Record<string, JsonObject> {
  return {
    tools: { listChanged },
    prompts: { listChanged },
    resources: { listChanged },
    completions: {},
  };
}

/** Tells a model how to use the server. It is short, since Codex repeats it on every tool. */
export function instructionsOf(settings: Settings, library: Library): string {
  return [
    `This server has ${count(library.tools.length, "skill")}.`,
    listsSkills(settings, library)
      ? "Each is a tool: call the one that fits the task, or search with effector_discover."
      : "Before a task, search with effector_discover {query, brief: true}, then get the best match with effector_read {skill, instructions: true}.",
    "Follow a skill's instructions; effector_read gives its files.",
    ...settings.scripts ? ["Run its scripts with effector_script."] : [],
    "effector_run runs code skills and chains.",
    "Do not retry a refused permission: tell the user the flag it names.",
  ].join(" ");
}

/** Whether each skill of a caller's library is listed as a tool, or is left to search. */
export function listsSkills({ tools }: Settings, library: Library): boolean {
  return tools === "auto"
    ? library.tools.length <= LIMITS.listedSkills
    : tools === "all";
}
