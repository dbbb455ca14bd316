import { followFile } from "../../util/follow_file.ts";
import { log } from "../../util/log.ts";
import { messageOf } from "../../util/text.ts";
import { readOperatorFile } from "./operator_file.ts";
import type { Settings } from "./settings.ts";
import type { Team } from "./team.ts";

const NOBODY: Team = { callers: [], groups: new Map() };

/** Returns a function that gives the callers as the operator's file has them now. */
export function followTeam(
  { config = "", team }: Settings,
): () => Team | undefined {
  let last = team;
  return followFile(config, () => {
    // A file that has lost its callers, or is half written, must not open the server to all.
    return last = readOperatorFile(config).team ?? (last && NOBODY);
  }, (error) => {
    log(`error: ${messageOf(error)} The callers as last read stay in force.`);
    return last;
  });
}
