import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { folder, skill } from "../../support/folders.ts";
import { machine } from "../../support/machine.ts";
import { run, spawn, until, withEnv } from "../../support/processes.ts";
import { repository } from "../../support/repositories.ts";
import { processesWith, sandboxTest } from "../../support/scripts.ts";

const filesIn = (home) =>
  readdirSync(home.at("data/effector-serve/sources"), { recursive: true })
    .flatMap((path) => /\/repo\/(.*\.\w+)$/.exec(path)?.[1] ?? []).sort();

Deno.test("each way to write an address gives the commit and the skills that it names", async () => {
  using repo = repository(skill("skills/tide"), skill("skills/wind"));
  const main = repo.head();
  repo.git("checkout", "-b", "feat/x-1");
  const branch = repo.commit({ note: "" });
  repo.git("tag", "v1");
  repo.git("tag", "twin");
  repo.git("branch", "twin", "main");
  repo.git("checkout", "main");
  const both = ["tide", "wind"];
  const cases = [
    ["https://github.com/owner/repo#feat/x-1", branch, both],
    ["https://github.com/owner/repo.git#v1", branch, both],
    ["owner/repo/skills/tide", main, ["tide"]],
    ["owner/repo@tide", main, ["tide"]],
    ["github:owner/repo#v1@wind", branch, ["wind"]],
    ["git@host.test:owner/repo#feat/x-1", branch, both],
    [
      "https://gitlab.com/owner/repo/-/tree/feat/x-1/skills/wind?ref_type=heads",
      branch,
      ["wind"],
    ],
    [
      "https://gitlab.com/owner/repo/-/tree/twin/skills?ref_type=heads",
      main,
      both,
    ],
    ["https://github.com/owner/repo/tree/refs/heads/main/skills", main, both],
    [
      "https://github.com/owner/repo/blob/v1/skills/tide/SKILL.md?plain=1#L3",
      branch,
      ["tide"],
    ],
    [`https://github.com/owner/repo/commit/${branch}`, branch, both],
  ];
  const starts = [
    "https://github.com/",
    "https://gitlab.com/",
    "git@host.test:",
  ];
  const gitconfig =
    `[protocol]\nallow = never\n[protocol "file"]\nallow = always\n[url "file://${repo.above}/"]\n${
      starts.map((start) => `insteadOf = ${start}\n`).join("")
    }`;
  for (const [address, commit, names] of cases) {
    using home = machine();
    home.write({ gitconfig });
    await home.ok("add", address, "--yes");
    assert.deepEqual(
      [home.files()[1].includes(commit), Object.keys(await home.list())],
      [true, names],
      address,
    );
  }
  using home = machine();
  assert.match(
    (await home.run("add", `${repo.url}#v1`, "--ref=main", "--yes")).stderr,
    /Give one of them/,
  );
  assert.equal((await home.run("add", `${repo.url}#gone`, "--yes")).code, 1);
});

Deno.test("only what the chosen skills need is fetched, and more when another is added", async () => {
  using repo = repository(skill("kit/a"), skill("kit/b"), {
    "kit/.claude-plugin/plugin.json": "{}",
    "kit/lib/shared.py": "",
    "kit/a/a.py": "",
    "kit/b/b.py": "b = 1",
    "video.mp4": "large",
  });
  repo.git("config", "uploadpack.allowFilter", "true");
  using home = machine();
  assert.match(
    await home.ok("add", repo.url, "--list"),
    /^a +About a\nb +About b\n$/,
  );
  assert.deepEqual([filesIn(home), home.files()[1]], [[], undefined]);

  await home.ok("add", repo.url, "--skill=a", "--yes");
  const first = [
    "kit/.claude-plugin/plugin.json",
    "kit/a/SKILL.md",
    "kit/a/a.py",
    "kit/b/SKILL.md",
    "kit/lib/shared.py",
  ];
  assert.deepEqual(
    filesIn(home).filter((path) => !path.endsWith(".claude-plugin")),
    first,
  );
  const [config] = home.files();
  Deno.writeTextFileSync(home.config, config.replace(`["a"]`, `["a", "b"]`));
  assert.match((await home.run("list")).stderr, /"b" have not been fetched/);
  Deno.writeTextFileSync(home.config, config);

  await home.ok("add", repo.url, "--skill=b", "--yes");
  assert.deepEqual(filesIn(home).filter((path) => !first.includes(path)), [
    "kit/b/b.py",
  ]);
  await home.ok("lock", "--check");
});

