import assert from "node:assert/strict";
import { refusal, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { installed, start, withEnv } from "../../support/processes.ts";
import {
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";

const linksIn = ({ content }: Wire): Wire[] =>
  content.filter(({ type }: Wire) => type === "resource_link");

for (const way of ["v1 stdio", "v2 http"] as const) {
  sandboxTest(
    `each output is a link that resources/read returns (${way})`,
    async () => {
      using dir = folder(
        skill("a"),
        skill("keyed", { permissions: `env-read = ["KEY"]` }),
        { "keyed/x.sh": "printf own >/tmp/t.txt" },
      );
      await using s = await scriptClient(
        withScripts(dir.path, "--allow-env=KEY"),
        way,
      );
      const read = async ({ uri }: Wire) =>
        (await s.client.readResource({ uri })).contents[0];
      const made = await s.code(
        "a",
        "bash",
        "printf '\\377' >'a #1?.pdf'; printf shared >/tmp/t.txt",
      );
      const [pdf] = linksIn(made.result);
      assert.deepEqual(pdf, {
        type: "resource_link",
        uri: "workspace:a%20%231%3F.pdf",
        name: "a #1?.pdf",
        mimeType: "application/pdf",
        size: 1,
      });
      assert.equal("url" in made.files[0], way.endsWith("http"));
      await s.script("keyed", "x.sh");
      assert.deepEqual(
        [
          (await read(pdf)).blob,
          (await read({ uri: "workspace:/tmp/t.txt" })).text,
          (await read({ uri: "workspace:/tmp/t.txt?skill=keyed" })).text,
        ],
        ["/w==", "shared", "own"],
      );

      const described = await s.call("effector_read", { path: pdf.name });
      assert.deepEqual(linksIn(described), [pdf]);
      assert.doesNotMatch(JSON.stringify(described), /\/w==/);
      const bytes = await s.call("effector_read", {
        path: pdf.uri,
        blob: true,
      });
      assert.deepEqual(bytes.content[0].resource, await read(pdf));

      const many = await s.code(
        "a",
        "bash",
        "touch {1..25}; ln -s /etc/passwd link; truncate -s 6M large",
      );
      assert.deepEqual([many.files.length, linksIn(many.result).length], [
        26,
        20,
      ]);
      for (
        const path of ["link", "../x", ".", "%ff", "/tmp/t.txt?skill=none"]
      ) {
        const { message } = await refusal(read({ uri: `workspace:${path}` }));
        assert.match(message, /not found/, path);
      }
      const { message } = await refusal(read({ uri: "workspace:large" }));
      assert.match(message, /limit of 5 MiB/);
    },
  );
}

sandboxTest(
  "files alone are written, under the same rules, and listed with sizes",
  async () => {
    using dir = folder(skill("a"));
    using work = folder(Object.fromEntries(
      Array.from(
        { length: 60 },
        (_, i) => [`node_modules/p${i % 30}/${i}.js`, ""],
      ),
    ));
    await using s = await scriptClient(
      installed(dir.path, "--scripts", `--workspace=${work.path}`),
    );
    const write = (files: object) => s.json("effector_script", { files });
    assert.deepEqual(await write({ "in/a.txt": "é", b: { base64: "/w==" } }), {
      files: [{ path: "in/a.txt", bytes: 2 }, { path: "b", bytes: 1 }],
      workspace: work.path,
    });
    assert.match(
      (await write({ c: "", "../config": "" })).error,
      /not in the workspace/,
    );
    assert.match((await write({ c: { base64: "!" } })).error, /not base64/);
    const meant = { skill: "a", args: ["c"], files: { c: "" } };
    assert.match((await s.json("effector_script", meant)).error, /Give either/);
    assert.deepEqual(await s.json("effector_read", {}), {
      files: ["b", "in/a.txt"],
      bytes: { b: 1, "in/a.txt": 2 },
      folders: [{ path: "node_modules/", files: 60 }],
      total: 3,
    });
    const inside = await s.json("effector_read", { path: "node_modules/" });
    assert.equal(inside.files.length, 60);
  },
);

sandboxTest(
  "a client that is older than links gets none, and no skill gets the key of URLs",
  async () => {
    using dir = folder(skill("a", { permissions: `env-read = ["*"]` }), {
      "a/x.sh": "touch x; echo $KEY$EFFECTOR_URL_KEY",
    });
    await using server = start(withEnv(
      installed(dir.path, "--scripts", "--allow-env"),
      { KEY: "given", EFFECTOR_URL_KEY: "kept" },
    ));
    await server.request("initialize", { protocolVersion: "2025-03-26" });
    const { result } = await server.request("tools/call", {
      name: "effector_script",
      arguments: { skill: "a", script: "x.sh" },
    });
    assert.equal(result.content.length, 1);
    assert.equal(JSON.parse(result.content[0].text).stdout, "given\n");
  },
);

sandboxTest("a result comes before the files of a deep folder", async () => {
  using dir = folder(skill("a"));
  await using s = await scriptClient(withScripts(dir.path));
  const { files, result } = await s.code(
    "a",
    "bash",
    "mkdir -p lib/a; touch lib/a/{1..250} report.txt",
  );
  assert.deepEqual(
    [files[0].path, linksIn(result)[0].name],
    ["report.txt", "report.txt"],
  );
});

sandboxTest("the link to a skill's file is read with no skill", async () => {
  using dir = folder(skill("a"), { "a/b.txt": "the skill's" });
  await using s = await scriptClient(withScripts(dir.path));
  const { content } = await s.call("effector_read", {
    path: "skill://a/b.txt",
  });
  assert.equal(content[0].text, "the skill's");
});

sandboxTest(
  "a script's reply fits --max-reply, and nothing is lost",
  async () => {
    using dir = folder();
    await using server = await scriptClient(withScripts(dir.path));
    for (
      const code of [
        `print("a" * 19000); print("b" * 19000, file=sys.stderr)`,
        `print("章" * 19000)`,
        `print("a" * 19000)\nfor n in range(200): open("n" * 200 + str(n), "w")`,
      ]
    ) {
      const { result, stdout, stdoutFile } = await server.code(
        undefined,
        "python",
        `import sys\n${code}`,
      );
      const { text } = result.content[0];
      assert.ok(text.length <= 35_000 && new Blob([text]).size <= 38_000);
      const whole = stdoutFile
        ? (await server.code(undefined, "bash", `wc -c < ${stdoutFile}`)).stdout
        : stdout.length;
      assert.ok(Number(whole) > 19_000);
    }
    const { files, result } = await server.code(
      undefined,
      "bash",
      "touch /tmp/{1..17}",
    );
    assert.deepEqual([files.length, result.content.length], [17, 1]);
  },
);
