import { BARE, deno, drive, FLAGS, ours, startUp } from "./driver.ts";
import { generateLibrary } from "./generate.ts";
import { race, report } from "./measure.ts";

const memory = (args: string[]) => async () => {
  await using server = drive(args);
  await server.open();
  return await server.residentMegabytes();
};

export async function benchStart(): Promise<void> {
  await deno("task", "-q", "bundle");
  using small = generateLibrary(10);
  using medium = generateLibrary(1000);
  using large = generateLibrary(10_000);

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
    const m = await race(
      3,
      { bare: memory(BARE), ours: memory(ours(path)) },
      0,
    );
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
}
