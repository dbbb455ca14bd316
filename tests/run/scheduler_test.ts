import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { createScheduler } from "../../lib/run/scheduler.ts";

const TIMEOUT_MS = 30_000;
const EVERY_SKILL = { key: "*", has: () => true };

interface Plan {
  skill: string;
  caller?: string;
  takes: number;
  script?: boolean;
  cancelAfter?: number;
  run?: object;
}

/** A scheduler on a clock that only `advance` moves, with processes that take 40 ms to start. */
function simulation(maxProcesses: number) {
  let now = 0;
  const timers = new Set<{ at: number; action: () => void }>();
  const clock = {
    now: () => now,
    after(ms: number, action: () => void) {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
  };
  const scheduler = createScheduler(
    { maxProcesses, timeout: TIMEOUT_MS / 1000 },
    clock,
  );
  const seen = { alive: 0, mostAlive: 0, started: 0, sharedProcess: false };

  const sleep = (ms: number, signal: AbortSignal) =>
    new Promise<void>((resolve, reject) => {
      const cancel = clock.after(ms, resolve);
      signal.onabort = () => (cancel(), reject(new Error("stopped")));
    });

  function startProcess(key: string) {
    const ending = new AbortController();
    let ended: Promise<void> | undefined;
    let isCold = true;
    let isBusy = false;
    seen.started++;
    seen.mostAlive = Math.max(seen.mostAlive, ++seen.alive);
    return {
      isUsable: () => !ended,
      stop: () =>
        ended ??= new Promise<void>((resolve) => {
          ending.abort();
          clock.after(3, () => (seen.alive--, resolve()));
        }),
      async work(owner: string, ms: number) {
        seen.sharedProcess ||= isBusy || owner !== key;
        const total = ms + (isCold ? 40 : 0);
        [isBusy, isCold] = [true, false];
        await sleep(total, ending.signal).finally(() => isBusy = false);
      },
    };
  }

  function call({ skill, caller = "", takes, script, cancelAfter, run }: Plan) {
    const cancel = new AbortController();
    const sentAt = now;
    const ticket = {
      caller: { name: caller, skills: caller ? EVERY_SKILL : undefined },
      skill,
      signal: cancel.signal,
      run,
    };
    const key = `${caller} ${skill}`;
    const record = {
      answers: [] as string[],
      waited: NaN,
      done: Promise.resolve(),
    };
    const begin = () => record.waited = now - sentAt;
    if (cancelAfter !== undefined) {
      clock.after(cancelAfter, () => cancel.abort());
    }
    record.done =
      (script
        ? scheduler.run(ticket, (signal) => (begin(), sleep(takes, signal)))
        : scheduler.runIn(
          ticket,
          { key, start: () => startProcess(key) },
          (process) => (begin(), process.work(key, takes)),
        )).then(
          () => "ok",
          (error) => error.status === "failed" ? error.message : error.status,
        )
        .then((answer) => void record.answers.push(answer));
    return record;
  }

  async function advance(ms: number) {
    const end = now + ms;
    for (;;) {
      await setImmediate();
      const [next] = [...timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      timers.delete(next);
      now = next.at;
      next.action();
    }
    now = end;
  }

  /** A client that calls again as soon as it is answered. */
  function loop(plan: Plan, until: number) {
    const client = { calls: 0, longestWait: 0 };
    void (async () => {
      while (now < until) {
        const record = call(plan);
        await record.done;
        assert.deepEqual(record.answers, ["ok"]);
        client.calls++;
        client.longestWait = Math.max(client.longestWait, record.waited);
        await new Promise<void>((resolve) => clock.after(1, resolve));
      }
    })();
    return client;
  }
  return { scheduler, seen, call, loop, advance };
}

const plans = fc.array(
  fc.record({
    gap: fc.constantFrom(0, 0, 0, 7, 120, 2000),
    skill: fc.constantFrom("a", "b", "c", "d", "e"),
    caller: fc.constantFrom("", "ann", "bob"),
    takes: fc.constantFrom(1, 30, 2000, 29_000, 40_000),
    script: fc.boolean(),
    cancelAfter: fc.constantFrom(
      undefined,
      undefined,
      undefined,
      0,
      2,
      50,
      5000,
    ),
  }),
  { maxLength: 40, size: "max" },
);

Deno.test("every call gets one answer, which depends on no other call", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(1, 2, 5, 32),
      plans,
      async (size, plans) => {
        const { seen, call, advance } = simulation(size);
        const records = [];
        for (const plan of plans) {
          await advance(plan.gap);
          records.push(call(plan));
        }
        await advance((plans.length + 3) * (TIMEOUT_MS + 1000));
        for (const [index, { answers }] of records.entries()) {
          const { takes, cancelAfter } = plans[index];
          const alone = takes > TIMEOUT_MS ? "timeout" : "ok";
          assert.equal(answers.length, 1);
          assert.ok(
            answers[0] === alone ||
              (answers[0] === "cancelled" && cancelAfter !== undefined),
            `${answers[0]} for ${JSON.stringify(plans[index])}`,
          );
        }
        assert.ok(seen.mostAlive <= size);
        assert.equal(seen.sharedProcess, false);
        assert.equal(seen.alive, 0, "idle processes end");
      },
    ),
    { seed: 15, numRuns: 60 },
  );
});

Deno.test("no skill starves, however many are busy and however few processes there are", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 4 }),
      fc.array(
        fc.tuple(fc.constantFrom(20, 90, 300), fc.integer({ min: 1, max: 3 })),
        {
          minLength: 2,
          maxLength: 7,
        },
      ),
      async (size, skills) => {
        const { loop, advance } = simulation(size);
        const clients = skills.map(([takes, clients], index) =>
          Array.from(
            { length: clients },
            () => loop({ skill: `s${index}`, takes }, 8000),
          )
        );
        await advance(4000);
        const served = () =>
          clients.map((all) => all.reduce((sum, { calls }) => sum + calls, 0));
        const before = served();
        await advance(3900);
        assert.ok(served().every((calls, index) => calls > before[index]));
      },
    ),
    { seed: 15, numRuns: 25 },
  );
});

