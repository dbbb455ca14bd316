// Runs whole tasks as a new user would: with an empty cache, a Python that has
// no packages, the file that `add` writes and an SDK client. It needs the indexes.
import { delimiter } from "node:path";
import { folder, under } from "../support/folders.ts";
import {
  denoDir,
  installed,
  type Launch,
  run,
  withEnv,
} from "../support/processes.ts";
import { scriptClient, withScripts } from "../support/scripts.ts";
import { SKILLS, TASKS } from "./task_list.ts";

using dir = folder(under("skills", SKILLS));
async function must(launch: Launch): Promise<string> {
  const { code, stdout, stderr } = await run(launch);
  if (code !== 0) throw new Error(stdout + stderr);
  return stdout;
}
const args = ["-m", "venv", "--without-pip", dir.at("python")];
await must({ command: "python3", args, env: {} });
const env = {
  DENO_DIR: await denoDir(),
  PATH: dir.at("python/bin") + delimiter + installed().env.PATH,
  XDG_CACHE_HOME: dir.at("cache"),
  XDG_STATE_HOME: dir.at("state"),
  XDG_DATA_HOME: dir.at("data"),
  npm_config_cache: dir.at("cache/npm"),
};

const config = `--config=${dir.at("operator.toml")}`;
console.log(
  await must(withEnv(installed("add", dir.at("skills"), config, "--yes"), env)),
);
const cacheSize = async () =>
  parseInt(
    await must({ command: "du", args: ["-sm", dir.at("cache")], env: {} }),
  );
console.log(`The caches hold ${await cacheSize()} MB.`);

await using server = await scriptClient(
  withEnv(withScripts(config, `--workspace=${dir.at("work")}`), env),
);

/** Follows a job and calls again, as a reply asks. Gives the last reply, and how often it was repeated. */
async function solve(call: object, retries = 0) {
  let reply = await server.json("effector_script", {
    language: "python",
    ...call,
  });
  const { job } = reply;
  while (job && reply.status !== "done" && !reply.error) {
    reply = await server.json("effector_job", { job, wait: 50 });
  }
  return reply.retry && retries < 2
    ? await solve(call, retries + 1)
    : { reply, retries };
}

let passed = 0;
for (const { name, given = "", test, ...solution } of TASKS) {
  let [failure, retries] = ["", 0];
  for (const call of [{ code: given || "pass" }, solution, { code: test }]) {
    const solved = await solve(call);
    retries += solved.retries;
    if (solved.reply.exitCode !== 0) {
      failure ||= `\n${JSON.stringify(solved.reply)}`;
    }
  }
  console.log(
    `${
      failure ? "FAILED" : "passed"
    } ${name}, with ${retries} retries and ${await cacheSize()} MB${failure}`,
  );
  if (!failure) passed++;
}
console.log(`${passed} of ${TASKS.length} passed`);
if (passed < TASKS.length) Deno.exitCode = 1;
