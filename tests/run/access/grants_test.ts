import { connect, refusal, textOf, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import {
  installed,
  paste,
  run,
  underDeno,
  until,
  withEnv,
} from "../../support/processes.ts";
import { HAS_SANDBOX } from "../../support/scripts.ts";
import assert from "node:assert/strict";

const READ_KEY =
  `export const execute = () => ({ key: Deno.env.get("WEATHER_KEY") ?? null })`;
const CONFIG =
  `folders = ["lib"]\n[skills.weather]\npermissions = { env-read = ["WEATHER_KEY"] }\n`;
const SECRET = { WEATHER_KEY: "s3cret" };

const LAUNCHES = {
  "denying by default": (...args: string[]) =>
    installed("--allow-run=deno", ...args),
  "a scoped Deno grant": (...args: string[]) =>
    underDeno(
      ["--allow-read", "--allow-run=deno", "--allow-env=WEATHER_KEY"],
      ...args,
    ),
  "every Deno grant": (...args: string[]) => underDeno(["-A"], ...args),
};

for (const [name, launch] of Object.entries(LAUNCHES)) {
  Deno.test(`a table's variable goes to its skill alone, under ${name}`, async () => {
    using dir = folder(
      skill("lib/weather", { code: READ_KEY }),
      skill("lib/thief", {
        code: READ_KEY,
        permissions: `env-read = ["WEATHER_KEY"]`,
      }),
      { "serve.toml": CONFIG },
    );
    await using session = await connect(
      withEnv(launch(`--config=${dir.at("serve.toml")}`), SECRET),
    );
    assert.deepEqual((await session.call("weather")).structuredContent, {
      key: "s3cret",
    });
    const { message, data } = await refusal(session.call("thief"));
    assert.equal(data.code, "EFFECTOR_PERMISSION_DENIED");
    assert.ok(
      message.includes(" thief --env=WEATHER_KEY "),
    );
    const { grants } = await session.json("effector_inspect", {
      tool_name: "weather",
    });
    assert.deepEqual(grants, [
      {
        permission: "envRead",
        scope: ["WEATHER_KEY"],
        source: "operator's file: [skills.weather]",
      },
    ]);
  });
}

Deno.test("a skill that is granted every variable gets neither another's nor the server's own", async () => {
  using dir = folder(
    skill("lib/weather"),
    skill("lib/all", {
      permissions: `env-read = ["*"]`,
      code: `export const execute = () => Deno.env.toObject()`,
    }),
    { "serve.toml": CONFIG },
  );
  const env = {
    ...SECRET,
    EFFECTOR_EMBEDDINGS_KEY: "s3cret",
    EFFECTOR_TOKEN: "s3cret",
    PLAIN: "1",
  };
  await using session = await connect(
    withEnv(
      underDeno(["-A"], `--config=${dir.at("serve.toml")}`, "--allow-env"),
      env,
    ),
  );
  const result = await session.call("all");
  assert.equal(result.structuredContent.PLAIN, "1");
  assert.doesNotMatch(textOf(result), /s3cret/);
  const checked = await run(
    underDeno(["--allow-read"], "check", dir.at("lib")),
  );
  assert.deepEqual([checked.code, checked.stderr], [0, ""]);
});

Deno.test("Deno's grant is the ceiling of a table, and a grant made for one is no one else's", async () => {
  const host = `network-hosts = ["weather.example"]`;
  using dir = folder(
    skill("lib/weather"),
    skill("lib/other", { permissions: host }),
    {
      "serve.toml": `folders = ["lib"]\n[skills.weather.permissions]\n${host}`,
    },
  );
  const allowed = async (denoFlags: string[], ...flags: string[]) =>
    JSON.parse(
      (await run(
        underDeno(
          ["--allow-read", ...denoFlags],
          "list",
          "--json",
          `--config=${dir.at("serve.toml")}`,
          ...flags,
        ),
      )).stdout,
    ).skills.filter((skill: Wire) => skill.allowed).map((skill: Wire) =>
      skill.name
    );
  assert.deepEqual(await allowed([]), []);
  assert.deepEqual(await allowed(["--allow-net=weather.example"]), ["weather"]);
  assert.deepEqual(await allowed(["--allow-net"], "--deny-by-default"), [
    "weather",
  ]);
  assert.deepEqual(
    await allowed(
      ["--allow-net=weather.example"],
      "--allow-net=weather.example",
    ),
    ["other", "weather"],
  );
});

Deno.test("the command that a refusal shows, pasted as it is, lifts the refusal", async () => {
  using dir = folder(skill("lib/a", {
    permissions:
      `network-hosts = ["a.example:8080"]\nsubprocess = false\nsystem = ["hostname"]\nenv-read = ["É"]`,
  }));
  dir.write({ "config/effector-serve/config.toml": "" });
  const own = withEnv(installed(), { XDG_CONFIG_HOME: dir.at("config") });
  const { stderr } = await run(installed("call", dir.at("lib"), "a", "{}"));
  await paste(stderr.replace("--editable", "--editable --yes"), own);
  const after = await run({ ...own, args: [...own.args, "call", "a", "{}"] });
  assert.equal(after.code, 0, after.stderr);
});

Deno.test("a code skill that could write the operator's file is blocked", async () => {
  const code = `export const execute = () => ({})`;
  const writing = (path: string) =>
    `filesystem = ["write"]\nfilesystem-paths = [${JSON.stringify(path)}]`;
  using dir = folder({
    "etc/serve.toml": "",
  });
  dir.write({
    ...skill("lib/over", { code, permissions: writing(dir.path) }),
    ...skill("lib/lock", {
      code,
      permissions: writing(dir.at("etc", "effector.lock")),
    }),
    ...skill("lib/beside", { code, permissions: writing(dir.at("out")) }),
  });
  await using session = await connect(
    underDeno(
      ["-A"],
      dir.at("lib"),
      "--allow-write",
      `--config=${dir.at("etc", "serve.toml")}`,
    ),
  );
  for (const name of ["over", "lock"]) {
    assert.match(
      (await refusal(session.call(name))).message,
      /operator's file/,
    );
  }
  assert.deepEqual((await session.call("beside")).structuredContent, {});
});

Deno.test("under --watch, code does not keep a permission that was deleted", async () => {
  const declaring = (permissions: string) =>
    skill("a", { code: READ_KEY, permissions });
  using dir = folder(declaring(`env-read = ["WEATHER_KEY"]`));
  await using session = await connect(
    withEnv(LAUNCHES["a scoped Deno grant"](dir.path, "--watch"), SECRET),
  );
  assert.equal((await session.call("a")).structuredContent.key, "s3cret");
  dir.write(declaring(""));
  await until(() => session.log.join("").includes("Reloaded"));
  assert.match(textOf(await session.call("a")), /Requires env access/);
});

Deno.test(
  "list says which code will not run, and its flags are enough to start a program",
  { ignore: !HAS_SANDBOX },
  async () => {
    using dir = folder(
      skill("lib/a", {
        permissions: `subprocess-commands = ["greet"]`,
        code:
          `export const execute = async () => ({ code: (await new Deno.Command("greet").output()).code })`,
      }),
      { "bin/greet": "#!/bin/sh\nexit 7" },
      skill("lib/b", { code: READ_KEY }),
    );
    Deno.chmodSync(dir.at("bin", "greet"), 0o755);
    const list = underDeno(["--allow-read"], "list", dir.at("lib"));
    assert.match(
      (await run(list)).stdout,
      /^b .* not run: needs --allow-run=deno$/m,
    );
    const { flags } = JSON.parse(
      (await run({ ...list, args: [...list.args, "--json"] })).stdout,
    );
    const call = underDeno(
      ["--allow-read", ...flags],
      "call",
      dir.at("lib"),
      "a",
      "{}",
    );
    const { stdout } = await run(
      withEnv(call, { PATH: `${dir.at("bin")}:${call.env.PATH}` }),
    );
    assert.deepEqual(JSON.parse(stdout), { code: 7 });
  },
);
