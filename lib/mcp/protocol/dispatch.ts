import type { Access } from "../../run/access/access.ts";
import type { CallContext } from "../../run/context.ts";
import { observe, TRACEPARENT } from "../../run/observers/observe.ts";
import { type Answer, catchAnswer, mapAnswer } from "../../util/answer.ts";
import { asObject, isString, type JsonObject } from "../../util/json.ts";
import { accessForRequest } from "./access_for_request.ts";
import type { Core, RequestContext } from "./core.ts";
import { asRpcError, RPC, type RpcError } from "./errors.ts";

/** An MCP method: parameters in, result out. It throws an `RpcError` to refuse. */
export type Method<Result extends object = object> = (
  context: CallContext,
  params: JsonObject,
) => Answer<Result>;

type Reply<Result> =
  | { status: "ok"; output: Result }
  | {
    status: "invalid" | "failed";
    message: string;
    rpcCode: number;
    error: RpcError;
  };

/**
 * Runs a method for one request, with its caller's access, and reports it to the observers.
 *
 * @throws {RpcError} and nothing else.
 */
export function dispatch<Result extends object>(
  core: Core,
  name: string,
  method: Method<Result>,
  params: JsonObject,
  request: RequestContext,
): Answer<Result> {
  function run(context: CallContext): Answer<Reply<Result>> {
    return catchAnswer<Reply<Result>>(
      () => mapAnswer(method(context, params), succeeded<Result>),
      (error) => failed(asRpcError(error, name)),
    );
  }

  function runObserved(access: Access): Answer<Result> {
    const traceparent = traceparentIn(params) ?? request.traceparent;
    const context = {
      ...core.services,
      ...request,
      access,
      method: name,
      traceparent,
    };
    const uri = isString(params.uri) ? params.uri : undefined;
    const reply = observe(context, { kind: "request", uri }, run);
    return mapAnswer<Reply<Result>, Result>(reply, (reply) => {
      if (reply.status === "ok") return reply.output;
      throw reply.error;
    });
  }

  return catchAnswer(
    () => mapAnswer(accessForRequest(core, name, params, request), runObserved),
    (error) => {
      throw asRpcError(error, name);
    },
  );
}

function traceparentIn(params: JsonObject): string | undefined {
  const { traceparent } = asObject(params._meta);
  return isString(traceparent) && TRACEPARENT.test(traceparent)
    ? traceparent
    : undefined;
}

function succeeded<Result>(output: Result): Reply<Result> {
  return { status: "ok", output };
}

function failed(error: RpcError): Reply<never> {
  const status = error.code === RPC.internalError ? "failed" : "invalid";
  return { status, message: error.message, rpcCode: error.code, error };
}
