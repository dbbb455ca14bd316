import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { connect, textOf, WAYS } from "../../support/clients.ts";
import { EXAMPLES, folder, ROOT, skill, under } from "../../support/folders.ts";
import {
  installed,
  run,
  start,
  underDeno,
  until,
  WINDOWS,
  withEnv,
} from "../../support/processes.ts";
import {
  processesWith,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";
import { bearer, callerTable } from "../../transport/team.ts";
import { call as toolCall, post } from "../../transport/wire.ts";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex").toString("base64");
const LEAST = ["--allow-read", "--allow-run=deno"];

for (const way of WAYS) {
  sandboxTest(`the example skill does its job over ${way}`, async () => {
    await using server = await scriptClient(
      underDeno(
        [...LEAST, "--allow-net=127.0.0.1", "--allow-env=EFFECTOR_TOKEN"],
        EXAMPLES,
        "--scripts",
      ),
      way,
    );
    assert.match(
      textOf(await server.call("query-csv", {})),
      /effector_script[^\n]*\n- \S*scripts\/query\.py/,
    );
    const { result } = await server.script("query-csv", "scripts/query.py", {
      args: [
        "select k, sum(n) n from t group by 1",
        "t.csv",
        "--out=o/../o.csv",
      ],
      files: { "t.csv": "\ufeffk,n\r\né,1\r\né,2\r\n", "o/keep": "" },
    });
    const { workspace, ...reply } = JSON.parse(result.content[0].text);
    delete reply.origin;
    delete reply.files[0].url;
    assert.deepEqual(reply, {
      exitCode: 0,
      stdout: "",
      stderr: "",
      files: [{ path: "o.csv", bytes: 9 }],
    });
    assert.equal(existsSync(`${workspace}/o.csv`), way.endsWith("stdio"));
    assert.ok(!result.isError);
    const read = await server.call("effector_read", { path: "o.csv" });
    assert.equal(textOf(read), "k,n\né,3\n");
    assert.deepEqual(await server.json("effector_read", {}), {
      files: ["o/keep", "o.csv", "t.csv"],
      bytes: { "o/keep": 0, "o.csv": 9, "t.csv": 20 },
      total: 3,
    });
  });
}

Deno.test("without --scripts there is no tool, and the reply says so", async () => {
  await using server = await connect(underDeno(LEAST, EXAMPLES));
  const { tools } = await server.client.listTools();
  assert.ok(!JSON.stringify(tools).includes("effector_script"));
  assert.match(textOf(await server.call("query-csv", {})), /--scripts/);
  assert.match(
    textOf(await server.call("effector_script", { skill: "query-csv" })),
    /Scripts are off/,
  );
});

sandboxTest("a script runs by its extension or its #! line", async () => {
  const scripts = {
    "scripts/a.py":
      "import sys, util\nfrom scripts.util import x\nprint(x, sys.argv[1:], input())",
    "a.sh": `printf '[%s]' "$@"; cat`,
    "a.cjs": "console.log(process.argv.slice(2).join('|'), typeof require)",
    "a.mjs": "import { x } from './b.mjs'; console.log(x)",
    "a.ts": "console.log(Deno.args.join('|') as string)",
    "plain": "#!/bin/sh -e\necho $#",
    "saved": "\ufeff#!/usr/bin/env python3\r\nprint('saved')\r\n",
  };
  using dir = folder(skill("a"), {
    "a/scripts/util.py": "x = 1",
    "a/b.mjs": "export const x = 2",
    ...under("a", scripts),
  });
  await using server = await scriptClient(withScripts(dir.path));
  const args = ["--version", "$(id) *", "", "é\n"];
  const outputs = [];
  for (const name of Object.keys(scripts)) {
    const reply = await server.script("a", name, { args, stdin: "in\n" });
    outputs.push(reply.stdout + reply.stderr);
  }
  assert.deepEqual(outputs, [
    "1 ['--version', '$(id) *', '', 'é\\n'] in\n",
    "[--version][$(id) *][][é\n]in\n",
    "--version|$(id) *||é\n function\n",
    "2\n",
    "--version|$(id) *||é\n\n",
    "4\n",
    "saved\n",
  ]);
  for (
    const name of ["{baseDir}/plain", "skill://a/plain", dir.at("a/plain")]
  ) {
    assert.equal((await server.script("a", name)).stdout, "0\n");
  }
  const code = "from scripts.util import x\nimport util\nprint(x + util.x)";
  assert.equal((await server.code("a", "python", code)).stdout, "2\n");
  const js = "import { x } from './b.mjs'; console.log(x)";
  assert.equal((await server.code("a", "javascript", js)).stdout, "2\n");
});

sandboxTest("a script imports its neighbours as its author does", async () => {
  using dir = folder(skill("a"), {
    "a/scripts/in-package.py":
      "import sys, json, util\nfrom .util import x\nprint(x, __name__, sys.argv[1:])",
    "a/scripts/util.py": "x = 1",
    "a/assets/colours.py": "red = 2",
    "a/a.ts": `import { x } from "./b"; import * as b from "./b.js";
console.log(x + b.x)`,
    "a/b.ts": "export const x: number = 3",
    "a/elsewhere": "#!/not/on/this/machine/bash\necho 4",
  });
  await using server = await scriptClient(withScripts(dir.path));
  const replies = [
    await server.script("a", "scripts/in-package.py", {
      args: ["-h"],
      files: { "json.py": "exit(9)", "runpy.py": "exit(9)" },
    }),
    await server.code("a", "python", "import colours; print(colours.red)"),
    await server.script("a", "a.ts"),
    await server.script("a", "elsewhere"),
  ];
  assert.deepEqual(
    replies.map(({ stdout, stderr }) => stdout + stderr),
    ["1 __main__ ['-h']\n", "2\n", "6\n", "4\n"],
  );
});

sandboxTest("Deno runs JavaScript where there is no Node", async () => {
  using dir = folder(skill("skills/a"), {
    "skills/a/a.js":
      "require('fs').writeFileSync('out', process.argv[2]); console.log(typeof Deno)",
    "bin/deno": { link: Deno.execPath() },
  });
  const launch = withScripts(dir.at("skills"));
  for (
    const name of [
      "bash",
      "bwrap",
      "nsenter",
      "prlimit",
      "mount",
      "find",
      "true",
      "sleep",
    ]
  ) {
    const link = launch.env.PATH.split(":").map((entry) => `${entry}/${name}`)
      .find(existsSync)!;
    dir.write({ [`bin/${name}`]: { link } });
  }
  await using server = await scriptClient(
    withEnv(launch, { PATH: dir.at("bin") }),
  );
  const reply = await server.script("a", "a.js", { args: ["-h"] });
  assert.deepEqual(
    [reply.stdout + reply.stderr, reply.files],
    ["object\n", [{ path: "out", bytes: 2 }]],
  );
});

sandboxTest("an argument can name the folder as the reply does", async () => {
  using dir = folder(skill("store/a"), {
    "store/a/a.sh": `for arg; do ls -d "\${arg#--in=}"; done`,
    "skills/a": { link: "../store/a" },
  });
  await using server = await scriptClient(withScripts(dir.at("skills")));
  const real = Deno.realPathSync(dir.at("store/a"));
  for (const base of [dir.at("skills/a"), "skill://a"]) {
    const args = [base, `${base}/a.sh`, `--in=${base}/a.sh`, `${base}b`];
    const { stdout, stderr } = await server.script("a", "a.sh", { args });
    assert.equal(stdout, `${real}\n${real}/a.sh\n${real}/a.sh\n`);
    assert.ok(stderr.includes(`${base}b`), stderr);
  }
});

sandboxTest("no script locks the next one out of the workspace", async () => {
  using dir = folder(skill("a"));
  await using server = await scriptClient(withScripts(dir.path));
  await server.code("a", "bash", "echo kept > file; chmod 644 .");
  assert.equal((await server.code("a", "bash", "cat file")).stdout, "kept\n");
  for (const path of ["", "new/"]) {
    const { error } = await server.code("a", "bash", "true", {
      files: { [path]: "" },
    });
    assert.match(error, /names a folder/);
  }
});

sandboxTest("a wrong call runs nothing, and says why", async () => {
  using dir = folder(
    skill("skills/a"),
    skill("skills/blocked", { permissions: "network = true" }),
    {
      "skills/a/a.sh": "touch ran",
      "skills/blocked/a.sh": "touch ran",
      "outside.sh": "touch ran",
      "skills/a/link.sh": { link: "../../outside.sh" },
    },
  );
  await using server = await scriptClient(installed(
    ...[dir.at("skills"), "--scripts", "--errors=tool"],
    `--workspace=${dir.at("work")}`,
  ));
  const many = Object.fromEntries(
    Array.from({ length: 101 }, (_, index) => [`f${index}`, ""]),
  );
  const cases: [object, RegExp][] = [
    [{ skill: "blocked" }, /network/],
    [{ script: "../../outside.sh" }, /no file/],
    [{ script: "link.sh" }, /no file/],
    [{ script: "SKILL.md" }, /is not a script/],
    [{ script: undefined }, /script/],
    [
      { script: undefined, code: "touch ran", language: "bash" },
      /--scripts=any/,
    ],
    [{ args: ["\0"] }, /NUL/],
    [{ args: ["x".repeat(200_000)] }, /100 KiB/],
    [{ files: many }, /100 files/],
    [{ files: { f: "x".repeat(6_000_000) } }, /5 MiB/],
    [{ files: { f: { base64: "not base64!" } } }, /base64/],
    [{ files: { f: "", "../f": "" } }, /not in the workspace/],
    [{ files: { [dir.at("f")]: "" } }, /not in the workspace/],
  ];
  for (const [given, expected] of cases) {
    const result = await server.call("effector_script", {
      skill: "a",
      script: "a.sh",
      ...given,
    });
    assert.ok(result.isError, String(expected));
    assert.match(textOf(result), expected);
  }
  assert.deepEqual(readdirSync(dir.at("work")), []);
});

sandboxTest("the reply holds what changed, and new images", async () => {
  using dir = folder(skill("skills/a"), { "work/old": "1", "work/same": "1" });
  await using server = await scriptClient(
    withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`),
  );
  const { files, result } = await server.code(
    "a",
    "bash",
    `echo 2 > old; cp -p same kept-time; echo no > fake.png
    for n in 1 2 3 4 5; do cp in $n.png; done
    { cat in; head -c 1100000 /dev/zero; } > 0.png; exit 3`,
    { files: { in: { base64: PNG } } },
  );
  assert.deepEqual(
    files.map(({ path }: { path: string }) => path).join(" "),
    "0.png 1.png 2.png 3.png 4.png 5.png fake.png kept-time old",
  );
  assert.equal(result.isError, true);
  assert.deepEqual(
    result.content.filter(({ type }: { type: string }) => type === "image"),
    Array(4).fill({ type: "image", data: PNG, mimeType: "image/png" }),
  );
  for (let call = 0; call < 10; call++) {
    const reply = await server.code("a", "bash", `echo > n${call}`, {
      files: { input: "" },
    });
    assert.deepEqual(reply.files, [{ path: `n${call}`, bytes: 1 }]);
  }
  const flood = await server.code("a", "bash", "touch f{1..300}");
  assert.equal(flood.files.length, 200);
  assert.match(flood.notes[0], /300 files/);
});

sandboxTest(
  "long output is cut and saved, and endless output ends",
  async () => {
    using dir = folder(skill("a"));
    await using server = await scriptClient(withScripts(dir.path));
    const whole = "a".repeat(10_000) + "-".repeat(5000) + "é".repeat(10_000);
    const { stdout, stdoutFile } = await server.code("a", "bash", "cat", {
      stdin: whole,
    });
    assert.match(stdout, /^a{10000}\n\[5,000 characters .*\]\né{10000}$/);
    const saved = await server.call("effector_read", { path: stdoutFile });
    assert.equal(textOf(saved), whole);
    const endless = await server.code("a", "bash", "yes >&2");
    assert.ok(endless.result.isError);
    assert.match(endless.notes[0], /stderr passed the limit/);
  },
);

sandboxTest("no link that a script leaves is followed", async () => {
  using dir = folder(skill("skills/a"), { "private/key": "key" });
  await using server = await scriptClient(withScripts(dir.at("skills")));
  const made = await server.code(
    "a",
    "bash",
    `ln -s "$1" folder; ln -s "$1/key" file.png; ln -s "$1" script-output
    mkfifo pipe; seq 10000`,
    { args: [dir.at("private")] },
  );
  assert.deepEqual([made.files, made.result.content.length], [[], 1]);
  for (
    const path of ["folder/key", "folder/new/x", "folder", "file.png", "pipe"]
  ) {
    assert.ok((await server.call("effector_read", { path })).isError, path);
    const { error } = await server.code("a", "bash", "true", {
      files: { [path]: "changed" },
    });
    assert.match(error, /cannot be written/);
  }
  assert.deepEqual((await server.json("effector_read", {})).files, []);
  assert.deepEqual(readdirSync(dir.at("private")), ["key"]);
  assert.equal(Deno.readTextFileSync(dir.at("private/key")), "key");
});

sandboxTest("a failure with a known cause names it", async () => {
  using dir = folder(
    skill("a", { front: "metadata: {bot: {requires: {env: [THE_KEY]}}}" }),
    skill("b"),
    {
      "a/a.sh": "exit 1",
      "b/module.py": "import not_installed.part",
      "b/program.sh": "not-installed",
      "b/other": "#!/usr/bin/env not-installed",
      "b/absolute": "#!/opt/bin/not-installed",
      "b/program.py": "import subprocess; subprocess.run(['not-installed'])",
      "b/program.js":
        "require('node:child_process').execFileSync('not-installed')",
      "b/npm.ts": "import 'npm:@some/package'",
      "b/bare.ts": "import 'some-package'",
      "b/file.py": "open('not-there')",
      "b/crlf.sh": "set -e\r\n\r\nls\r\n",
    },
  );
  await using server = await scriptClient(withScripts(dir.path));
  const cases: [string, string, RegExp][] = [
    ["a", "a.sh", /requires THE_KEY.*allow a/],
    ["b", "module.py", /not_installed .*allow b --package=NAME/],
    ["b", "program.sh", /not-installed is not installed/],
    ["b", "other", /not-installed is not installed/],
    ["b", "absolute", /not-installed is not installed/],
    ["b", "program.py", /not-installed is not installed/],
    ["b", "program.js", /not-installed is not installed/],
    ["b", "npm.ts", /"@some\/package" was not found/],
    ["b", "bare.ts", /"some-package" was not found/],
    ["b", "file.py", /^undefined$/],
    ["b", "crlf.sh", /CRLF/],
  ];
  for (const [name, script, expected] of cases) {
    assert.match(String((await server.script(name, script)).notes), expected);
  }
});

for (const end of ["time-out", "cancellation", "SIGKILL", "exit"]) {
  sandboxTest(`the whole tree ends on ${end}`, async () => {
    const mark = `600.${Math.random().toString().slice(2)}`;
    using dir = folder(skill("skills/a"), {
      "skills/a/a.sh": `trap '' TERM; setsid sleep $1 & (sleep $1 &)
      ${end === "exit" ? "sleep 1" : "sleep $1"}`,
      "tmp/.keep": "",
    });
    await using server = start(withEnv(
      withScripts(dir.at("skills"), `--timeout=${end === "time-out" ? 2 : 60}`),
      { TMPDIR: dir.at("tmp") },
    ));
    const reply = end === "time-out" || end === "exit";
    const call = {
      name: "effector_script",
      arguments: { skill: "a", script: "a.sh", args: [mark] },
    };
    const send = (message: object) =>
      server.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    await send({ id: 1, method: "tools/call", params: call });
    await until(() => processesWith(`sleep\0${mark}`).length >= 2);
    if (end === "SIGKILL") server.child.kill("SIGKILL");
    if (end === "cancellation") {
      await send({
        method: "notifications/cancelled",
        params: { requestId: 1 },
      });
    }
    await until(() => processesWith(mark).length === 0);
    if (reply) {
      const { result } = await until(() => server.messages()[0]);
      assert.match(
        textOf(result),
        end === "exit" ? /"exitCode":0/ : /--timeout/,
      );
    }
    await server.endInput().catch(() => {});
    await server.ended;
    assert.deepEqual(readdirSync(dir.at("tmp")), [".keep"]);
    await until(() => processesWith(dir.at("tmp")).length === 0);
  });
}

sandboxTest(
  "a launcher that dies is replaced, with the same workspace",
  async () => {
    using dir = folder(skill("skills/a"));
    await using server = start(withScripts(dir.at("skills")));
    const bash = async (code: string) =>
      textOf(
        (await server.request("tools/call", {
          name: "effector_script",
          arguments: { skill: "a", language: "bash", code },
        })).result,
      );
    await bash("echo kept > file");
    const { pid } = server.child;
    const launcher = Number(
      Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`),
    );
    // As a group, 0 and 1 name far more than the launcher.
    assert.ok(launcher > 1);
    Deno.kill(-launcher, "SIGKILL");
    await until(() => !existsSync(`/proc/${launcher}`));
    assert.match(await bash("cat file"), /kept/);
    await server.endInput();
    await server.ended;
    // A sandbox that was starting when its launcher died must end too.
    await until(() => processesWith(dir.at("skills")).length === 0);
  },
);

