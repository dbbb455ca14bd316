import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import { skill } from "../support/folders.ts";
import { machine } from "../support/machine.ts";
import { denoDir, paste, run, until, withEnv } from "../support/processes.ts";
import { repository } from "../support/repositories.ts";
import { listener, sandboxTest, scriptClient } from "../support/scripts.ts";

const shell = (name: string, parts = {}) => ({
  ...skill(name, parts),
  [`${name}/sh.sh`]: `eval "$1"`,
});
const DENO_DIR = await denoDir();
const SCRIPTS = { settings: `scripts = "any"\n` };

async function served(home) {
  const server = await scriptClient(home.launch());
  return {
    ...server,
    sh: (name: string, line: string, more = {}) =>
      server.script(name, "sh.sh", { args: [line], ...more }),
  };
}

Deno.test("allow and revoke keep the file's spelling and comments, and undo each other", async () => {
  const tables = [
    `[skills.a] # mine\n# why\npermissions = { env-read = ["X"] }\n`,
    `[skills.a.permissions]\nenvRead = [\n  "X", # why\n]\n`,
    `skills.a.permissions.env-read = ["X"] # why\r\n`,
  ];
  const flags = [
    "--host=a.example",
    "--private-host=db.lan:5432",
    "--env=Y",
    "--read=/srv/in",
    "--project=read",
    "--agent-code",
  ];
  for (const table of tables) {
    using home = machine({ settings: `folders = ["../../project"]\n${table}` });
    home.write(skill("project/a"));
    await home.ok("allow", "a", ...flags);
    const { networkHosts, envRead, readPaths } =
      (await home.list()).a.permissions;
    assert.deepEqual([networkHosts, envRead, readPaths], [
      ["a.example", "db.lan:5432"],
      ["X", "Y"],
      ["/srv/in"],
    ]);
    assert.match(
      await home.ok("allow", "a"),
      /^a has --host=a.example .*--agent-code\.$/m,
    );
    await home.ok("revoke", "a", ...flags);
    assert.match(await home.ok("allow", "a"), /^a has --env=X\.$/m);
    assert.match(home.files()[0], /^# Mine\.[^]*# why/);
  }
});

Deno.test("a wrong grant changes nothing, and a key is never repeated", async () => {
  using home = machine({ settings: `folders = ["../../project"]\n` });
  home.write(skill("project/a"));
  const before = home.files();
  const cases = [
    [["allow", "a", "--host=https://a.example/x"], /--host=/],
    [["allow", "a", "--secret=sk-live-1234"], /^(?![^]*1234).*--secret takes/],
    [["allow", "a", "--secret=KEY:a.example"], /KEY needs one line/],
    [["allow", "a", "--package=./x"], /is not a name/],
    [["allow", "a", "--project=all"], /read or write/],
    [["allow", "b", "--agent-code"], /no skill "b"/],
    [["revoke", "a", "--host=a.example"], /has no --host=a.example/],
    [["remvoe", "a"], /no command or folder "remvoe".*remove/],
  ];
  for (const [args, expected] of cases) {
    const { code, stderr } = await home.run(...args);
    assert.notEqual(code, 0);
    assert.match(stderr, expected);
  }
  assert.deepEqual(home.files(), before);
});

sandboxTest(
  "each note's command makes the call succeed, with no restart",
  async () => {
    await using host = listener();
    using repo = repository(shell("a"), shell("b"));
    using home = machine(SCRIPTS);
    home.write({ "outside/data.txt": "data" });
    await home.ok("add", repo.url, "--yes");
    await using server = await served(home);
    const calls = [
      [() => server.sh("a", `curl -sS ${host.url}`), "reached"],
      [() => server.code("a", "bash", `curl -sS ${host.url}`), "reached"],
    ];
    for (const [call, expected] of calls) {
      await paste((await call()).notes, home.launch());
      await until(async () => (await call()).stdout === expected);
    }
    await home.ok("allow", "b", `--read=${home.at("outside")}`);
    await until(async () =>
      (await server.sh("b", `cat ${home.at("outside/data.txt")}`)).stdout ===
        "data"
    );
  },
  "curl",
);

sandboxTest(
  "a stored secret reaches its host alone, and lies only in the state folder",
  async () => {
    const seen = [];
    await using api = Deno.serve({
      hostname: "127.0.0.1",
      port: 0,
      onListen() {},
    }, (request) => {
      seen.push(request.headers.get("x-key"));
      return new Response("ok");
    });
    const url = `http://127.0.0.1:${api.addr.port}`;
    using repo = repository(shell("a"));
    using home = machine(SCRIPTS);
    await home.ok("add", repo.url, "--yes");
    const allow = home.launch("allow", "a", `--secret=API_KEY:${url}`);
    assert.equal((await run(allow, "stored-value\n")).code, 0);
    const [file] = readdirSync(home.at("state/effector-serve/secrets"));
    assert.equal(
      statSync(home.at("state/effector-serve/secrets", file)).mode & 0o077,
      0,
    );
    assert.doesNotMatch(home.files().join(), /stored-value/);

    const send = home.launch(
      "run",
      "a",
      "sh.sh",
      "--",
      `curl -s -H "x-key: $API_KEY" ${url}; echo $API_KEY`,
    );
    assert.doesNotMatch((await run(send)).stdout, /stored-value/);
    await run(withEnv(send, { API_KEY: "from-the-variable" }));
    assert.deepEqual(seen, ["stored-value", "from-the-variable"]);
    assert.match(
      (await run(withEnv(allow, { API_KEY: "from-the-variable" }))).stdout,
      /API_KEY is set here/,
    );

    await home.ok("revoke", "a", "--secret=API_KEY");
    assert.deepEqual(readdirSync(home.at("state/effector-serve/secrets")), []);
  },
  "curl",
);

sandboxTest(
  "a running server follows the file, and a revoked grant ends its job",
  async () => {
    using repo = repository(shell("a"), shell("b"));
    using home = machine(SCRIPTS);
    await home.ok("add", repo.url, "--skill=a", "--yes");
    await home.ok("allow", "a", "--env=MODE=first");
    await using server = await served(home);
    const names = async () =>
      (await server.client.listTools()).tools.map(({ name }) => name);
    const changes = [];
    server.client.fallbackNotificationHandler = ({ method }) =>
      void changes.push(method);

    await home.ok("add", repo.url, "--skill=b", "--yes");
    await until(() => changes.includes("notifications/tools/list_changed"));
    await until(async () => (await names()).includes("b"));

    const { job } = await server.sh("a", "sleep 100", { background: true });
    await home.ok("revoke", "a", "--env=MODE");
    const ended = await server.json("effector_job", { job, wait: 30 });
    assert.match(ended.notes[0], /its grant --env=MODE was revoked/);

    const [good] = home.files();
    Deno.writeTextFileSync(home.config, `${good}\n[broken`);
    await until(() => /settings as last read stay/.test(server.log.join("")));
    assert.equal((await server.sh("b", "echo on")).stdout, "on\n");
    Deno.writeTextFileSync(home.config, `timeout = 5\n${good}`);
    await until(() => /timeout has changed.*Restart/.test(server.log.join("")));
  },
);

sandboxTest("run gives a script's own streams and exit code", async () => {
  using home = machine();
  home.write(shell("project/mine"));
  await home.ok("add", home.at("project/mine"), "--editable", "--yes");
  const line = "cat; seq 20000; echo oops >&2; exit 3";
  const { code, stdout, stderr } = await run(
    home.launch("run", "mine", "sh.sh", "--", line),
    "in\n",
  );
  assert.deepEqual([code, stdout.length, stdout.slice(0, 5), stderr], [
    3,
    108_897,
    "in\n1\n",
    "oops\n",
  ]);

  const { command, args, ...options } = home.launch(
    "run",
    "mine",
    "sh.sh",
    "--",
    String.raw`printf '\211PNG'`,
  );
  const binary = await new Deno.Command(command, { args, ...options }).output();
  assert.deepEqual([...binary.stdout], [0o211, 80, 78, 71]);
  const refused = await run(
    home.launch("run", "mine", "sh.sh", "--", "cat"),
    new Uint8Array([0o211]),
  );
  assert.match(refused.stderr, /stdin must be UTF-8/);

  home.write({ "project/mine/new.sh": "echo edited" });
  assert.equal(await home.ok("run", "mine", "new.sh"), "edited\n");
  assert.doesNotMatch(home.files()[1], /mine/);
});

sandboxTest(
  "remove takes out all of a skill, and clean frees what is left",
  async () => {
    using repo = repository(shell("a"), shell("b"));
    using home = machine(SCRIPTS);
    const launch = (...args: string[]) =>
      withEnv(home.launch(...args), {
        XDG_CACHE_HOME: home.at("cache"),
        DENO_DIR,
      });
    await home.ok("add", repo.url, "--yes");
    await run(
      home.launch("allow", "a", "--secret=API_KEY:a.example"),
      "stored-value",
    );
    for (const name of ["a", "b"]) {
      await home.ok(
        "run",
        name,
        "sh.sh",
        "--",
        "touch $HOME/kept made",
      );
    }
    const inState = (name: string) =>
      readdirSync(home.at("state/effector-serve", name)).filter((one) =>
        !one.endsWith(".json") || name === "secrets"
      );

    assert.match(await home.ok("remove", "a"), /home folder stays/);
    assert.deepEqual([
      Object.keys(await home.list()),
      inState("secrets"),
      inState("homes").length,
    ], [["b"], [], 2]);
    assert.doesNotMatch(home.files().join(), /skills\.a|name = "a"|API_KEY/);
    assert.match((await run(launch("clean"))).stdout, /nothing to clean/);
    assert.equal((await run(launch("clean", "--data"))).code, 1);
    await run(launch("clean", "--data", "--yes"));
    assert.deepEqual([
      inState("homes").length,
      readdirSync(home.at("data/effector-serve/workspaces")),
    ], [1, []]);

    await home.ok("remove", "owner/repo", "--yes");
    assert.deepEqual([home.files()[0].trim(), inState("homes")], [
      `# Mine.\nscripts = "any"`,
      [],
    ]);
    assert.doesNotMatch(home.files()[1], /source|package/);
    await run(launch("clean", "--yes"));
    assert.deepEqual(readdirSync(home.at("data/effector-serve/sources")), []);
  },
);

Deno.test("remove takes one skill out of a served folder", async () => {
  using home = machine({ settings: `folders = ["../../project"]\n` });
  home.write({ ...skill("project/a"), ...skill("project/b") });
  await home.ok("remove", "a");
  assert.deepEqual([
    Object.keys(await home.list()),
    existsSync(home.at("project/a/SKILL.md")),
  ], [["b"], true]);
});

Deno.test("each command's help shows its own options alone", async () => {
  using home = machine();
  assert.deepEqual((await home.ok("clean", "--help")).match(/--[\w-]+/g), [
    "--data",
    "--verbose",
    "--yes",
    "--config",
  ]);
});

sandboxTest(
  "a key for a plain HTTP host is proposed with its scheme, and a note says why it was not sent",
  async () => {
    await using host = listener();
    using home = machine({
      settings: `scripts = true\nproject = ["../../project"]\n`,
    });
    home.write({
      ...skill("skills/stats"),
      "skills/stats/up.py": `import os, urllib.request
url = os.environ.get("STATS_URL", "http://${host.host}")
urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": "Bearer " + os.environ["STATS_API_KEY"]}))`,
    });
    await home.ok("add", home.at("skills"), "--yes");
    const right = `--secret=STATS_API_KEY:http://${host.host}`;
    assert.ok((await home.ok("allow", "stats")).includes(right));

    await run(
      home.launch("allow", "stats", `--secret=STATS_API_KEY:${host.host}`),
      "a-long-key",
    );
    assert.match(
      (await home.run("run", "stats", "up.py")).stderr,
      /got the placeholder .*"http:\/\/HOST"/,
    );
    assert.match(
      (await home.run("run", "stats", "up.py", "--cwd=project")).stderr,
      /looked for the key STATS_API_KEY/,
    );

    await run(
      home.launch("allow", "stats", right, "--env=UNITS=kg"),
      "a-long-key",
    );
    assert.equal(
      (await home.ok("allow", "stats")).split("\n")[0],
      `stats has --env=UNITS=kg --secret=STATS_API_KEY:${host.host} ${right}.`,
    );
  },
);

Deno.test("revoke takes what allow shows, and all hosts keep the private ones", async () => {
  using home = machine({
    settings:
      `folders = ["../../project"]\npackages = ["six>=1"]\n[skills.a.permissions]\nnetwork-hosts = ["A.example", "localhost:1"]\n`,
  });
  home.write(skill("project/a"));
  await home.ok("allow", "a", "--env=A=b");
  await home.ok("revoke", "a", "--env=A=b", "--host=a.example");
  await home.ok("revoke", "--package=six");
  assert.doesNotMatch(home.files()[0], /six|example|"b"/);
  await home.ok("allow", "a", "--host=*");
  await home.ok("allow", "a", "--host=localhost:2");
  assert.match(
    await home.ok("allow", "a"),
    /^a has --host=\* --private-host=localhost:1 --private-host=localhost:2\.$/m,
  );
});

Deno.test("remove keeps the comments of the skills that stay", async () => {
  using home = machine({
    settings:
      `[[sources]]\npath = "../../project"\nskills = [\n  "a", # why a\n  "b", # why b\n]\n`,
  });
  home.write({ ...skill("project/a"), ...skill("project/b") });
  await home.ok("remove", "a");
  assert.match(home.files()[0], /skills = \[\n {2}"b", # why b\n\]/);
});
