import type { Caller } from "../../policy/caller.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type { Team } from "../../policy/config/team.ts";
import type { Enforcer } from "../../policy/permissions/enforcer.ts";
import type { Access } from "../../run/access/access.ts";
import type { CallContext, Services } from "../../run/context.ts";
import type { CallLog } from "../../run/observers/call_log.ts";
import type { Library } from "../../skills/skill.ts";
import type { Changes } from "./changed_lists.ts";

/** The state that every transport, and the API, serves from. */
export interface Core {
  /** As of the last reload. */
  readonly settings: Settings;
  readonly services: Services;
  readonly enforcer: Enforcer;
  /** Every served skill. A reload replaces it whole, and a request reads it once. */
  readonly library: Library;
  /** The callers in the operator's file. Once there are any, this is never absent. */
  readonly team: Team | undefined;
  readonly callLog?: Pick<CallLog, "add">;
  accessFor(caller?: Caller, cannotWait?: boolean): Access;
  /** What an operator's health check should be told. */
  problems(): string[];
  /** Calls back after each reload. The first call starts following the operator's file, the lock and, with `watch`, the skills. */
  onReload(listener: (changes: Changes) => void): void;
  /** The server is waiting to exit, so code that has stopped responding is ended. */
  windDown(): void;
  close(): Promise<void>;
}

/** What a transport knows about one request. */
export interface RequestContext extends
  Pick<
    CallContext,
    | "signal"
    | "onProgress"
    | "remote"
    | "traceparent"
    | "origin"
    | "cannotWait"
    | "fileUrls"
    | "asking"
  > {
  /** Default: the operator. */
  readonly caller?: Caller;
}

/** A transport that has started. */
export interface Serving {
  /** Where it listens, for HTTP. */
  readonly url?: string;
  /**
   * Resolves when it has ended, by itself or through `stop`. The value is false
   * if a request had to be cut off.
   */
  readonly finished: Promise<boolean>;
  /** Takes no more requests. Those in progress are answered first. */
  stop(): void;
}