sandboxTest("each caller has a workspace of its own", async () => {
  using dir = folder(skill("skills/a"), skill("skills/a/hidden"), {
    "operator.toml": callerTable("ann", ["a"]) + callerTable("bob", ["a"]),
  });
  await using server = start(withEnv(
    withScripts(
      ...[dir.at("skills"), "--http=127.0.0.1:0"],
      `--config=${dir.at("operator.toml")}`,
      `--workspace=${dir.at("work")}`,
    ),
    { EFFECTOR_TOKEN: "the-operators-own-token" },
  ));
  const url = await server.url();
  async function call(token: string, name: string, args: object) {
    const { reply } = await post(url, toolCall(1, name, args), bearer(token));
    return textOf(reply.result);
  }
  const bash = async (token: string, code: string) =>
    JSON.parse(
      await call(token, "effector_script", {
        skill: "a",
        language: "bash",
        code,
      }),
    ).stdout;
  const tokens = ["the-operators-own-token", "ann", "bob"];
  for (const token of tokens) await bash(token, `echo ${token} > mine`);
  for (const token of tokens) {
    const all = `find ${dir.at("work")} -type f -exec cat {} +`;
    assert.equal(await bash(token, all), `${token}\n`);
    assert.match(await call(token, "effector_read", {}), /\["mine"\]/);
    for (const path of [".callers/ann/mine", "../ann/mine"]) {
      assert.match(
        await call(token, "effector_read", { path }),
        /cannot be read/,
      );
    }
  }
  const inner = `cat ${dir.at("skills/a/hidden/SKILL.md")}`;
  assert.equal(await bash("ann", inner), "");
  assert.match(await bash(tokens[0], inner), /Body of hidden/);
});

