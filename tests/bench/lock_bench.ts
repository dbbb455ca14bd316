// What the lock costs, and how long it holds up another request.
import { folder, skill } from "../support/folders.ts";
import { deno, drive, FLAGS } from "./driver.ts";
import { generateLibrary } from "./generate.ts";
import { longestWait, race, report } from "./measure.ts";

async function compare(
  name: string,
  skills: string,
  requests: Record<string, object>,
): Promise<void> {
  using dir = folder({ "serve.toml": "" });
  const flag = `--config=${dir.at("serve.toml")}`;
  await deno("run", "-A", "main.ts", "lock", skills, flag);
  // A file is hashed at each check until it is two seconds old.
  await new Promise((resolve) => setTimeout(resolve, 2000));
  await using open = drive([...FLAGS, "main.ts", skills]);
  const openStart = await open.open();
  await using locked = drive([...FLAGS, "main.ts", skills, flag]);
  report(`${name}: start`, await locked.open(), "no lock", openStart);
  for (const [what, params] of Object.entries(requests)) {
    const t = await race(5, {
      open: () => open.time("tools/call", params),
      locked: () => locked.time("tools/call", params),
      wait: () =>
        longestWait(
          locked.time("tools/call", params),
          () => locked.time("ping"),
        ),
    });
    report(`${name}: ${what}`, t.locked, "no lock", t.open);
    report("  another request's longest wait", t.wait, "that call", t.locked);
  }
}

export async function benchLock(size = 10_000): Promise<void> {
  using large = folder(skill("small"), skill("large"));
  for (let i = 0; i < size; i++) {
    large.write({ [`large/node_modules/${i % 500}/${i}.js`]: `// ${i}` });
  }
  await compare(`${size} files`, large.path, {
    "a small skill beside it": { name: "small" },
    "a call": { name: "large" },
  });
  using library = generateLibrary(size);
  const discover = (more: object) => ({
    name: "effector_discover",
    arguments: { query: "review", brief: true, ...more },
  });
  await compare(`${size} skills`, library.path, {
    "discover": discover({}),
    "allowed_only": discover({ allowed_only: true }),
  });
}
