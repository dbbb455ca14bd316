import type { Access } from "../../run/access/access.ts";
import type { CallContext } from "../../run/context.ts";
import { observe } from "../../run/observers/observe.ts";
import { TRACEPARENT } from "../../run/observers/observer.ts";
import { type Answer, catchAnswer, mapAnswer } from "../../util/answer.ts";
import { asObject, isString, type JsonObject } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { messageOf } from "../../util/text.ts";
import { accessForRequest } from "./access_for_request.ts";
import type { Core, RequestContext } from "./core.ts";
import { RPC, RpcError, serverFault } from "./rpc_error.ts";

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
 * Runs a method for one request, as its caller and under the observers' eyes.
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
  const access = catchAnswer(
    () => accessForRequest(core, name, params, request),
    (error) => {
      throw logged(name, error);
    },
  );
  return mapAnswer(
    access,
    (access) => answer(core, name, method, params, request, access),
  );
}

function answer<Result extends object>(
  core: Core,
  name: string,
  method: Method<Result>,
  params: JsonObject,
  { traceparent, origin, signal, onProgress, remote, rank, fileUrls }:
    RequestContext,
  access: Access,
): Answer<Result> {
  const { traceparent: inParams } = asObject(params._meta);
  const context: CallContext = {
    ...core.services,
    signal,
    onProgress,
    remote,
    fileUrls,
    rank: rank ?? core.services.rank,
    access,
    method: name,
    origin,
    traceparent: isString(inParams) && TRACEPARENT.test(inParams)
      ? inParams
      : traceparent,
  };
  const reply = observe(
    context,
    { kind: "request", uri: isString(params.uri) ? params.uri : undefined },
    (context) =>
      catchAnswer<Reply<Result>>(
        () =>
          mapAnswer<Result, Reply<Result>>(
            method(context, params),
            (output) => ({ status: "ok", output }),
          ),
        (error) => failure(name, error),
      ),
  );
  return mapAnswer<Reply<Result>, Result>(reply, (reply) => {
    if (reply.status === "ok") return reply.output;
    throw reply.error;
  });
}

function failure(method: string, thrown: unknown): Reply<never> {
  if (thrown instanceof RpcError) {
    const status = thrown.code === RPC.internalError ? "failed" : "invalid";
    return {
      status,
      message: thrown.message,
      rpcCode: thrown.code,
      error: thrown,
    };
  }
  return failure(method, logged(method, thrown));
}

function logged(method: string, thrown: unknown): RpcError {
  const details = thrown instanceof Error && thrown.stack || messageOf(thrown);
  log(`Internal error in ${method}: ${details}`);
  return serverFault();
}
