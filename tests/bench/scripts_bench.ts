/** A warm call of a script, against the bare interpreter and the `srt` command. */

import { folder, ROOT, skill } from "../support/folders.ts";
import { drive } from "./driver.ts";
import { race, report } from "./measure.ts";

async function output(command: string, args: string[], cwd?: string) {
  const start = performance.now();
  const { stdout, success } = await new Deno.Command(command, {
    args,
    cwd,
    stderr: "inherit",
  }).output();
  if (!success) throw new Error(`${command} failed`);
  const elapsed = performance.now() - start;
  return { elapsed, text: new TextDecoder().decode(stdout).trim() };
}

export async function benchScripts(): Promise<void> {
  using dir = folder(skill("skills/a"), {
    "skills/a/one.py": "print('one line')",
    "small/.keep": "",
    "srt.json": JSON.stringify({
      network: { allowedDomains: [], deniedDomains: [] },
      filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
    }),
  });
  for (let index = 0; index < 50_000; index++) {
    dir.write({ [`large/${index % 500}/${index}`]: "" });
  }

  // A shim such as pyenv's would flatter the ratio.
  const python =
    (await output("python3", ["-c", "import sys; print(sys.executable)"])).text;
  const script = dir.at("skills/a/one.py");
  const bare = async () => (await output(python, [script])).elapsed;
  const { imports } = JSON.parse(Deno.readTextFileSync(`${ROOT}/deno.json`));
  const srt = async () =>
    (await output(Deno.execPath(), [
      ...["run", "-A", "-q", `--config=${ROOT}/deno.json`],
      `${imports["@anthropic-ai/sandbox-runtime"]}/srt`,
      ...["--settings", dir.at("srt.json"), python, script],
    ], dir.at("small"))).elapsed;

  async function open(workspace: string) {
    const server = drive([
      ...["-A", "main.ts", dir.at("skills"), "--scripts"],
      `--workspace=${dir.at(workspace)}`,
    ]);
    await server.open();
    const call = () =>
      server.time("tools/call", {
        name: "effector_script",
        arguments: { skill: "a", script: "one.py" },
      });
    return { ...server, call };
  }

  /** An agent thinks between calls, and the next sandbox starts meanwhile. */
  const afterPause = (measure: () => Promise<number>) => async () => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    return await measure();
  };
  const inARow = (measure: () => Promise<number>) => async () => {
    let total = 0;
    for (let call = 0; call < 20; call++) total += await measure();
    return total / 20;
  };

  await using small = await open("small");
  await using large = await open("large");
  const paused = await race(21, {
    bare: afterPause(bare),
    ours: afterPause(small.call),
    large: afterPause(large.call),
    find: async () =>
      (await output("find", [dir.at("large"), "-cnewer", "/proc/self"]))
        .elapsed,
  }, 3);
  const row = await race(5, {
    ours: inARow(small.call),
    bare: afterPause(inARow(bare)),
  });
  const wrapped = await race(5, { srt });

  report("A script, after a pause", paused.ours, "python3", paused.bare, 1.3);
  report("A script, in a row", row.ours, "python3", row.bare, 3);
  report("A script, in a row", row.ours, "srt", wrapped.srt, 0.3);
  report(
    "A script, among 50,000 files",
    paused.large,
    "python3 and find",
    paused.bare + paused.find,
  );
}
