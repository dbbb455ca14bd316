import { folder, ROOT } from "../support/folders.ts";
import { drive } from "./driver.ts";
import { generateLibrary } from "./generate.ts";
import { printReport, race, report } from "./measure.ts";
import { benchSearch } from "./search_bench.ts";
import { benchSearchCost } from "./search_cost.ts";
import { benchTeam } from "./team_bench.ts";
import { benchWorkflows } from "./workflow_bench.ts";

const FLAGS = ["--allow-read", "--allow-net", "--allow-run", "--allow-env"];
const BARE = [...FLAGS, "tests/bench/bare_server.ts"];
const ours = (
  dir: string,
  program = "main.ts",
) => [...FLAGS, program, dir, "--strict"];

const startUp = (args: string[], list?: string) => async () => {
  await using server = drive(args);
  return await server.open(list);
};

const memory = (args: string[]) => async () => {
  await using server = drive(args);
  await server.open();
  return await server.residentMegabytes();
};

async function deno(
  ...args: string[]
): Promise<{ output: string; elapsed: number }> {
  const start = performance.now();
  const { stdout, success } = await new Deno.Command(Deno.execPath(), {
    args,
    cwd: ROOT,
    stderr: "inherit",
  }).output();
  if (!success) throw new Error(`deno ${args.join(" ")} failed`);
  return {
    output: new TextDecoder().decode(stdout),
    elapsed: performance.now() - start,
  };
}

<<<<<<< HEAD
if (Deno.args[0] === "scripts") {
  await import("./scripts_bench.ts");
=======
if (Deno.args[0] === "team") {
  await benchTeam();
  printReport();
>>>>>>> 8408d62 (Add the replicas task and a benchmark of what callers cost)
  Deno.exit();
}
if (Deno.args.length > 0) {
  await (Deno.args[0] === "search"
    ? benchSearchCost()
    : benchSearch(Deno.args));
  Deno.exit();
}

await deno("task", "-q", "bundle");
using small = generateLibrary(10);
using medium = generateLibrary(1000);
using large = generateLibrary(10_000);
using scripts = folder({ "empty.js": "" });

{
  const t = await race(21, {
    bare: startUp(BARE),
    source: startUp(ours(small.path)),
    bundle: startUp([
      "--no-config",
      ...ours(small.path, "dist/bundle/main.js"),
    ]),
  });
  report("Start, 10 skills", t.source, "bare server", t.bare, 1.1);
  report("Start, 10 skills, bundled", t.bundle, "bare server", t.bare, 0.75);
}

for (
  const [name, { path }] of [["1,000", medium], ["10,000", large]] as const
) {
  const t = await race(5, {
    bare: startUp(BARE),
    read: async () =>
      Number(
        (await deno("run", "--allow-read", "tests/bench/plain_read.ts", path))
          .output,
      ),
    ours: startUp(ours(path)),
    sdk: startUp(
      [...FLAGS, "tests/bench/load_skills_server.ts", path],
      "skills/list",
    ),
  });
  const m = await race(3, { bare: memory(BARE), ours: memory(ours(path)) }, 0);
  const judged = path === large.path;
  report(
    `Start, ${name} skills`,
    t.ours,
    "bare + 1.5 x plain read",
    t.bare + 1.5 * t.read,
    judged ? 1 : undefined,
  );
  report(
    `Start, ${name} skills`,
    t.ours,
    "loadSkills",
    t.sdk,
    judged ? 1 / 3 : undefined,
  );
  report(
    `Memory, ${name} skills`,
    m.ours,
    "bare + 60 MB",
    m.bare + 60,
    judged ? 1 : undefined,
    "MB",
  );
}

{
  const once = (way: string) => async () =>
    Number(
      (await deno("run", "-A", "tests/bench/load_once.ts", way, large.path))
        .output,
    );
  const t = await race(7, {
    plain: once("plain"),
    load: once("load"),
    stall: once("reload"),
  });
  report("Load, 10,000 skills", t.load, "plain read and parse", t.plain, 1.2);
  report("Longest stall in a reload", t.stall, "50 ms", 50, 1);
}

{
  await using bare = drive(BARE);
  await using server = drive(ours(large.path));
  await Promise.all([bare.open(), server.open()]);
  const call = (name: string, args: () => unknown, on = server) => () =>
    on.time("tools/call", { name, arguments: args() });
  const diff = () => ({ files: [{ path: "a.ts", status: "modified" }] });
  // The queries vary, so that no answer can simply be remembered.
  let turn = 0;
  const types = [
    "CodeDiff",
    "String",
    "URL",
    "Summary",
    "Markdown",
    "DataTable",
    "Notification",
  ];
  const type = () => types[turn++ % types.length];
  const compose = (max_depth: number) =>
    call(
      "effector_compose",
      () => ({ from_type: type(), to_type: type(), max_depth }),
    );

  const c = await race(2001, {
    bare: call("checked", diff, bare),
    ours: call("checked", diff),
  }, 500);
  report("Checked call", c.ours, "bare server's call", c.bare, 1.1);
  const t = await race(501, {
    call: call("checked", diff),
    discover: call("effector_discover", () => ({ input_type: type() })),
    compose3: compose(3),
    compose10: compose(10),
    code: call("code", () => ({ text: "hello" })),
  }, 100);
  report("Discover by type", t.discover, "checked call", t.call, 5);
  report("Compose, depth 3", t.compose3, "checked call", t.call, 5);
  report("Compose, depth 10", t.compose10, "checked call", t.call, 5);
  report("Sandboxed call, warm", t.code, "checked call", t.call, 4);
}

{
  const t = await race(11, {
    empty: async () =>
      (await deno("run", "--no-config", scripts.at("empty.js"))).elapsed,
    async cold() {
      await using server = drive(ours(small.path));
      await server.open();
      await server.time("tools/call", {
        name: "checked",
        arguments: { files: [] },
      });
      return await server.time("tools/call", {
        name: "code",
        arguments: { text: "hello" },
      });
    },
  });
  report("Sandboxed call, cold", t.cold, "deno on an empty script", t.empty, 3);
}

await benchWorkflows();
printReport();
