import assert from "node:assert/strict";
import { createGuardedServer } from "../../mod.ts";
import { OPTIONS } from "../../lib/policy/config/options.ts";
import { folder, skill } from "../support/folders.ts";
import { installed, run } from "../support/processes.ts";

const LIBRARY = [
  skill("lib/weather"),
  skill("lib/old-weather"),
  skill("lib/drafts/idea"),
  skill("other/elsewhere"),
];

Deno.test("the file gives folders, globs and flags, with paths from its own folder", async () => {
  using dir = folder(...LIBRARY, {
    "etc/serve.toml":
      `folders = ["../lib"]\nexclude = ["drafts/**", "old-*"]\nerrors = "tool"\nno-telemetry = true\ntimeout = 5\ncall-log = "calls.log"\n`,
  });
  const config = dir.at("etc", "serve.toml");
  const server = await createGuardedServer([], { config, timeout: 7 });
  await server.close();
  assert.deepEqual([...server.toolMap.keys()], ["weather"]);
  const { errors, telemetry, timeout, callLog } = server.options;
  assert.deepEqual(
    { errors, telemetry, timeout, callLog },
    {
      errors: "tool",
      telemetry: false,
      timeout: 7,
      callLog: dir.at("etc", "calls.log"),
    },
  );
});

Deno.test("every command takes it, and arguments override it", async () => {
  using dir = folder(...LIBRARY, {
    "serve.toml": `folders = ["lib"]\ninclude = ["weather", "elsewhere"]`,
  });
  const output = async (...args: string[]) => {
    const { code, stdout, stderr } = await run(
      installed(...args, `--config=${dir.at("serve.toml")}`),
    );
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const names = async (...args: string[]) =>
    JSON.parse(await output("list", "--json", ...args)).skills.map((
      { name }: { name: string },
    ) => name);
  assert.deepEqual(await names(), ["weather"]);
  assert.deepEqual(await names(dir.at("other")), ["elsewhere"]);
  assert.deepEqual(await names("--include={old,new}-*"), ["old-weather"]);
  assert.equal(JSON.parse(await output("check", "--json")).skills, 1);
  assert.match(await output("call", "weather", "{}"), /^Body of weather/);
  assert.match(
    await output("call", dir.at("other"), "elsewhere"),
    /^Body of elsewhere/,
  );
});

Deno.test("a file in the served folder or the working directory grants nothing", async () => {
  using dir = folder(skill("a", { permissions: "network = true" }), {
    "effector-serve.toml":
      `allow-net = true\n[skills.a]\npermissions = { network = true }`,
  });
  const { stdout } = await run({
    ...installed("list", ".", "--json"),
    cwd: dir.path,
  });
  assert.equal(JSON.parse(stdout).skills[0].allowed, false);
});

Deno.test("an unknown key or a wrong value names its line and the nearest key", async (t) => {
  const cases: [string, RegExp][] = [
    [`\nscript = true`, /:2: "script" is not a key\. Did you mean scripts\?/],
    [`errors = "loud"`, /:1: errors must be protocol or tool, not "loud"/],
    [`strict = "true"`, /:1: strict must be true or false/],
    [`folders = "lib"`, /:1: folders must be a list/],
    [
      `max-processes = 0`,
      /:1: max-processes must be a whole number, at least 1/,
    ],
    [`allow-net = true\nallow-network = false`, /:2: .* are one option/],
    [
      `[skills.a]\npermisions = {}`,
      /:2: .* of \[skills.a\]\. Did you mean permissions\?/,
    ],
    [
      `[skills.a]\n\npermissions = { env-reed = ["A"] }`,
      /:3: .*Did you mean env-read\?/,
    ],
    [
      `[skills.a.permissions]\nnetwork = "yes"`,
      /:2: network must be true or false/,
    ],
    [
      `[skills.a]\ninterface = { inptu = "String" }`,
      /:2: .*Did you mean input\?/,
    ],
    [
      `[skills.a]\nscripts = true`,
      /:2: "scripts" is not a key of \[skills.a\]/,
    ],
    [`skills = ["a"]`, /:1: "skills" must be a table/],
    [
      `[callers.ci]\ntoken-sha256 = "hunter2"`,
      /:2: token-sha256 must be the 64 hexadecimal digits [^2]*$/,
    ],
    [`[callers.ci]\nskills = []`, /:1: token-sha256 must be/],
    [
      `[oidc]\nissuer = "https://login.example"`,
      /:1: The key audience of \[oidc\] is missing/,
    ],
    [`\nallow-env = ["A B"]`, /:2: allow-env has "A B", which is not a var/],
    [`\nallow-network = ["https://a.test"]`, /:2: .* which is not a host/],
    [`\nhttp = "a:b:c"`, /:2: http must be host:port/],
    [`embeddings-model = "m"\nembeddings = "x"`, /:2: embeddings must be an/],
    [`\nembeddings-model = "m"`, /:2: .* go together/],
    [`\ninclude = ["!old-*"]`, /:2: include has "!old-\*", but a glob cannot/],
    [`\nexclude = ["*", "!a"]`, /:2: exclude has "!a", but a glob cannot/],
    [`a = = 1`, /:1: The file is not TOML/],
  ];
  using dir = folder();
  const config = dir.at("serve.toml");
  for (const [text, message] of cases) {
    await t.step(text, async () => {
      dir.write({ "serve.toml": text });
      await assert.rejects(createGuardedServer(dir.path, { config }), message);
    });
  }
  assert.equal(
    (await run(installed("list", dir.path, `--config=${config}`))).code,
    2,
  );
  assert.equal(
    (await run(installed("list", dir.path, `--config=${config}x`))).code,
    2,
  );
});

Deno.test("a byte-order mark and CRLF change nothing", async () => {
  using dir = folder(...LIBRARY, {
    "serve.toml": `\ufefffolders = ["other"]\r\nstrict = true\r\n`,
  });
  const server = await createGuardedServer([], {
    config: dir.at("serve.toml"),
  });
  assert.deepEqual([[...server.toolMap.keys()], server.options.strict], [[
    "elsewhere",
  ], true]);
});

Deno.test("the API takes its policy from the file where its options are silent", async () => {
  using dir = folder({
    "serve.toml":
      `deny-by-default = true\nallow-net = ["a.example"]\nallow-env = []`,
  });
  const { enforcer } = await createGuardedServer(dir.path, {
    config: dir.at("serve.toml"),
    allowSystem: true,
  });
  const declarations = [
    { networkHosts: ["a.example"] },
    { system: true },
    { network: true },
    { envRead: ["A"] },
    { filesystem: ["read"] },
  ];
  assert.deepEqual(
    declarations.map((declared) => enforcer.check("a", declared).allowed),
    [true, true, false, false, false],
  );
});

Deno.test("--help and the manual name every option of the table", async () => {
  const { stdout } = await run(installed("--help"));
  const manual = Deno.readTextFileSync(
    new URL("../../docs/reference.md", import.meta.url),
  );
  for (const text of [stdout, manual]) {
    const missing = OPTIONS.filter(({ group, flag }) =>
      group !== "api" && !text.includes(`--${flag}`)
    );
    assert.deepEqual(missing.map(({ flag }) => flag), []);
  }
});
