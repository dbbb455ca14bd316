// What callers cost over HTTP: tokens and the call log, and 1,000 views of one library.
import assert from "node:assert/strict";
import { folder } from "../support/folders.ts";
import { installed, start } from "../support/processes.ts";
import { bearer, callerTable } from "../transport/team.ts";
import { call, headersFor, modern } from "../transport/wire.ts";
import type { Wire } from "../support/clients.ts";
import { generateLibrary, topic } from "./generate.ts";
import { race, report } from "./measure.ts";
import { residentMegabytes } from "./driver.ts";

const CLIENTS = 16;
const CALLS = 2000;
const names = (count: number) =>
  Array.from({ length: count }, (_, i) => `caller-${i}`);

async function serving(skills: string, ...flags: string[]) {
  const server = start(
    installed(skills, "--http=:0", "--allow-net=api.example.test", ...flags),
  );
  const url = await server.url();
  async function send(token: string, message: Wire): Promise<void> {
    const response = await fetch(url, {
      method: "POST",
      headers: { ...headersFor(message), ...bearer(token) },
      body: JSON.stringify(message),
    });
    assert.match(await response.text(), /"result":(?!.*"isError":true)/);
  }
  const megabytes = () => residentMegabytes(server.child.pid);
  return { ...server, send, megabytes };
}

async function benchThroughput(): Promise<void> {
  using library = generateLibrary(10);
  using dir = folder({
    "serve.toml": names(CLIENTS).map((name) => callerTable(name, ["*"])).join(
      "",
    ),
  });
  await using open = await serving(library.path);
  await using team = await serving(
    library.path,
    `--config=${dir.at("serve.toml")}`,
    `--call-log=${dir.at("calls.jsonl")}`,
  );
  const checked = call(1, "checked", { files: [] });
  for (const [era, message] of [[2025, checked], [2026, modern(checked)]]) {
    const timeOf = ({ send }: typeof open) => async () => {
      const since = performance.now();
      await Promise.all(
        names(CLIENTS).map(async (name) => {
          for (let i = 0; i < CALLS / CLIENTS; i++) await send(name, message);
        }),
      );
      return (performance.now() - since) / CALLS;
    };
    const t = await race(9, { open: timeOf(open), team: timeOf(team) }, 2);
    // A throughput of 0.8 times is a time of 1.25 times.
    report(
      `HTTP call (${era}), tokens and call log`,
      t.team,
      "with neither",
      t.open,
      1.25,
    );
  }
}

/** Each caller has about a tenth of the skills, and no two have the same list. */
async function benchViews(): Promise<void> {
  using library = generateLibrary(10_000);
  const callers = names(1000);
  using dir = folder({
    "serve.toml": callers.map((name, i) =>
      callerTable(name, [`skill-*${i % 10}`, `skill-${i}*`])
    ).join(""),
  });
  async function measure(callerAt: (i: number) => string) {
    await using server = await serving(
      library.path,
      `--config=${dir.at("serve.toml")}`,
    );
    async function round(): Promise<number> {
      const since = performance.now();
      for (let i = 0; i < callers.length; i++) {
        const query = `review ${topic(i)}`;
        await server.send(callerAt(i), call(1, "effector_discover", { query }));
      }
      return (performance.now() - since) / callers.length;
    }
    return {
      first: await round(),
      later: await round(),
      memory: await server.megabytes(),
    };
  }
  const one = await measure(() => callers.at(-1)!);
  const many = await measure((i) => callers[i]);
  report(
    "First search, 1,000 callers, 10,000 skills",
    many.first,
    "one caller",
    one.first,
  );
  report("Later search, the same", many.later, "one caller", one.later);
  report(
    "Memory, the same",
    many.memory,
    "one caller",
    one.memory,
    undefined,
    "MB",
  );
}

export async function benchTeam(): Promise<void> {
  await benchThroughput();
  await benchViews();
}
