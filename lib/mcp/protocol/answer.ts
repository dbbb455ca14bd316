import { resultOf } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import type { Core, RequestContext } from "./core.ts";
import { dispatch } from "./dispatch.ts";
import { OPENING_METHODS } from "./opening_methods.ts";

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
      await (await import("./warm_up.ts")).warmUp(core);
    }, WARM_UP_AFTER_MS));
  }
  const opening = OPENING_METHODS.get(name);
  if (opening) return resultOf(dispatch(core, name, opening, params, request));
  const { callMethod } = await loadMethods();
  return resultOf(callMethod(core, name, params, request));
}