Deno.test("copies for other agents, fixtures and internal skills come only by name", async () => {
  using repo = repository(
    skill("skills/tide"),
    skill(".cursor/skills/tide", { body: "For Cursor" }),
    skill("tests/fixtures/broken"),
    skill("skills/release", { front: "metadata: { internal: true }" }),
    {
      ".gitmodules":
        `[submodule "x"]\n\tpath = x\n\turl = https://git.example/more.git\n`,
      ".claude-plugin/marketplace.json":
        `{"plugins": [{"source": "./"}, {"source": {"repo": "acme/kit", "ref": "v2"}}]}`,
    },
  );
  using home = machine();
  assert.match(
    await home.ok("add", repo.url, "--yes"),
    /add https:\/\/git.example\/more.git\n.*add acme\/kit --ref=v2\n/,
  );
  assert.deepEqual(Object.keys(await home.list()), ["tide"]);
  await home.ok("add", repo.url, "--skill=release", "--yes");
  assert.deepEqual(Object.keys(await home.list()), ["release", "tide"]);
});

sandboxTest(
  "scripts that are a link into the repository run, and the lock covers them",
  async () => {
    using repo = repository(skill("skills/a"), {
      "src/a.sh": "echo ran",
      "skills/a/scripts": { link: "../../src" },
    });
    using home = machine();
    await home.ok("add", repo.url, "--yes");
    assert.equal(await home.ok("run", "a", "scripts/a.sh"), "ran\n");
    const sources = home.at("data/effector-serve/sources");
    const file = readdirSync(sources, { recursive: true }).find((path) =>
      path.endsWith("src/a.sh")
    );
    Deno.writeTextFileSync(`${sources}/${file}`, "echo changed");
    assert.match(
      (await home.run("run", "a", "scripts/a.sh")).stderr,
      /changed since the lock/,
    );
  },
);

Deno.test("a pointer of Git LFS that cannot be fetched is named", async () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${
    "0".repeat(64)
  }\nsize 5\n`;
  using repo = repository(skill("a"), { "a/deck.pptx": pointer });
  using home = machine();
  assert.match(
    await home.ok("add", repo.url, "--yes"),
    /a\/deck.pptx, which is in Git LFS/,
  );
});

Deno.test("a repository with SHA-256 is added", async () => {
  using dir = folder(skill("repo/a"));
  const git = (...args: string[]) =>
    run({
      command: "git",
      args: ["-c", "user.name=n", "-c", "user.email=e", ...args],
      env: {},
      cwd: dir.at("repo"),
    });
  await git("init", "--object-format=sha256");
  await git("add", ".");
  await git("commit", "-m", "First");
  using home = machine();
  await home.ok("add", `file://${dir.at("repo")}`, "--yes");
  assert.match(home.files()[1], /commit = "[\da-f]{64}"/);
  Deno.removeSync(home.at("data"), { recursive: true });
  await home.ok("sync");
});

Deno.test(
  "a silent server is given up on, and a signal leaves nothing behind",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    using silent = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    const url = `http://127.0.0.1:${silent.addr.port}/owner/repo`;
    using home = machine();
    const { stderr } = await run(
      withEnv(home.launch("add", url, "--yes"), {
        GIT_HTTP_LOW_SPEED_TIME: "1",
      }),
    );
    assert.match(stderr, /the server was silent for 1 s/);

    for (
      const [address, signal] of [[url, "SIGTERM"], [url, "SIGHUP"], [
        `${url}/-/tree/main/a`,
        "SIGTERM",
      ]]
    ) {
      const child = spawn(home.launch("add", address, "--yes"));
      await until(() =>
        processesWith(`remote-http\0`).some((pid) =>
          processesWith(url).includes(pid)
        )
      );
      child.kill(signal);
      await child.stdin.close();
      assert.equal((await child.output()).code, 130);
      await until(() => processesWith(url).length === 0);
    }
    assert.deepEqual(readdirSync(home.at("data/effector-serve/sources")), []);
  },
);

sandboxTest(
  "an update that would lose a skill or its home folder leaves the old commit",
  async () => {
    for (
      const [address, flags, isUsed, code] of [["/count", [], false, 1], [
        "",
        ["--skill=count"],
        true,
        1,
      ], ["", ["--skill=count"], false, 0]]
    ) {
      using repo = repository(skill("count"), { "count/a.sh": "true" });
      using home = machine({
        settings: address
          ? `[[sources]]\nurl = "${repo.url}"\npath = "count"\n`
          : "",
      });
      await (address
        ? home.ok("sync", "--yes")
        : home.ok("add", repo.url, ...flags, "--yes"));
      if (isUsed) await home.ok("run", "count", "a.sh");
      const old = repo.head();
      Deno.mkdirSync(`${repo.path}/moved`);
      repo.git("mv", "count", "moved/count");
      repo.commit();
      const result = await home.run("sync", "--update", "--yes");
      assert.deepEqual(
        [
          result.code,
          home.files()[1].includes(old),
          Object.keys(await home.list()),
        ],
        [code, code === 1, ["count"]],
        result.stdout,
      );
    }
  },
);