Deno.test({
  name: "where the sandbox cannot start, the server does not",
  ignore: Deno.build.os !== "linux",
  async fn() {
    using dir = folder(skill("a"), { "bin/deno": { link: Deno.execPath() } });
    const { code, stderr } = await run(
      withEnv(withScripts(dir.path), { PATH: dir.at("bin") }),
    );
    assert.equal(code, 1);
    assert.match(stderr, /apt-get install bubblewrap util-linux/);
  },
});

sandboxTest(
  "a sandbox that is refused its namespaces runs nothing",
  async () => {
    using dir = folder(skill("a"), {
      "bin/bwrap":
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    });
    Deno.chmodSync(dir.at("bin/bwrap"), 0o755);
    const launch = withScripts(dir.path);
    const { code, stderr } = await run(
      withEnv(launch, { PATH: `${dir.at("bin")}:${launch.env.PATH}` }),
    );
    assert.equal(code, 1);
    assert.match(stderr, /uid map.*user namespaces/);
  },
);

sandboxTest("a workspace in the wrong place is exit 2", async () => {
  using dir = folder(skill("skills/a"), { "home/.keep": "" });
  const home = dirname(Deno.env.get("HOME") + "/x");
  const cases: [string[], string, RegExp][] = [
    [LEAST, dir.at("work"), /--allow-write=/],
    [
      [...LEAST, `--allow-write=${dir.at("other")}`],
      dir.at("work"),
      /--allow-write=/,
    ],
    [["-A"], dir.at("skills"), /holds the skill a/],
    [["-A"], dir.at("skills/a/out"), /inside the skill a/],
    [["-A"], home, /home folder/],
  ];
  for (const [flags, workspace, expected] of cases) {
    const { code, stderr } = await run(
      underDeno(
        flags,
        dir.at("skills"),
        "--scripts",
        `--workspace=${workspace}`,
      ),
    );
    assert.equal(code, 2, stderr);
    assert.match(stderr, /--workspace/);
    assert.match(stderr, expected);
  }
  assert.ok(!existsSync(dir.at("work")));
});

sandboxTest(
  "the API runs scripts, and a program that uses it can exit",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/a.sh": "echo ran",
      "embed.ts": `import { createGuardedServer } from "${new URL(
        "../../../mod.ts",
        import.meta.url,
      )}";
    const server = await createGuardedServer(Deno.args[0], { scripts: true });
    const { result } = await server.handle({ id: 1, method: "tools/call", params: {
      name: "effector_script", arguments: { skill: "a", script: "a.sh" },
    } });
    console.log(result.content[0].text);`,
    });
    const { stdout, stderr } = await run({
      ...underDeno([]),
      args: [
        "run",
        `--config=${ROOT}/deno.json`,
        ...LEAST,
        dir.at("embed.ts"),
        dir.at("skills"),
      ],
    });
    assert.match(stdout, /"stdout":"ran\\n"/, stderr);
  },
);

Deno.test({
  name: "--scripts names the Deno flag that it lacks",
  ignore: WINDOWS,
  async fn() {
    const { code, stderr } = await run(
      underDeno(["--allow-read"], EXAMPLES, "--scripts"),
    );
    assert.equal(code, 1);
    assert.match(stderr, /--allow-run=deno/);
  },
});
