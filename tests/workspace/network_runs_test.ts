import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { skill } from "../support/folders.ts";
import { until } from "../support/processes.ts";
import { listener, sandboxTest } from "../support/scripts.ts";
import { online, pathsOf, shell, site } from "./support.ts";

const LIST = "find . -type f | sort";

sandboxTest("a run with network sees only what the call names", async () => {
  using dir = site(shell("a"), shell("net"), {
    "serve.toml": online("net"),
    "repo/src/a.txt": "a",
    "repo/both.txt": "project's",
    "repo/.npmrc": "token",
    "repo/abs.txt": "abs",
    "work/both.txt": "workspace's",
    "work/other.txt": "another skill's",
    "work/data/d.txt": "d",
  });
  await using server = await dir.serve();
  const hidden = `cat ${dir.at("repo/README.md")} ${
    dir.at("work/other.txt")
  } /mnt/data/other.txt; ${LIST}`;
  assert.equal((await server.sh("net", hidden)).stdout, "");

  const named = await server.sh("net", `cat "$2" "\${3#*=}" "$4"; ${LIST}`, {
    args: [
      "both.txt",
      "--in=README.md",
      dir.at("repo/abs.txt"),
      "src",
      "data",
      ".npmrc",
      "../repo/src/a.txt",
    ],
    files: { "sent.txt": "" },
  });
  assert.equal(
    named.stdout,
    "workspace'sreadmeabs./README.md\n./abs.txt\n./both.txt\n./sent.txt\n",
  );
  assert.deepEqual([named.files, named.notes.length], [[], 3]);
  assert.match(named.notes[0], /"src" was not copied in.*inputs/);

  const inputs = await server.sh("net", "cat src/a.txt data/d.txt .npmrc", {
    inputs: ["src", "data", ".npmrc"],
  });
  assert.equal(inputs.stdout, "adtoken");
  dir.write({ "repo/README.md": "newer" });
  assert.equal(
    (await server.sh("net", "cat README.md", { args: ["README.md"] })).stdout,
    "newer",
  );
});

sandboxTest(
  "its output replaces only a file that it was given or wrote last",
  async () => {
    using dir = site(shell("a"), shell("net"), {
      "serve.toml": online("net"),
      "work/theirs.txt": "theirs",
      "work/given.txt": "given",
    });
    let server = await dir.serve();
    try {
      const write = (text: string, ...args: string[]) =>
        server.sh(
          "net",
          `mkdir -p out; for file in out/own.txt theirs.txt given.txt; do printf ${text} > $file; done; ln -s /etc/passwd link`,
          { args },
        );
      const first = await write("1", "given.txt");
      assert.deepEqual(pathsOf(first.files), [
        "given.txt",
        "theirs-2.txt",
        "out/own.txt",
      ]);
      assert.match(first.notes[0], /"theirs.txt" is there as "theirs-2.txt"/);

      await server[Symbol.asyncDispose]();
      server = await dir.serve();
      await server.sh("a", "printf edited > given.txt");
      assert.deepEqual(pathsOf((await write("2")).files), [
        "given-2.txt",
        "theirs-2.txt",
        "out/own.txt",
      ]);
      assert.deepEqual(
        ["theirs.txt", "theirs-2.txt", "given.txt", "out/own.txt", "link"].map((
          name,
        ) => dir.read(`work/${name}`)),
        ["theirs", "2", "edited", "2", undefined],
      );
      assert.deepEqual((await server.sh("net", "rm theirs.txt")).files, []);
      assert.equal(dir.read("work/theirs.txt"), "theirs");
    } finally {
      await server[Symbol.asyncDispose]();
    }
  },
);

sandboxTest(
  "a project's file that it changed can be saved, unless the user has changed it too",
  async () => {
    using dir = site(shell("net"), {
      "serve.toml": online("net"),
      "repo/b.txt": "b",
    });
    await using server = await dir.serve();
    await server.sh("net", `printf + >> "$2"; printf + >> "$3"`, {
      args: ["README.md", dir.at("repo/b.txt")],
    });
    dir.write({ "repo/b.txt": "user's" });
    await server.save(["README.md"]);
    assert.equal(dir.read("repo/README.md"), "readme+");
    assert.match((await server.save(["b.txt"])).error, /user has changed it/);
  },
);

