import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync, readdirSync } from "node:fs";
import { textOf } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { start, until, withEnv } from "../support/processes.ts";
import {
  listener,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../support/scripts.ts";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex").toString("base64");
const shell = (path: string, permissions?: string) => ({
  ...skill(path, { permissions }),
  [`${path}/sh.sh`]: `eval "$1"`,
});
const sh = (line: string) => ["sh.sh", { args: [line] }] as const;

sandboxTest("a list in SQLite survives a restart and an update", async () => {
  const todo = `import os, sqlite3, sys
with sqlite3.connect(os.path.expanduser("~/todo.db")) as db:
    db.execute("create table if not exists items (text)")
    db.executemany("insert into items values (?)", [(a,) for a in sys.argv[1:]])
    print(*[text for text, in db.execute("select text from items")])`;
  using dir = folder(
    ...["skills/todo", "skills/other", "impostor/todo"].map((path) => ({
      ...skill(path),
      [`${path}/todo.py`]: todo,
    })),
  );
  const serve = (name: string) =>
    scriptClient(
      withEnv(withScripts(dir.at(name)), { XDG_STATE_HOME: dir.at("state") }),
    );
  {
    await using first = await serve("skills");
    await first.script("todo", "todo.py", { args: ["milk"] });
    assert.equal((await first.script("other", "todo.py")).stdout, "\n");
    assert.equal((await first.code("todo", "python", todo)).stdout, "\n");
  }
  dir.write({ "skills/todo/todo.py": `# Updated.\n${todo}` });
  await using second = await serve("skills");
  const { stdout } = await second.script("todo", "todo.py", { args: ["tea"] });
  assert.equal(stdout, "milk tea\n");
  await using impostor = await serve("impostor");
  assert.equal((await impostor.script("todo", "todo.py")).stdout, "\n");
});

sandboxTest("/tmp lasts, and is shared only without a grant", async () => {
  using dir = folder(
    shell("a"),
    shell("b"),
    shell("keyed", `env-read = ["THE_KEY"]`),
  );
  await using server = await scriptClient(
    withScripts(dir.path, "--allow-env=THE_KEY"),
  );
  const made = await server.script("a", "sh.sh", {
    args: ["cp in /tmp/shot.png; echo shared > /tmp/note"],
    files: { in: { base64: PNG } },
  });
  assert.deepEqual(made.files.map(({ path }: { path: string }) => path), [
    "/tmp/note",
    "/tmp/shot.png",
  ]);
  assert.ok(
    made.result.content.some(({ data }: { data: string }) => data === PNG),
  );
  const cat = "cat /tmp/note";
  assert.equal((await server.script("b", ...sh(cat))).stdout, "shared\n");
  assert.equal((await server.code("keyed", "bash", cat)).stdout, "shared\n");
  assert.equal((await server.script("keyed", ...sh(cat))).stdout, "");
  await server.script("keyed", ...sh("echo own > /tmp/note"));
  const read = async (skill?: string) =>
    textOf(await server.call("effector_read", { skill, path: "/tmp/note" }));
  assert.deepEqual(
    [await read(), await read("a"), await read("keyed")],
    ["shared\n", "shared\n", "own\n"],
  );
});

