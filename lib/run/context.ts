import type { Settings } from "../policy/config/settings.ts";
import type { RunContext, Runner } from "./runner.ts";
import type { Scripts } from "./script/open_scripts.ts";
import type { Activity, Observer, Origin } from "./observers/observer.ts";
import type { Rank } from "./ranking.ts";
import type { Telemetry } from "./observers/telemetry.ts";

/** What lasts as long as the server. */
export interface Services {
  readonly settings: Settings;
  readonly runners: readonly Runner<CallContext>[];
  /** Absent when scripts are off. */
  readonly scripts?: Scripts;
  readonly observers: readonly Observer[];
  readonly telemetry: Telemetry | null;
  /** How a query is ranked. Default: by words. */
  readonly rank?: Rank;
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
export interface CallContext extends Services, RunContext {
  /** The MCP method that is being answered. */
  readonly method: string;
  /** The W3C trace context that came with the request. */
  readonly traceparent?: string;
  readonly origin?: Origin;
  /** What is being done already, which becomes the parent of what is done next. */
  readonly activity?: Activity;
  /** Over HTTP: how the caller can fetch a file of its workspace with no token. */
  readonly fileUrls?: FileUrls;
  readonly onProgress?: (progress: Progress) => void;
}