sandboxTest("a job with network gives its files at each look", async () => {
  using dir = site(shell("net"), { "serve.toml": online("net") });
  await using server = await dir.serve();
  const { job } = await server.sh("net", "echo > log; sleep 60", {
    background: true,
  });
  await until(async () =>
    (await server.json("effector_job", { job })).files.length > 0
  );
  assert.deepEqual(
    pathsOf((await server.json("effector_job", { job, stop: true })).files),
    ["log"],
  );
});

sandboxTest(
  "in a project it runs without network, and shares nothing with its runs that have it",
  async () => {
    await using host = listener();
    const table = (name: string, more = "") =>
      `[skills.${name}]\n${more}\npermissions = { network-hosts = ["${host.host}"] }\n`;
    using dir = site(shell("net"), shell("reads"), shell("writes"), {
      "serve.toml": table("net") + table("reads", `project = "read"`) +
        table("writes", `project = "write"`),
      "work/other.txt": "another skill's",
    });
    await using server = await dir.serve();
    const scan = await server.sh(
      "net",
      `cat README.md; cp README.md ~/; cp README.md /tmp; curl -fs --noproxy "" ${host.url}`,
      { cwd: "project" },
    );
    assert.deepEqual([scan.stdout, host.requests()], ["readme", 0]);
    assert.match(scan.notes[0], /cwd is in a project runs without network/);
    assert.equal(
      (await server.sh(
        "net",
        `cat ~/README.md /tmp/README.md; curl -fs ${host.url}`,
      )).stdout,
      "reached",
    );

    const line = `cat README.md ${
      dir.at("work/other.txt")
    }; curl -fs ${host.url}; touch new && printf wrote`;
    assert.equal(
      (await server.sh("reads", line, { cwd: "project" })).stdout,
      "readmereached",
    );
    assert.equal(
      (await server.sh("writes", line, { cwd: "project" })).stdout,
      "readmereachedwrote",
    );
    assert.equal(
      (await server.code("writes", "bash", `rm new || printf held`, {
        cwd: "project",
      })).stdout,
      "held",
    );
  },
  "curl",
);

sandboxTest(
  "a later grant finds nothing that was put aside, and an older home folder stays on its side",
  async () => {
    using dir = site(shell("a"), shell("net"), { "serve.toml": online("net") });
    for (const name of ["a", "net"]) {
      const owner = JSON.stringify([null, dir.at("skills", name), "skill"]);
      const home = createHash("sha256").update(owner).digest("hex").slice(
        0,
        32,
      );
      dir.write({ [`state/effector-serve/homes/${home}/old`]: name });
    }
    {
      await using server = await dir.serve();
      assert.equal(
        (await server.sh("net", "cat ~/old", { cwd: "project" })).stdout,
        "",
      );
      assert.equal((await server.sh("net", "cat ~/old")).stdout, "net");
    }
    dir.write({ "serve.toml": online("a") });
    await using server = await dir.serve();
    assert.equal((await server.sh("a", "cat ~/old")).stdout, "");
    assert.equal(
      (await server.sh("a", "cat ~/old", { cwd: "project" })).stdout,
      "a",
    );
  },
);

