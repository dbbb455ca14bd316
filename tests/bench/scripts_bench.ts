/** A call of a script, against the bare interpreter. */

import { folder, skill } from "../support/folders.ts";
import { deno, drive } from "./driver.ts";
import { longestWait, median, race, report } from "./measure.ts";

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
  const names = Array.from({ length: 50 }, (_, index) => `online-${index}`);
  const oneLiner = (name: string, permissions?: string) => ({
    ...skill(`skills/${name}`, { permissions }),
    [`skills/${name}/one.py`]: "print('one line')",
    [`skills/${name}/move.sh`]: `mv "$1" "$2"`,
  });
  using dir = folder(
    oneLiner("a"),
    ...names.map((name) => oneLiner(name, `network-hosts = ["${name}.test"]`)),
    { "small/.keep": "" },
  );
  for (let index = 0; index < 100_000; index++) {
    dir.write({ [`large/${index % 500}/${index}`]: "" });
  }

  // A shim such as pyenv's would flatter the ratio.
  const python =
    (await output("python3", ["-c", "import sys; print(sys.executable)"])).text;
  const script = dir.at("skills/a/one.py");
  const bare = async () => (await output(python, [script])).elapsed;

  async function open(workspace: string, ...flags: string[]) {
    const server = drive([
      ...["-A", "main.ts", dir.at("skills"), "--scripts"],
      `--workspace=${dir.at(workspace)}`,
      ...flags,
    ]);
    await server.open();
    const call = (skill = "a") =>
      server.time("tools/call", {
        name: "effector_script",
        arguments: { skill, script: "one.py" },
      });
    return { ...server, call };
  }

  const inARow = (measure: () => Promise<number>) => async () => {
    let total = 0;
    for (let call = 0; call < 20; call++) total += await measure();
    return total / 20;
  };

  await using small = await open("small");
  const row = await race(7, { ours: inARow(small.call), bare: inARow(bare) });
  report("A script, in a row", row.ours, "python3", row.bare, 1.8);

  let next = 0;
  const inTurn = () => small.call(names[next++ % names.length]);
  const first = await race(names.length, { ours: inTurn, bare }, 0);
  report("A skill's first script", first.ours, "python3", first.bare, 2.5);
  const turns = await race(5, { ours: inARow(inTurn), bare: inARow(bare) });
  report(
    "50 skills with hosts, in turn",
    turns.ours,
    "python3",
    turns.bare,
    1.8,
  );

  await output("git", ["init", "-q", dir.at("large")]);
  dir.write({ "large/.env": "KEY=1" });
  {
    await using inProject = await open(
      "beside",
      `--project=${dir.at("large")}`,
    );
    const sizes = await race(7, {
      ours: inARow(inProject.call),
      none: inARow(small.call),
    });
    report(
      "A script, with 100,000 files in the project",
      sizes.ours,
      "no project",
      sizes.none,
      1.2,
    );
  }
  for (const name of [".git", ".env"]) {
    Deno.removeSync(dir.at("large", name), { recursive: true });
  }

  // The script only renames the file, so all but an empty call's time is the two copies.
  let round = 0;
  const data = new Uint8Array(200e6).fill(1);
  const copies = await race(5, {
    async ours() {
      dir.write({ "small/in.bin": data });
      const elapsed = await small.time("tools/call", {
        name: "effector_script",
        arguments: {
          skill: names[0],
          script: "move.sh",
          args: ["in.bin", `out-${round++}.bin`],
        },
      });
      Deno.removeSync(dir.at(`small/out-${round - 1}.bin`));
      return elapsed;
    },
    async cp() {
      const { elapsed } = await output("sh", [
        "-c",
        "cp small/in.bin a.bin && cp a.bin b.bin",
      ], dir.path);
      for (const name of ["a.bin", "b.bin"]) Deno.removeSync(dir.at(name));
      return elapsed;
    },
  });
  report(
    "200 MB into a run with network, and out",
    copies.ours,
    "cp, twice",
    copies.cp,
    2,
  );

  await using large = await open("large");
  const among = await race(5, {
    ours: large.call,
    find: async () =>
      (await output("find", [dir.at("large"), "-cnewer", "/proc/self"]))
        .elapsed,
  });
  report("A script, among 100,000 files", among.ours, "find", among.find);

  // Any request that the launcher answers shows how long it holds another caller up.
  const read = () =>
    large.time("tools/call", {
      name: "effector_read",
      arguments: { path: "0/0" },
    });
  const waits: number[] = [];
  for (let call = 0; call < 5; call++) {
    waits.push(await longestWait(large.call(), read));
  }
  report(
    "Longest wait of a read meanwhile",
    median(waits),
    "python3",
    row.bare,
  );
  await benchReading();
}

/** Reading a skill tells what its scripts lack, which must not hold other callers up. */
async function benchReading(): Promise<void> {
  const code = (index: number) =>
    `def f${index}(x):\n    return json.dumps({"n": x + ${index}})\n`;
  using dir = folder(skill("skills/a"), skill("skills/small"), {
    "serve.toml": `folders = ["skills"]`,
  });
  for (let file = 0; file < 17; file++) {
    const functions = Array.from({ length: 1000 }, (_, index) => code(index));
    dir.write({
      [`skills/a/${file}.py`]: `import json\n${functions.join("")}`,
    });
  }
  const config = `--config=${dir.at("serve.toml")}`;
  await deno("run", "-A", "main.ts", "lock", config);
  const waits = await race(5, {
    async reading() {
      await using server = drive(["-A", "main.ts", config, "--scripts"]);
      await server.open();
      // The start goes on after the first list, and is not what is measured here.
      await server.time("tools/call", { name: "small", arguments: {} });
      return await longestWait(
        server.time("tools/call", { name: "a", arguments: {} }),
        () => server.time("ping"),
      );
    },
  });
  report(
    "Longest ping while 850 KB of Python is read",
    waits.reading,
    "the bound",
    50,
    1,
  );
}
