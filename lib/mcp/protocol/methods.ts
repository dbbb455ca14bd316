/** The methods that use a skill. They are imported once a client has connected. */

import { validate } from "../../types/validate.ts";
import { pace } from "../../util/pace.ts";
import { truncate } from "../../util/text.ts";
import { callTool } from "./call_tool.ts";
import type { Core } from "./core.ts";
import type { Method } from "./dispatch.ts";
import { RPC, RpcError } from "./errors.ts";
import { getPrompt } from "./get_prompt.ts";
import {
  listResources,
  listResourceTemplates,
  readResource,
} from "./resources.ts";

const METHODS = new Map(Object.entries<Method>({
  "tools/call": callTool,
  "prompts/get": getPrompt,
  "resources/list": listResources,
  "resources/templates/list": listResourceTemplates,
  "resources/read": readResource,
  // A prompt's arguments are free text, and logs go to stderr at any level.
  "completion/complete": () => ({ completion: { values: [] } }),
  "logging/setLevel": () => ({}),
}));

const WARMED_TYPES = 12;

/** @throws {RpcError} if there is no such method here. */
export function findMethod(name: string): Method {
  const method = METHODS.get(name);
  if (method) return method;
  const message = `Method not found: ${truncate(name, 200)}`;
  throw new RpcError(RPC.methodNotFound, message);
}

/** Compiles the validators that a first call is likely to need. No skill is read or run. */
export async function warmUp({ library }: Core): Promise<void> {
  const types = new Set(library.tools.flatMap(({ input }) => input ?? []));
  for (const type of types.values().take(WARMED_TYPES)) {
    await pace();
    validate(type, {});
  }
}
