import assert from "node:assert/strict";
import config from "../../deno.json" with { type: "json" };
import { SERVER_INFO } from "../../lib/util/version.ts";

Deno.test("the server reports the version that deno.json publishes", () => {
  assert.equal(SERVER_INFO.version, config.version);
});
