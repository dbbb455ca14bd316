import assert from "node:assert/strict";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { library } from "../../install/packages/support.ts";
import { connect } from "../../support/clients.ts";
import { start, until, withNames } from "../../support/processes.ts";
import { sandboxTest, withScripts } from "../../support/scripts.ts";

const SKILLS = {
  a: {
    "sh.sh": `eval "$1" # named.test`,
    "use.py": "import simpy; print(simpy.version)",
  },
  b: {},
};
const accept = (allow: string) => ({ action: "accept", content: { allow } });
const fetching = (host: string) => ({
  skill: "a",
  script: "sh.sh",
  args: [
    `echo ran >> $HOME/runs; wc -l < $HOME/runs; curl -so /dev/null http://${host}/`,
  ],
});

/** No resolver is asked: the names lead to loopback, where the proxy refuses them once they are granted. */
const launchIn = (at) =>
  withNames(at.here(withScripts(at.config)), "named.test", "other.test");

async function asking(at, way, answers: object[]) {
  const server = await connect(launchIn(at), way, {
    capabilities: { elicitation: { form: {} } },
  });
  const questions = [];
  server.client.setRequestHandler(
    way.startsWith("v1") ? ElicitRequestSchema : "elicitation/create",
    ({ params }) => {
      questions.push(params);
      return answers.shift();
    },
  );
  const script = (args: object) => server.json("effector_script", args);
  return {
    ...server,
    questions,
    script,
    config: () => Deno.readTextFileSync(at.dir.at("etc/operator.toml")),
  };
}

for (const way of ["v1 stdio", "v2 stdio"]) {
  sandboxTest(
    `a refused host is asked about once, and the script runs once, ${way}`,
    async () => {
      await using at = await library(SKILLS);
      await using server = await asking(at, way, [
        accept("until the server stops"),
        { action: "decline" },
        accept("always"),
      ]);
      const before = server.config();

      const first = await server.script(fetching("named.test"));
      assert.deepEqual([first.stdout, first.notes, first.retry], ["1\n", [
        "The user has allowed named.test. Call again.",
      ], true]);
      assert.match(
        server.questions[0].message,
        /skill a .* named.test\. The skill's files name that host.*only the files that a call names/,
      );
      assert.deepEqual(
        server.questions[0].requestedSchema.properties.allow.enum,
        ["until the server stops", "always"],
      );
      assert.deepEqual(
        (await server.json("effector_inspect", { tool_name: "a" })).permissions
          .networkHosts,
        ["named.test"],
      );
      assert.equal(server.config(), before);
      // Now its address is what is refused, and nobody is asked about a private one.
      assert.match(
        (await server.script(fetching("named.test"))).notes[0],
        /--private-host=named.test/,
      );

      assert.match(
        (await server.script(fetching("other.test"))).notes[0],
        /did not allow other.test/,
      );
      assert.match(server.questions[1].message, /files do not name that host/);
      assert.match(
        (await server.script(fetching("other.test"))).notes[0],
        /allow a --host=other.test/,
      );
      const own = await server.script({
        skill: "b",
        language: "bash",
        code: "curl -s http://third.test/",
      });
      assert.match(own.notes[0], /allow b --agent-code --host=third.test/);
      assert.equal(server.questions.length, 2);

      await server.script(fetching("third.test"));
      assert.match(server.config(), /network-hosts = \["third.test"\]/);
    },
    "curl",
  );

  sandboxTest(
    `a package that the skill names is installed once it is allowed, ${way}`,
    async () => {
      await using at = await library(SKILLS);
      await at.index.wheel("simpy", "4.0");
      await at.command("lock");
      await using server = await asking(at, way, [accept("always")]);
      const foreign = await server.script({
        skill: "b",
        language: "python",
        code: "import simpy",
      });
      assert.deepEqual([
        server.questions.length,
        /allow b --package=simpy/.test(foreign.notes),
      ], [0, true]);

      assert.equal(
        (await server.script({ skill: "a", script: "use.py" })).retry,
        true,
      );
      assert.equal(
        (await server.script({ skill: "a", script: "use.py" })).stdout,
        "4.0\n",
      );
      assert.match(
        server.config() + Deno.readTextFileSync(at.dir.at("etc/effector.lock")),
        /packages = \["simpy"\][^]*simpy==4.0/,
      );
    },
    "uv",
  );
}

