import * as fc from "fast-check";
import assert from "node:assert/strict";
import { fromToolMap } from "../../lib/api/tool_map.ts";
import { findChains } from "../../lib/search/find_chains.ts";
import { acceptsScore, producesScore } from "../../lib/types/assignability.ts";

Deno.test("the graph's look-ups agree with assignability, for own, contested and refined types", () => {
  const name = fc.constantFrom("A", "B", "C", "String", "Summary", "Odd");
  const asked = fc.oneof({ arbitrary: name, weight: 6 }, fc.constant("S*"));
  const schema = fc.subarray(["text", "x", "y"]).map((required) => ({
    type: "object",
    properties: Object.fromEntries(
      required.map((f) => [f, { type: "string" }]),
    ),
    required,
  }));
  const entry = fc.record({
    _interface: fc.record({
      input: asked,
      output: name,
      "output-subtypes": fc.array(name, { maxLength: 1 }),
      "output-schema": schema,
    }, { requiredKeys: ["input", "output"], noNullPrototype: true }),
    _types: fc.dictionary(fc.constantFrom("A", "B", "C"), schema),
  });
  let found = 0;
  fc.assert(
    fc.property(fc.array(entry), asked, asked, (entries, from, to) => {
      const library = fromToolMap(new Map(entries.map((e, n) => [`s${n}`, e])));
      const accepts = acceptsScore(library.catalog, from);
      const produces = producesScore(library.catalog, to);
      const { chains } = findChains(library, {
        from,
        to,
        maxDepth: 1,
        limit: 100,
        isUsable: () => true,
      });
      found += chains.length;
      assert.deepEqual(
        new Map(chains.map(({ skills, weight }) => [skills[0].name, weight])),
        new Map(library.tools.flatMap(({ name, input, output }) => {
          const weight = accepts(input!) * produces(output!);
          return weight > 0 ? [[name, Number(weight.toPrecision(12))]] : [];
        })),
      );
    }),
    { seed: 1, numRuns: 1000 },
  );
  assert.ok(found > 300, `only ${found} chains`);
});
