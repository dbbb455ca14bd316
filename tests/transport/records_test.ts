import assert from "node:assert/strict";
import { createRefusalLog } from "../../lib/transport/http/rate_limit.ts";
import type { Wire } from "../support/clients.ts";
import { until } from "../support/processes.ts";
import { bearer, callerTable, team } from "./team.ts";
import { call, modern, post } from "./wire.ts";

Deno.test("a flood of refusals is counted in the call log, and hides no caller's", async () => {
  const lines: Wire[] = [];
  const record = createRefusalLog({
    callLog: { add: (line) => lines.push(line) },
  });
  for (let i = 0; i < 5000; i++) record(401, "No token");
  record(429, "Too many", "ci");
  assert.equal(lines.pop().caller, "ci");
  const written = lines.length;
  assert.ok(written >= 600 && written < 5000);
  let sent = 5000;
  await until(() => (record(401, "No token"), sent++, lines.length > written));
  assert.equal(
    lines.reduce((sum, { omitted = 0 }) => sum + 1 + omitted, 0),
    sent,
  );
});

Deno.test("over HTTP, a span has the transport, the client's id and its revision", async () => {
  const spans: Wire[] = [];
  await using collector = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      const { resourceSpans = [] } = await request.json();
      spans.push(
        ...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans).flatMap((
          { spans },
        ) => spans),
      );
      return Response.json({});
    },
  );
  await using it = await team(callerTable("ci", ["*"]), {
    env: {
      OTEL_DENO: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.addr.port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
      OTEL_BSP_SCHEDULE_DELAY: "50",
    },
  });
  await post(it.url, call("old", "review-a"), {
    ...bearer("ci"),
    "mcp-protocol-version": "2025-11-25",
  });
  await post(it.url, modern(call("new", "review-b")), bearer("ci"));
  for (
    const [name, id, revision] of [["review-a", "old", "2025-11-25"], [
      "review-b",
      "new",
      "2026-07-28",
    ]]
  ) {
    const { attributes } = await until(() =>
      spans.find((span) => span.name === `tools/call ${name}`)
    );
    assert.deepEqual(
      ["network.transport", "jsonrpc.request.id", "mcp.protocol.version"].map((
        wanted,
      ) => attributes.find(({ key }) => key === wanted).value.stringValue),
      ["tcp", id, revision],
    );
  }
});
