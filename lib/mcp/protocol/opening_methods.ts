import type { Method } from "./dispatch.ts";
import { initialize } from "./initialize.ts";
import { listPrompts } from "./list_prompts.ts";
import { listTools } from "./list_tools.ts";

/** What a client asks as it connects. None of these imports a schema validator. */
export const OPENING_METHODS: ReadonlyMap<string, Method> = new Map(
  Object.entries<Method>({
    "initialize": initialize,
    "ping": () => ({}),
    "tools/list": listTools,
    "prompts/list": listPrompts,
  }),
);