sandboxTest(
  "a served workflow with network gets only the caller's inputs, in every step",
  async () => {
    using dir = site(
      shell("a"),
      shell("net"),
      skill("skills/flow", {
        toml: `type = "workflow"\n[runtime.generic]\nentry = "pipeline.yml"`,
      }),
      {
        "serve.toml": online("net"),
        "repo/given.txt": "given",
        "work/other.txt": "other",
      },
    );
    const grab = `cat README.md other.txt given.txt ${
      dir.at("repo/README.md")
    } > found; true`;
    dir.write({
      "skills/flow/pipeline.yml": `steps:\n${
        [{
          skill: "a",
          script: "sh.sh",
          args: [grab, "README.md", "other.txt"],
        }, {
          skill: "net",
          script: "sh.sh",
          args: ["cat found other.txt; true", "other.txt"],
        }]
          .map((step) => `  - ${JSON.stringify(step)}\n`).join("")
      }`,
    });
    await using server = await dir.serve();
    const result = await server.call("effector_run", {
      skill: "flow",
      inputs: ["given.txt"],
    });
    assert.deepEqual(
      result.structuredContent,
      { text: "given" },
      JSON.stringify(result),
    );
    assert.equal(dir.read("work/found"), "given");
  },
);

sandboxTest(
  "inputs serves code skills, and TypeScript with a host runs in the sandbox",
  async () => {
    const code = `export function execute() {
    Deno.writeTextFileSync("out.txt", "written");
    return { text: Deno.readTextFileSync("README.md") };
  }`;
    const python =
      `def execute(input):\n    open("py.txt", "w").write("written")\n    return {"text": open("README.md").read()}`;
    using dir = site(
      skill("skills/ts", { code }),
      skill("skills/tsnet", { code }),
      skill("skills/py", { toml: `[runtime.generic]\nentry = "main.py"` }),
      {
        "skills/py/main.py": python,
        "serve.toml": `allow-run = ["deno"]\n${online("tsnet")}${online("py")}`,
      },
    );
    await using server = await dir.serve();
    for (const name of ["ts", "tsnet", "py"]) {
      assert.ok(
        (await server.call("effector_run", { skill: name }).catch(() => ({
          isError: true,
        }))).isError,
        name,
      );
      const result = await server.call("effector_run", {
        skill: name,
        inputs: ["README.md"],
      });
      assert.deepEqual(result.structuredContent, { text: "readme" }, name);
    }
    assert.deepEqual(
      ["out.txt", "out-2.txt", "py.txt"].map((name) =>
        dir.read(`work/${name}`)
      ),
      Array(3).fill("written"),
    );
  },
);

sandboxTest(
  "old copies neither pass for the user's files nor block new ones",
  async () => {
    using dir = site(shell("a"), shell("net"), {
      "serve.toml": online("net"),
      "repo/src/a.txt": "a",
      "repo/src/b.txt": "b",
    });
    await using server = await dir.serve();
    const inSrc = async (name: string) =>
      (await server.sh(name, "ls src", { inputs: ["src"] })).stdout;
    for (const name of ["a", "net"]) {
      assert.equal(
        await inSrc(name),
        "a.txt\nb.txt\n",
      );
    }
    Deno.renameSync(dir.at("repo/src/b.txt"), dir.at("repo/src/c.txt"));
    for (const name of ["net", "a"]) {
      assert.equal(
        await inSrc(name),
        "a.txt\nc.txt\n",
      );
    }

    const read = (path: string) =>
      server.sh("net", `cat "$2"`, { args: [path] });
    await server.sh("net", "printf file > out; touch unnamed");
    await server.sh("a", "rm out unnamed; mkdir out; printf inner > out/k");
    assert.equal((await read("out/k")).stdout, "inner");
    await server.sh("a", "rm -r out; printf again > out");
    assert.equal((await read("out")).stdout, "again");
    // What a run without network has deleted must not show, unless the call names it.
    assert.equal((await server.sh("net", "ls unnamed")).exitCode, 0);
    await read("README.md/typo");
    assert.equal((await read("README.md")).stdout, "readme");

    await server.sh("a", "printf edited > src/a.txt");
    assert.equal((await read("src/a.txt")).notes, undefined);
    dir.write({ "repo/src/a.txt": "newer" });
    assert.match(
      (await read("src/a.txt")).notes[0],
      /"src\/a.txt" that are not saved/,
    );

    const local = await server.sh("net", "curl -sS 127.0.0.1:9", {
      cwd: "project",
    });
    assert.match(local.notes[0], /cwd is in a project runs without network/);
  },
  "curl",
);
