/** Runs the job in each client. `main.ts` starts this in a network namespace of its own. */

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { digestOf } from "../../lib/policy/config/team.ts";
import { shellWord } from "../../lib/util/text.ts";
import { folder, under } from "../support/folders.ts";
import { installed, OWN_FOLDERS, start } from "../support/processes.ts";
import { type Client, CLIENTS } from "./clients.ts";
import { job, SKILLS } from "./job.ts";
import { scriptedModel } from "./scripted_model.ts";

const TOKEN = "dummy";
const [bin, ...names] = Deno.args;
const { stdout: info } = new Deno.Command(Deno.execPath(), {
  args: ["info", "--json"],
}).outputSync();
const { denoDir } = JSON.parse(new TextDecoder().decode(info));

/** The problems are what went wrong, and what the client printed. */
async function drive({ api, isRemote, answer, setUp }: Client) {
  const { command, args } = installed();
  using dir = folder(under("skills", SKILLS), {
    "project/.keep": "",
    "bin/effector-serve": `#!/bin/sh\nDENO_DIR=${shellWord(denoDir)} exec ${
      [command, ...args].map(shellWord).join(" ")
    } "$@"`,
    "bin/recorded": `#!/bin/sh\ntee -a "$0.log" | effector-serve "$@"`,
    "team.toml": `[callers.ada]\ntoken-sha256 = "${
      digestOf(TOKEN)
    }"\nskills = ["stamp", "post"]`,
    "own/config.toml": "",
    "home/.keep": "",
  });
  for (const name of ["effector-serve", "recorded"]) {
    Deno.chmodSync(dir.at("bin", name), 0o755);
  }
  const plain = [dir.at("skills"), "--scripts"];
  const base = {
    HOME: dir.at("home"),
    PATH: [dir.at("bin"), bin, dirname(Deno.execPath()), Deno.env.get("PATH")]
      .join(":"),
  };
  await using server = isRemote
    ? start({
      command: dir.at("bin/effector-serve"),
      args: [...plain, `--config=${dir.at("team.toml")}`, "--http=:0"],
      env: { ...base, ...OWN_FOLDERS },
    })
    : undefined;
  await using model = scriptedModel(
    api,
    job(isRemote === true, /accept/.test(`${answer}`)),
  );
  const { files = {}, env, shell } = setUp({
    model: model.url,
    command: ["recorded", ...plain, `--config=${dir.at("own/config.toml")}`],
    url: await server?.url(),
  });
  dir.write(under("home", files));
  const { stdout } = await new Deno.Command("timeout", {
    args: ["300", "sh", "-c", `exec 2>&1; ${shell}`],
    cwd: dir.at("project"),
    clearEnv: true,
    env: { ...base, ...env, SKILLS_TOKEN: TOKEN },
  }).output();
  const printed = new TextDecoder().decode(stdout).slice(-2000);
  if (model.fault()) return { problems: [model.fault(), printed] };
  const isAnswered = !answer ||
    answer.test(Deno.readTextFileSync(dir.at("bin/recorded.log")));
  return {
    problems: isAnswered ? [] : ["The question was not answered.", printed],
    namesSkills: /This server has \d+ skills.{0,2000}\bstamp\b/.test(
      model.firstRequest(),
    ),
  };
}

assert.deepEqual(
  Deno.networkInterfaces().filter(({ name }) => name !== "lo"),
  [],
  "The clients must have no network. Run deno task clients.",
);
for (const name of names.length > 0 ? names : Object.keys(CLIENTS)) {
  assert.ok(name in CLIENTS, `Name one of ${Object.keys(CLIENTS).join(", ")}.`);
  const { problems, namesSkills } = await drive(CLIENTS[name]);
  const verdict = problems.length > 0 ? "FAILED" : "ok";
  console.log(
    `${name} (${CLIENTS[name].npm}): ${verdict}; the first request ${
      namesSkills ? "names" : "does not name"
    } the skills`,
    ...problems,
  );
  if (problems.length > 0) Deno.exitCode = 1;
}