Deno.test("past the bound, busy skills take turns slowly", async () => {
  const { seen, loop, advance } = simulation(8);
  const clients = Array.from(
    { length: 9 },
    (_, i) => loop({ skill: `s${i}`, takes: 4 }, 3000),
  );
  await advance(3000);
  assert.ok(seen.started < 8 + 3000 / 250, `${seen.started} processes started`);
  assert.ok(
    clients.every(({ calls, longestWait }) => calls > 300 && longestWait < 400),
  );
});

Deno.test("many skills that lack a process do not all start one at once", async () => {
  const { seen, loop, advance } = simulation(4);
  for (let i = 0; i < 20; i++) loop({ skill: `s${i}`, takes: 4 }, 3000);
  await advance(3000);
  assert.ok(seen.started < 4 + 3000 / 100, `${seen.started} processes started`);
});

Deno.test("at the bound, a call waits for its skill's own process before it replaces another", async () => {
  const { seen, call, advance } = simulation(8);
  for (let i = 0; i < 8; i++) call({ skill: `s${i}`, takes: 4 });
  await advance(2000);
  const calls = [1, 2].map(() => call({ skill: "s0", takes: 4 }));
  await advance(20);
  assert.deepEqual(calls.flatMap(({ answers }) => answers), ["ok", "ok"]);
  assert.equal(seen.started, 8);
});

Deno.test("a call that is given up loses its process, and frees its place", async () => {
  const { call, advance } = simulation(1);
  call({ skill: "a", takes: 9000, cancelAfter: 100 });
  const next = call({ skill: "a", takes: 1 });
  await advance(200);
  assert.deepEqual(next.answers, ["ok"]);
});

Deno.test("a call's time starts when it starts", async () => {
  const { call, advance } = simulation(2);
  const records = Array.from(
    { length: 16 },
    () => call({ skill: "a", takes: 20_000 }),
  );
  await advance(400_000);
  assert.deepEqual(
    records.map(({ answers }) => answers),
    Array(16).fill(["ok"]),
  );
});

Deno.test("neither a skill nor a caller can hold every place", async () => {
  const { call, advance } = simulation(32);
  const flood = (plan: Plan) => Array.from({ length: 20 }, () => call(plan));
  const started = (records: { waited: number }[]) =>
    records.filter(({ waited }) => waited >= 0).length;
  const [a, b, c] = [..."abc"].map((skill) =>
    flood({ skill, caller: "ann", takes: 9000 })
  );
  const [d, e] = [..."de"].map((skill) =>
    flood({ skill, caller: "bob", takes: 9000 })
  );
  const quiet = call({ skill: "a", caller: "cy", takes: 1 });
  await advance(100);
  assert.deepEqual([a, b, c, d, e].map(started), [8, 8, 0, 8, 1]);
  assert.deepEqual([quiet.answers, quiet.waited], [["ok"], 0]);
});

Deno.test("among waiting calls, the caller and the skill with least running go first", async () => {
  const { call, advance } = simulation(4);
  const plan = { script: true, caller: "ann", takes: 9000 };
  call({ ...plan, skill: "a" });
  for (
    const [caller, takes] of [["x", 100], ["y", 9000], ["z", 9000]] as const
  ) {
    call({ ...plan, skill: "a", caller, takes });
  }
  const older = call({ ...plan, skill: "b" });
  const newer = call({ ...plan, skill: "b", caller: "bob" });
  await advance(200);
  assert.deepEqual([older.waited, newer.waited], [NaN, 100]);
});

Deno.test("a workflow waits as one call, and is refused only before its first step", async () => {
  const { call, advance } = simulation(1);
  const steps = (length: number, run = {}) =>
    Array.from({ length }, () => call({ skill: "a", takes: 1, run }));
  const first = {};
  const admitted = [
    steps(1, first),
    ...Array.from({ length: 256 }, () => steps(2)),
  ];
  const [late] = steps(1);
  const [second] = steps(1, first);
  await advance(5000);
  assert.match(late.answers[0], /256 waiting calls/);
  assert.deepEqual(second.answers, ["ok"]);
  assert.ok(
    admitted.slice(0, 256).flat().every(({ answers }) => answers[0] === "ok"),
  );
});

Deno.test("a full queue refuses the flood's newest call, and not a newcomer's", async () => {
  const { call, advance } = simulation(1);
  const flood = Array.from(
    { length: 257 },
    () => call({ skill: "a", caller: "ann", takes: 1 }),
  );
  const newcomer = call({ skill: "a", caller: "bob", takes: 1 });
  await advance(5000);
  assert.deepEqual(newcomer.answers, ["ok"]);
  assert.deepEqual(flood.flatMap(({ answers }) => answers), [
    ...Array(256).fill("ok"),
    "the server is busy: the limit is 256 waiting calls. Try again",
  ]);
});

Deno.test("closing answers every call and ends every process", async () => {
  const { scheduler, seen, call, advance } = simulation(1);
  const records = [
    call({ skill: "a", takes: 9000 }),
    call({ skill: "b", takes: 1 }),
  ];
  const closed = scheduler.close();
  records.push(call({ skill: "c", takes: 1 }));
  await advance(10);
  await closed;
  assert.deepEqual(
    records.flatMap(({ answers }) => answers),
    Array(3).fill("the server is shutting down"),
  );
  assert.equal(seen.alive, 0);
});
