import assert from "node:assert/strict";
import { delimiter, join } from "node:path";
import { shellWord } from "../../lib/util/text.ts";
import { command, succeed } from "../shipping/commands.ts";
import { connect, refusal, textOf } from "../support/clients.ts";
import { folder, ROOT, skill } from "../support/folders.ts";
import { installed, run, WINDOWS, withEnv } from "../support/processes.ts";

const PAGE = Deno.readTextFileSync(join(ROOT, "docs/other-peoples-skills.md"));
const blocks = (label: string) =>
  [...PAGE.matchAll(new RegExp(`^\`\`\`${label}\n([^]*?)\n\`\`\``, "gm"))].map((
    [, text],
  ) => text);

const SCRIPT = `import os, urllib.request

key = os.environ["WEATHER_KEY"]
urllib.request.urlopen("https://api.weather.example/?key=" + key)
`;

Deno.test(
  "every command of Serving other people's skills works as the page says",
  { ignore: WINDOWS },
  async () => {
    using upstream = folder(skill("weather"), skill("notes"), {
      "weather/scripts/get.py": SCRIPT,
    });
    const git = (...args: string[]) =>
      succeed(
        command(
          upstream.path,
          "git",
          "-c",
          "user.name=Test",
          "-c",
          "user.email=test@example.test",
          "-c",
          "commit.gpgsign=false",
          ...args,
        ),
      );
    await git("init");
    await git("add", ".");
    await git("commit", "-m", "Add two skills");

    const server = installed();
    using home = folder({
      "bin/effector-serve": `#!/bin/sh\nexec ${
        [server.command, ...server.args].map(shellWord).join(" ")
      } "$@"\n`,
    });
    Deno.chmodSync(home.at("bin/effector-serve"), 0o755);
    const lines = blocks("sh").flatMap((block) => block.split("\n"));
    const next = () =>
      withEnv(command(home.path, "sh", "-c", `exec ${lines.shift()}`), {
        PATH: home.at("bin") + delimiter + server.env.PATH,
        LIBRARY_URL: upstream.path,
      });
    const output = async () => (await succeed(next())).stdout;

    await output();
    assert.match(await output(), /2 skills, 1 with undeclared needs/);
    assert.match(await output(), /WEATHER_KEY +scripts\/get.py:3/);
    await output();
    assert.ok(
      Deno.readTextFileSync(home.at("effector-serve.toml")).includes(
        blocks("toml")[0],
      ),
    );
    assert.match(await output(), /weather.*env=WEATHER_KEY.*allowed/);
    assert.match(await output(), /Wrote effector.lock, with 2 skills/);

    await using session = await connect(next());
    assert.match(textOf(await session.call("weather", {})), /Body of weather/);

    upstream.write({
      "weather/scripts/get.py":
        `${SCRIPT}os.environ["AWS_SECRET_ACCESS_KEY"]\n`,
    });
    await git("commit", "-am", "Read one more variable");
    await output();
    const checked = await run(next());
    assert.deepEqual([checked.code, checked.stdout.split("\n")[0]], [
      1,
      blocks("text")[0],
    ]);
    assert.match((await refusal(session.call("weather", {}))).message, /lock/);
    assert.match(textOf(await session.call("notes", {})), /Body of notes/);

    assert.match(await output(), /^\+.*AWS_SECRET_ACCESS_KEY/m);
    await output();
    assert.match(textOf(await session.call("weather", {})), /Body of weather/);
    assert.deepEqual(lines, []);
  },
);
