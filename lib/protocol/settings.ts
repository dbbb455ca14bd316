import { LIMITS } from "../util/limits.ts";
import { quote } from "../util/text.ts";
import { UsageError } from "../util/user_error.ts";

/** How a server behaves. Each option has a command-line flag of its name. */
export interface ServingOptions {
  /** Refuses a call whose input does not match its type. Default: false. */
  strict?: boolean;
  /** Records events in memory. Default: true. */
  telemetry?: boolean;
  /** Whether refusals are JSON-RPC errors or tool results. Default: `"protocol"`. */
  errors?: "protocol" | "tool";
  /** Whether skills are listed as tools, or found by search. Default: `"all"`. */
  tools?: "all" | "search";
  /** Reloads changed skills once started. Default: false. */
  watch?: boolean;
  /** Serves HTTP, at `host:port` or at 127.0.0.1:3000. Default: false, for stdio. */
  http?: boolean | string;
  /** The names by which HTTP clients reach the server, besides localhost. */
  httpHosts?: readonly string[];
  /** Runs code skills, which are otherwise served as instructions. Default: false. */
  execute?: boolean;
  /** The seconds that one call to a code skill may take. Default: 30. */
  timeout?: number;
  /** The Deno that runs code skills. Default: this one, or the one on PATH. */
  deno?: string;
}

export interface Address {
  /** An IPv6 address is in brackets. */
  readonly host: string;
  readonly port: number;
}

export interface Settings
  extends Readonly<Required<Omit<ServingOptions, "deno">>> {
  readonly deno?: string;
  readonly address?: Address;
}

/** A timer cannot be set for much longer. */
const MAX_TIMEOUT = 2_000_000;

/** @throws {UsageError} for a value that an option cannot have. */
export function resolveSettings(options: ServingOptions): Settings {
  const {
    strict = false,
    telemetry = true,
    watch = false,
    execute = false,
    http = false,
    httpHosts = [],
    deno,
    errors = "protocol",
    tools = "all",
    timeout = LIMITS.timeoutSeconds,
  } = options;
  for (
    const [name, value] of Object.entries({ strict, telemetry, watch, execute })
  ) oneOf(name, value, [true, false]);
  oneOf("errors", errors, ["protocol", "tool"]);
  oneOf("tools", tools, ["all", "search"]);
  if (!(timeout > 0 && timeout <= MAX_TIMEOUT)) {
    throw new UsageError(
      `timeout must be a number of seconds, above 0 and up to ${MAX_TIMEOUT}.`,
    );
  }
  const address = http === false
    ? undefined
    : parseAddress(http === true ? "" : String(http));
  return {
    strict,
    telemetry,
    errors,
    tools,
    watch,
    http,
    httpHosts,
    execute,
    timeout,
    deno,
    address,
  };
}

function oneOf(
  name: string,
  value: unknown,
  choices: readonly unknown[],
): void {
  if (!choices.includes(value)) {
    throw new UsageError(
      `${name} must be ${choices.join(" or ")}, not ${quote(String(value))}.`,
    );
  }
}

function parseAddress(text: string): Address {
  const match = /^(\[[\da-f:.]+\]|[\w.-]+)?(?::(\d+))?$/i.exec(
    /^\d+$/.test(text) ? `:${text}` : text,
  );
  const [, host = "127.0.0.1", port = "3000"] = match ?? [];
  if (!match || Number(port) > 65535) {
    throw new UsageError(
      `http must be host:port, such as 127.0.0.1:3000, not ${quote(text)}.`,
    );
  }
  return { host, port: Number(port) };
}