sandboxTest("over HTTP nobody is asked", async () => {
  await using at = await library(SKILLS);
  await using server = await asking(at, "v2 http", []);
  assert.match(
    (await server.script(fetching("named.test"))).notes[0],
    /allow a --host=named.test --config=FILE/,
  );
  assert.deepEqual(server.questions, []);
}, "curl");

sandboxTest(
  "a forged, replayed or altered answer grants nothing, and runs nothing",
  async () => {
    await using at = await library(SKILLS);
    await using server = start(launchIn(at));
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": {
        elicitation: { form: {} },
      },
    };
    const call = (args: object, more = {}) =>
      server.request("tools/call", {
        name: "effector_script",
        arguments: args,
        _meta,
        ...more,
      });
    const answering = (requestState: string, allow = "always") => ({
      requestState,
      inputResponses: { allow: accept(allow) },
    });
    const stateFor = async (host: string) =>
      (await call(fetching(host))).result.requestState;

    assert.ok((await call(fetching("one.test"), answering("made-up"))).error);
    assert.ok(
      (await call(
        fetching("other.test"),
        answering(await stateFor("one.test")),
      )).error,
    );
    const state = await stateFor("two.test");
    assert.match(
      (await call(fetching("two.test"), answering(state, "for ever"))).result
        .content[0].text,
      /"stdout":"2/,
    );
    assert.ok((await call(fetching("two.test"), answering(state))).error);
    const { result } = await call(fetching("two.test"), {
      inputResponses: { allow: accept("always") },
    });
    assert.equal(result.resultType, "input_required");
    assert.doesNotMatch(
      Deno.readTextFileSync(at.dir.at("etc/operator.toml")),
      /test/,
    );
  },
  "curl",
);

sandboxTest(
  "a little-known package is asked about if the skill installs it, and again after a closed form",
  async () => {
    await using at = await library({
      a: { "setup.sh": "pip install zork", "use.py": "import zork" },
    });
    await at.index.wheel("zork", "1.0");
    await at.command("lock");
    await using server = await asking(at, "v1 stdio", [
      { action: "cancel" },
      accept("always"),
    ]);
    const use = () => server.script({ skill: "a", script: "use.py" });
    assert.deepEqual([
      (await use()).retry,
      (await use()).retry,
      (await use()).exitCode,
    ], [undefined, true, 0]);
  },
  "uv",
);

sandboxTest("with no lock, a named package is asked about too", async () => {
  await using at = await library({
    b: {
      "use.py": "import odd_name",
      "notes.md": "Run `pip install odd-name`.",
    },
  });
  await using server = await asking(at, "v1 stdio", [{ action: "decline" }]);
  await server.script({ skill: "b", script: "use.py" });
  assert.match(server.questions[0].message, /odd-name/);
}, "uv");

sandboxTest(
  "a grant until the server stops ends when its skill loses another",
  async () => {
    await using at = await library(SKILLS);
    await at.command("allow", "a", "--env=MODE=x");
    await using server = await asking(at, "v1 stdio", [
      accept("until the server stops"),
    ]);
    const hosts = async () =>
      (await server.json("effector_inspect", { tool_name: "a" })).permissions
        ?.networkHosts;
    await server.script(fetching("named.test"));
    assert.deepEqual(await hosts(), ["named.test"]);
    await at.command("revoke", "a", "--env=MODE");
    await until(async () => !await hosts());
  },
  "curl",
);
