import assert from "node:assert/strict";
import { keyedHost } from "../support/keyed_host.ts";
import { until } from "../support/processes.ts";
import { sandboxTest } from "../support/scripts.ts";
import { bearer, callerTable, team } from "./team.ts";
import { call, post } from "./wire.ts";

sandboxTest(
  "a caller with a key of their own never sends the shared one",
  async () => {
    await using host = keyedHost({ tls: false });
    await using it = await team(
      [
        `[skills.review-a]\nsecrets = { KEY = ["http://${host.host}"] }\n`,
        callerTable("ada", ["*"], `secrets = { KEY = "ADAS_KEY" }`),
        callerTable("bob", ["*"], `secrets = { KEY = "UNSET_KEY" }`),
        callerTable("eve", ["*"]),
      ].join(""),
      {
        flags: ["--scripts"],
        env: { KEY: "shared-key", ADAS_KEY: "key-of-ada" },
        files: {
          "skills/review-a/send.sh":
            `curl -sH "key: ($KEY)" http://${host.host}/`,
        },
      },
    );
    const send = call(1, "effector_script", {
      skill: "review-a",
      script: "send.sh",
    });
    const replies = [];
    for (const caller of ["ada", "bob", "eve"]) {
      replies.push((await post(it.url, send, bearer(caller))).body);
    }
    assert.deepEqual(host.seen.map(({ headers }) => headers.key), [
      "(key-of-ada)",
      "()",
      "(shared-key)",
    ]);
    assert.match(replies[1], /must set UNSET_KEY/);
  },
  "curl",
);

sandboxTest("a remote agent is told how to upload a missing file", async () => {
  await using it = await team(callerTable("ada", ["*"]), {
    flags: ["--scripts"],
    files: { "skills/review-a/show.sh": "cat sales.csv" },
  });
  const show = call(1, "effector_script", {
    skill: "review-a",
    script: "show.sh",
  });
  assert.match(
    (await post(it.url, show, bearer("ada"))).body,
    /curl -T FILE .*http:\S+\/files\/NAME/,
  );
});

Deno.test("over HTTP the call log can go to either standard stream", async () => {
  for (const stream of ["stdout", "stderr"]) {
    await using it = await team(callerTable("ada", ["*"]), {
      flags: [`--call-log=/dev/${stream}`],
    });
    await post(it.url, call(1, "review-a"), bearer("ada"));
    const lines = () =>
      stream === "stdout"
        ? it.server.messages()
        : it.server.log.filter((line) => line.startsWith("{")).map((line) =>
          JSON.parse(line)
        );
    assert.equal((await until(() => lines()[0])).caller, "ada");
  }
});
