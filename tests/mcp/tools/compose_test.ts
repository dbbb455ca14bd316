import * as fc from "fast-check";
import assert from "node:assert/strict";
import { fromToolMap } from "../../../lib/api/tool_map.ts";
import type { SkillSummary } from "../../../lib/skills/skill.ts";
import { assignability } from "../../../lib/types/assignability.ts";
import type { DataType } from "../../../lib/types/catalog.ts";
import { handleCompose, type ToolMap } from "../../../mod.ts";
import type { Wire } from "../../support/clients.ts";

const compose = (args: Wire, map: ToolMap) =>
  JSON.parse(handleCompose(args, map).content[0].text);
const mapOf = (edges: Record<string, string>): ToolMap =>
  new Map(
    Object.entries(edges).map((
      [name, edge],
    ) => [name, {
      _interface: { input: edge.split(">")[0], output: edge.split(">")[1] },
    }]),
  );

function bruteForce(
  { from_type, to_type, max_depth, limit, allowed_only }: Wire,
  map: ToolMap,
) {
  const { tools, catalog } = fromToolMap(map);
  const found: { names: string[]; weight: number }[] = [];
  const extend = (chain: SkillSummary[], type: DataType, weight: number) => {
    const fit = assignability(type, catalog.lookup(to_type)[0]);
    if (chain.length > 0 && fit > 0) {
      found.push({
        names: chain.map(({ name }) => name),
        weight: Number((weight * fit).toFixed(9)),
      });
    }
    if (chain.length === max_depth) return;
    for (const next of tools) {
      const score = assignability(type, next.input!);
      if (
        score > 0 && !chain.includes(next) &&
        !(allowed_only && next.permissions)
      ) extend([...chain, next], next.output!, weight * score);
    }
  };
  extend([], catalog.lookup(from_type)[0], 1);
  return found.sort((a, b) =>
    a.names.length - b.names.length || b.weight - a.weight ||
    (a.names.join() < b.names.join() ? -1 : 1)
  ).slice(0, limit);
}

Deno.test("compose agrees with a brute-force search", async () => {
  const type = fc.constantFrom(
    "String",
    "PlainText",
    "Summary",
    "ReviewReport",
    "SecurityReport",
    "Markdown",
    "TextDocument",
    "Odd",
  );
  const wanted = fc.oneof(
    { arbitrary: type, weight: 8 },
    fc.constant("*Report"),
  );
  const entries = fc.array(fc.tuple(wanted, type, fc.nat(4)), {
    minLength: 2,
    maxLength: 9,
    size: "max",
  });
  const query = fc.record({
    from_type: type,
    to_type: wanted,
    max_depth: fc.integer({ min: 1, max: 6 }),
    limit: fc.integer({ min: 1, max: 40 }),
    allowed_only: fc.boolean(),
  });
  let chains = 0;
  await fc.assert(
    fc.property(entries, query, (entries, args) => {
      const map: ToolMap = new Map(
        entries.map((
          [input, output, n],
          i,
        ) => [`s${i}`, {
          _interface: { input, output },
          _permissions: n === 0 ? { network: true } : undefined,
        }]),
      );
      const actual = compose(args, map).suggestions.map((
        { steps, weight }: Wire,
      ) => ({
        names: steps.map(({ name }: Wire) => name),
        weight: Number(weight.toFixed(9)),
      }));
      chains += actual.length;
      assert.deepEqual(actual, bruteForce(args, map));
    }),
    { seed: 5, numRuns: 2000 },
  );
  assert.ok(chains > 1000, `only ${chains} chains`);
});

Deno.test("a maze whose every way out repeats a skill is not walked", () => {
  const maze = Array.from(
    { length: 30 * 30 },
    (_, i) => [`m${i}`, `M${i % 30}>M${Math.floor(i / 30)}`],
  );
  const map = mapOf({
    bridge: "A>B",
    enter: "B>M0",
    leave: "M1>A",
    ...Object.fromEntries(maze),
  });
  assert.deepEqual(
    compose({ from_type: "A", to_type: "B", max_depth: 10 }, map).suggestions
      .map(({ chain }: Wire) => chain),
    ["A → [bridge] → B"],
  );
});

Deno.test("with no path, the reply names what can be reached", () => {
  const reply = compose(
    { from_type: "URL", to_type: "Markdwon" },
    mapOf({ a: "URL>Summary", b: "String>JSON", c: "CodeDiff>Markdown" }),
  );
  assert.match(
    reply.summary,
    /^No composition path found from URL to Markdwon.*nearest: Markdown/,
  );
  assert.deepEqual([reply.suggestions, reply.reachableTypes], [[], [
    "Summary",
    "JSON",
  ]]);
});

Deno.test("bad arguments are error results", () => {
  for (
    const args of [undefined, { from_type: "A" }, {
      from_type: "A",
      to_type: "B",
      max_depth: 11,
    }, { from_type: 1, to_type: "B" }]
  ) {
    const result = handleCompose(args as Wire, new Map());
    assert.equal(result.isError, true);
    assert.match(
      JSON.parse(result.content[0].text).error,
      /_type|max_depth: must be <= 10/,
    );
  }
});

Deno.test("a search that runs out of work keeps the best chains, and says that it was cut", () => {
  const map = mapOf(
    Object.fromEntries(
      Array.from({ length: 3000 }, (_, n) => [`s${n}`, `T${n}>T${n + 1}`]),
    ),
  );
  const all = { from_type: "*", to_type: "*", max_depth: 10 };
  const cut = compose({ ...all, limit: 1000 }, map);
  const whole = compose({ ...all, limit: 20 }, map);
  assert.match(cut.summary, /was cut at its limit of 500,000 links/);
  assert.deepEqual([cut.cut, whole.cut], [true, undefined]);
  assert.ok(cut.suggestions.length < 1000);
  assert.deepEqual(cut.suggestions.slice(0, 20), whole.suggestions);
});
