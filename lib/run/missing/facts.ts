/** What is known of the machine, a run and its skill, when something is missing. */

import { readSource, skillFiles } from "../../audit/skill_files.ts";
import type { PackageLocations } from "../../install/packages/cache.ts";
import type { SharedPackages } from "../../install/packages/packages_of.ts";
import type { Caller } from "../../policy/caller.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type { Audience } from "../../policy/grants.ts";
import type { Skill } from "../../skills/skill.ts";
import { isString } from "../../util/json.ts";
import { pace } from "../../util/pace.ts";
import type { RunRequest } from "../launcher/messages.ts";
import type { CodeOwner } from "../script/choose_sandbox.ts";

/** What the machine has, and whom the commands are for. */
export interface Installed extends Audience {
  readonly locations: PackageLocations;
  readonly shared: SharedPackages;
}

/** What a run was. The views of its request have their entries. */
export interface RunFacts extends Installed {
  readonly skills: readonly Skill[];
  readonly request: RunRequest;
  readonly owner: CodeOwner;
  readonly caller: Caller;
  readonly hasJobs: boolean;
  readonly settings: Settings;
  /** The caller's projects, whether or not the run sees them. */
  readonly projects: readonly string[];
  /** Where a remote caller can upload a file. */
  readonly origin?: string;
}

/** Whether some text is in one of a skill's own files. */
export async function filesMention(
  { location }: Skill,
  text: string | RegExp,
): Promise<boolean> {
  for (const file of skillFiles(location)) {
    const source = readSource(file) ?? "";
    if (isString(text) ? source.includes(text) : text.test(source)) return true;
    await pace();
  }
  return false;
}
