import { resultOf } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import type { Core, RequestContext } from "./core.ts";
import { dispatch, type Method } from "./dispatch.ts";
import { initialize } from "./initialize.ts";
import { listPrompts } from "./list_prompts.ts";
import { listTools } from "./list_tools.ts";

/** What a client asks as it connects. The other methods are imported later, since they load a schema validator. */
export const OPENING_METHODS: ReadonlyMap<string, Method> = new Map(
  Object.entries<Method>({
    "initialize": initialize,
    "ping": () => ({}),
    "tools/list": listTools,
    "prompts/list": listPrompts,
  }),
);

/** Long enough for the rest of a client's opening requests to be answered first. */
const WARM_UP_AFTER_MS = 10;

let methods: Promise<typeof import("./methods.ts")> | undefined;
const warmed = new WeakSet<Core>();

/** A transport awaits this so that requests do not pile up behind the import. */
export function loadMethods(): Promise<typeof import("./methods.ts")> {
  return methods ??= import("./methods.ts");
}

/**
 * Answers one MCP request, whatever carried it. The libraries that calls need
 * are imported after the first `tools/list`, while the client reads the reply.
 *
 * @throws {RpcError} and nothing else.
 */
export async function answer(
  core: Core,
  name: string,
  params: JsonObject,
  request: RequestContext,
): Promise<object> {
  if (name === "tools/list" && !warmed.has(core)) {
    warmed.add(core);
    Deno.unrefTimer(setTimeout(async () => {
      await (await loadMethods()).warmUp(core);
    }, WARM_UP_AFTER_MS));
  }
  const method = OPENING_METHODS.get(name) ??
    (await loadMethods()).findMethod(name);
  return resultOf(dispatch(core, name, method, params, request));
}