sandboxTest("a write is kept, or else it fails with a note", async () => {
  using dir = folder(skill("skills/a"), skill("skills/b"));
  await using server = await scriptClient(
    withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`),
  );
  const kept = await server.code(
    "a",
    "bash",
    "echo > /workspace/a; echo > /mnt/data/b; echo > /mnt/user-data/outputs/c",
    { files: { "/mnt/data/in": "given" } },
  );
  assert.deepEqual(readdirSync(dir.at("work")).sort(), ["a", "b", "c", "in"]);
  assert.equal(kept.workspace, dir.at("work"));
  const read = await server.call("effector_read", { path: "/workspace/in" });
  assert.equal(textOf(read), "given");
  for (
    const place of [
      ...["", "/mnt", "/etc", "/dev", "/usr/src", "$SKILL_DIR", "$HOME/.."],
      ...[dir.path, dir.at("skills")],
    ]
  ) {
    const { exitCode, notes } = await server.code(
      "a",
      "bash",
      `echo > ${place}/x`,
    );
    assert.equal(exitCode, 1, place);
    if (place !== "/usr/src") {
      assert.match(notes[0], /can write in the workspace/, place);
    }
  }
});

sandboxTest(
  "the default workspace is removed only if it is empty",
  async () => {
    using dir = folder(skill("skills/a"));
    const kept = [];
    for (const code of ["echo > /tmp/x", "echo work > file"]) {
      await using server = start(
        withEnv(withScripts(dir.at("skills")), {
          XDG_DATA_HOME: dir.at("data"),
        }),
      );
      await server.request("tools/call", {
        name: "effector_script",
        arguments: { skill: "a", language: "bash", code },
      });
      await server.endInput();
      await server.ended;
      const all = dir.at("data/effector-serve/workspaces");
      kept.push(readdirSync(all).map((name) => readdirSync(`${all}/${name}`)));
    }
    assert.deepEqual(kept, [[], [["file"]]]);
  },
);

sandboxTest("a time-out returns what the script had done", async () => {
  using dir = folder(skill("a"));
  await using server = await scriptClient(withScripts(dir.path, "--timeout=4"));
  const { error, stdout, files, notes, result } = await server.code(
    "a",
    "python",
    "import time; print('so far'); open('part', 'w').close(); time.sleep(600)",
  );
  assert.match(error, /--timeout/);
  assert.deepEqual([stdout, files[0].path, result.isError], [
    "so far\n",
    "part",
    true,
  ]);
  assert.match(notes.join(), /background: true/);
});

sandboxTest("calls that name one path each read their own", async () => {
  using dir = folder(skill("a"), { "a/slow.sh": "sleep 0.1; cat in.txt" });
  await using server = await scriptClient(withScripts(dir.path));
  const items = [..."abcdef"];
  const replies = await Promise.all(
    items.map((text, index) =>
      server.script("a", "slow.sh", {
        files: {
          [["in.txt", "./in.txt", "/workspace/in.txt"][index % 3]]: text,
        },
      })
    ),
  );
  assert.deepEqual(replies.map(({ stdout }) => stdout), items);
});

sandboxTest("a call works after its launcher's folder is cleaned", async () => {
  await using refused = listener("127.0.0.2");
  using dir = folder(shell("skills/a"), { "tmp/.keep": "" });
  await using server = await scriptClient(
    withEnv(withScripts(dir.at("skills")), { TMPDIR: dir.at("tmp") }),
  );
  await server.script("a", ...sh("echo kept > file"));
  const [scratch] = readdirSync(dir.at("tmp")).filter((name) =>
    name !== ".keep"
  );
  await until(() => {
    try {
      Deno.removeSync(dir.at("tmp", scratch), { recursive: true });
    } catch { /* The launcher was still tidying it. */ }
    return !existsSync(dir.at("tmp", scratch));
  });
  const { stdout } = await server.script(
    "a",
    ...sh(`cat file; curl -s -o /dev/null -w '%{http_code}' ${refused.url}`),
  );
  assert.equal(stdout, "kept\n403");
}, "curl");

sandboxTest(
  "what is left in /tmp does not change the agent's code",
  async () => {
    using dir = folder(skill("a"));
    await using server = await scriptClient(withScripts(dir.path));
    await server.code(
      "a",
      "bash",
      `echo '{"type": "module"}' > /tmp/package.json`,
    );
    const code = "console.log(typeof require)";
    assert.equal(
      (await server.code("a", "javascript", code)).stdout,
      "function\n",
    );
  },
  "node",
);

sandboxTest("a server starts where its folder's name is taken", async () => {
  using dir = folder(skill("skills/a"), {
    [`tmp/effector-${Deno.uid()}`]: { link: "../other" },
    "other/.keep": "",
  });
  await using server = await scriptClient(
    withEnv(withScripts(dir.at("skills")), { TMPDIR: dir.at("tmp") }),
  );
  assert.equal((await server.code("a", "bash", "true")).exitCode, 0);
  assert.deepEqual(readdirSync(dir.at("other")), [".keep"]);
});

sandboxTest(
  "files that cannot all be written change none",
  async () => {
    using dir = folder(skill("skills/a"), {
      "work/t.txt": "old",
    });
    await using server = await scriptClient(
      withScripts(
        dir.at("skills"),
        `--workspace=${dir.at("work")}`,
      ),
    );
    for (const name of ["t.txt", "new"]) {
      const files = { "t.txt": "new", [name]: "new", [`${name}/x`]: "" };
      assert.ok((await server.call("effector_script", { files })).isError);
      assert.equal(Deno.readTextFileSync(dir.at("work/t.txt")), "old");
    }
  },
);
