import type { Settings } from "../policy/config/settings.ts";
import type { Grant } from "../policy/grants.ts";
import type { Skill, SkillDirectory, SkillSummary } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";
import type { JsonObject } from "../util/json.ts";
import type { Observed, Observer } from "./observers/observe.ts";
import type { Telemetry } from "./observers/telemetry.ts";
import type { RunContext, Runner } from "./runner.ts";
import type { Scripts } from "./script/open_scripts.ts";

/** What lasts as long as the server. */
export interface Services {
  readonly settings: Settings;
  readonly runners: readonly Runner<CallContext>[];
  /** Absent when scripts are off. */
  readonly scripts?: Scripts;
  /** Why there are none although they are on. */
  readonly noSandbox?: string;
  readonly granting: Granting;
  readonly observers: readonly Observer[];
  readonly telemetry: Telemetry | null;
  /** Semantic search, if the operator has set it up. */
  readonly rank?: (library: Searchable, query: string) => Answer<Ranking>;
}

export interface Granting {
  /** Gives a grant that the user has agreed to, and resolves once its package, if any, is installed. */
  give(skill: Skill, grant: Grant, isForGood: boolean): Promise<void>;
}

/** How to reach the user. Only the operator on stdio has this, and only with a client that shows forms. */
export interface Asking {
  /** Sends `elicitation/create`. From 2026-07-28 there is no such request. */
  elicit?(params: JsonObject): Promise<unknown>;
  /** What a client of that revision brings when it repeats a call. */
  readonly requestState?: string;
  readonly inputResponses?: JsonObject;
}

export interface Progress {
  readonly progress: number;
  readonly total?: number;
  readonly message: string;
}

/** Everything that one request may use. It is an argument, never a global. */
export interface CallContext extends Services, RunContext, Observed {
  /** The answer is needed at once, even if that holds up other requests. */
  readonly cannotWait?: boolean;
  readonly onProgress?: (progress: Progress) => void;
  readonly asking?: Asking;
}

/** What a caller can search. A restricted view has the whole library behind it. */
export interface Searchable extends SkillDirectory {
  readonly whole?: SkillDirectory;
}

/** How well each skill fits a query. */
export interface Ranking {
  /** For each of the library's tools, in order. 0 is no match, and there is no highest. */
  readonly scores: Float32Array;
  /** The tools whose name the query is, in any letter case and with any separators. */
  readonly named: readonly SkillSummary[];
  /** Whether the tool at this position matches nothing of substance. */
  isWeak(at: number): boolean;
  /** Why the embeddings had no part in this ranking. */
  readonly wordsOnly?: string;
}

export function whyNoScripts({ noSandbox }: Services): string {
  return noSandbox ??
    "Scripts are off. The user can turn them on with scripts = true in the operator's file, or with --scripts.";
}
