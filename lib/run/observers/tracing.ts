/** Spans and a histogram, by OpenTelemetry's semantic conventions for MCP. */

import {
  type Attributes,
  type Context,
  metrics,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { asObject } from "../../util/json.ts";
import { SERVER_INFO } from "../../util/program.ts";
import { truncate } from "../../util/text.ts";
import type { Outcome } from "../runner.ts";
import { type Activity, type Observer, TRACEPARENT } from "./observe.ts";

/** The boundaries, in seconds, that the conventions advise. */
// deno-fmt-ignore
const BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];

const REVISION = "mcp.protocol.version";

interface Traced {
  readonly span: Span;
  /** These become the histogram's labels, so they hold only known names. */
  readonly attributes: Attributes;
}

/** Reports to whatever provider is registered. With `OTEL_DENO=true`, that is Deno's. */
export function createTracing(): Observer {
  const { name, version } = SERVER_INFO;
  const tracer = trace.getTracer(name, version);
  const duration = metrics.getMeter(name, version).createHistogram(
    "mcp.server.operation.duration",
    {
      unit: "s",
      description: "The time from receiving an MCP request to answering it",
      advice: { explicitBucketBoundaries: BUCKETS },
    },
  );
  const traced = new WeakMap<Activity, Traced>();

  function begin(activity: Activity, parent: Traced | undefined): Traced {
    const span = tracer.startSpan(
      activity.method,
      { kind: parent ? SpanKind.INTERNAL : SpanKind.SERVER },
      parent
        ? trace.setSpan(ROOT_CONTEXT, parent.span)
        : remoteParent(activity.traceparent),
    );
    activity.traceId = span.spanContext().traceId;
    const { method, uri, origin: { id, transport, revision } = {} } = activity;
    const attributes: Attributes = { "mcp.method.name": method };
    if (method === "tools/call") {
      attributes["gen_ai.operation.name"] = "execute_tool";
    }
    if (parent) return { span, attributes };
    if (transport) attributes["network.transport"] = transport;
    if (transport === "tcp") attributes["network.protocol.name"] = "http";
    // Until initialize has settled it, a revision is whatever the client says.
    if (revision && method !== "initialize") attributes[REVISION] = revision;
    if (id !== undefined) {
      span.setAttribute("jsonrpc.request.id", truncate(`${id}`, 256));
    }
    if (uri) span.setAttribute("mcp.resource.uri", truncate(uri, 2048));
    return { span, attributes };
  }

  return (activity) => {
    const parent = activity.parent && traced.get(activity.parent);
    // The tool or prompt that a request names has no span of its own.
    const sharesSpan = parent !== undefined &&
      activity.parent?.kind === "request";
    const own = sharesSpan ? parent : begin(activity, parent);
    const { span, attributes } = own;
    traced.set(activity, own);
    const key = NAME_KEYS.get(activity.method);
    if (key && activity.skill) {
      span.updateName(`${activity.method} ${activity.skill}`);
      attributes[key] = activity.skill;
    }
    return (outcome) => {
      attributes["effector.outcome"] ??= outcome.status;
      if (sharesSpan) return;
      if (!parent && outcome.rpcCode) {
        attributes["rpc.response.status_code"] = String(outcome.rpcCode);
      }
      if (activity.method === "initialize" && outcome.status === "ok") {
        attributes[REVISION] = String(asObject(outcome.output).protocolVersion);
      }
      const error = errorType(activity, outcome);
      if (error) {
        attributes["error.type"] = error;
        span.setStatus({ code: SpanStatusCode.ERROR });
      }
      span.setAttributes(attributes).end();
      if (!parent) duration.record(outcome.durationMs / 1000, attributes);
    };
  };
}

const NAME_KEYS = new Map([
  ["tools/call", "gen_ai.tool.name"],
  ["prompts/get", "gen_ai.prompt.name"],
]);

/** The conventions ask for the JSON-RPC code, or `tool_error` for a result that is an error. */
function errorType({ kind }: Activity, outcome: Outcome): string | undefined {
  if (kind === "request" && outcome.rpcCode) return String(outcome.rpcCode);
  const failed = outcome.status === "ok"
    ? kind === "request" && asObject(outcome.output).isError
    : outcome.status !== "instructions";
  return failed ? "tool_error" : undefined;
}

function remoteParent(traceparent = ""): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent) ?? [];
  return traceId === undefined
    ? ROOT_CONTEXT
    : trace.setSpanContext(ROOT_CONTEXT, {
      traceId,
      spanId,
      traceFlags: parseInt(flags, 16),
      isRemote: true,
    });
}
