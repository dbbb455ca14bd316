import type { Settings } from "../policy/config/settings.ts";
import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";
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
  readonly observers: readonly Observer[];
  readonly telemetry: Telemetry | null;
  /** Semantic search, if the operator has set it up. */
  readonly rank?: (library: Searchable, query: string) => Answer<Ranking>;
}

export interface Progress {
  readonly progress: number;
  readonly total?: number;
  readonly message: string;
}

export interface FileUrls {
  /** Where the client reached the server. */
  readonly origin: string;
  /** A URL that begins with its path. */
  urlOf(path: string, version: string): string;
}

/** Everything that one request may use. It is an argument, never a global. */
export interface CallContext extends Services, RunContext, Observed {
  /** The answer is needed at once, even if that holds up other requests. */
  readonly cannotWait?: boolean;
  /** Over HTTP: how the caller can fetch a file of its workspace with no token. */
  readonly fileUrls?: FileUrls;
  readonly onProgress?: (progress: Progress) => void;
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
