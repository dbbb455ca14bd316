/** What search and compose cost at 10,000 skills. See docs/architecture.md. */

import { STANDARD_TYPES } from "../../lib/types/standard_types.ts";
import { folder, skill } from "../support/folders.ts";
import { drive } from "./driver.ts";
import { seededRandom, topic } from "./generate.ts";
import { longestWait, race, report } from "./measure.ts";

const COUNT = 10_000;
const TYPES = Object.keys(STANDARD_TYPES);
const random = seededRandom(1);

/** Of 30,000 words, with Zipf's law: a few are in most texts, and most are rare. */
function words(count: number): string {
  return Array.from({ length: count }, () => {
    const rank = Math.floor(10 * 3000 ** (random(1e6) / 1e6));
    return topic(rank % 3375) + "bcdfghklm"[Math.floor(rank / 3375)];
  }).join(" ");
}

function generate(parts: (n: number) => Parameters<typeof skill>[1]) {
  const dir = folder(skill("checked", { input: "CodeDiff" }));
  for (let n = 1; n < COUNT; n++) dir.write(skill(`skill-${n}`, parts(n)));
  return dir;
}

export async function benchSearchCost(): Promise<void> {
  using standard = generate(() => ({
    description: words(30),
    body: words(250),
    input: TYPES[random(40)],
    output: TYPES[random(40)],
  }));
  using own = generate((n) => ({
    input: `T${random(COUNT)}`,
    output: `T${n}`,
    toml: `[effector.types.T${n}]\ntype = "object"\nrequired = ["f${n}"]`,
  }));
  await using server = drive(["--allow-read", "main.ts", standard.path]);
  await using typed = drive(["--allow-read", "main.ts", own.path]);
  await Promise.all([server.open(), typed.open()]);
  const call = (name: string, args: () => unknown, on = server) => () =>
    on.time("tools/call", { name, arguments: args() });
  const plain = call("checked", () => ({ files: [] }));
  const search = (count: number, brief: boolean) =>
    call("effector_discover", () => ({ query: words(count), brief }));

  await race(1001, { plain });
  const before = await server.residentMegabytes();
  const building = search(10, true)();
  const longest = await longestWait(building, () => server.time("ping"));
  const added = await server.residentMegabytes() - before;
  report("Memory of the index", added, "the limit", 60, 1, "MB");
  report("Longest wait while it is built", longest, "the limit", 50, 1);

  const chains = (type: () => string, on = server) =>
    call(
      "effector_compose",
      () => ({ from_type: type(), to_type: type() }),
      on,
    );
  const t = await race(301, {
    plain,
    brief: search(10, true),
    full: search(10, false),
    long: search(500, true),
    standard: chains(() => TYPES[random(40)]),
    own: chains(() => `T${random(COUNT)}`, typed),
  }, 50);
  report("First query", await building, "later ones", t.brief);
  report("Ten words, brief", t.brief, "plain call", t.plain, 10);
  report("Ten words, 50 full matches", t.full, "plain call", t.plain, 10);
  report("500 words, brief", t.long, "plain call", t.plain, 100);
  report("Compose, own types", t.own, "standard types", t.standard, 5);
  const { widest } = await race(5, {
    widest: call(
      "effector_compose",
      () => ({ from_type: "*", to_type: "*", max_depth: 10, limit: 1000 }),
      typed,
    ),
  });
  report("Compose, * to *, cut", widest, "standard types", t.standard);
}
