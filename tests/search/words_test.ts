import * as fc from "fast-check";
import assert from "node:assert/strict";
import { fromToolMap } from "../../lib/api/tool_map.ts";
import type { Searchable } from "../../lib/run/context.ts";
import { highest } from "../../lib/mcp/tools/discover.ts";
import { rankByWords } from "../../lib/search/rank_by_words.ts";
import { tokensOf } from "../../lib/search/words.ts";
import { isDeferred, resultOf } from "../../lib/util/answer.ts";

const rankByWordsAtOnce = (library: Searchable, query: string) =>
  rankByWords(library, query, true);
const libraryOf = (skills: [string, string][]) =>
  fromToolMap(
    new Map(skills.map(([name, description]) => [name, { description }])),
  );

Deno.test("a view ranks as a library of only its skills does", () => {
  const word = fc.constantFrom(
    ..."deploy deploys deployment deplyo deployer depl graph graphs grafana grpah graphQL 分析 数据分析 the"
      .split(" "),
  );
  const text = fc.array(word, { minLength: 1, maxLength: 6 });
  const skills = fc.uniqueArray(fc.tuple(word, text, fc.boolean()), {
    selector: ([name]) => name,
    minLength: 2,
  });
  const seen = (library: Searchable, query: string) => {
    const { scores, named } = rankByWordsAtOnce(library, query);
    return [[...scores], named.map(({ name }) => name)];
  };
  fc.assert(
    fc.property(skills, text, (skills, words) => {
      const [whole, shown] = [skills, skills.filter(([, , shown]) => shown)]
        .map((some) =>
          libraryOf(some.map(([name, text]) => [name, text.join(" ")]))
        );
      const view = { ...shown, tools: [...shown.tools], whole };
      const query = words.join(" ");
      assert.deepEqual(seen(view, query), seen(shown, query));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

Deno.test("views share one index, which a caller that cannot wait may finish", async () => {
  const whole = libraryOf(
    Array.from({ length: 5000 }, (_, n) => [`s${n}`, `Handles topic${n}`]),
  );
  const job = rankByWords(whole, "topic4999");
  assert.ok(isDeferred(job));
  const waiting = resultOf(job);
  const { scores } = rankByWordsAtOnce(whole, "topic4999");
  assert.deepEqual((await waiting).scores, scores);
  assert.equal(scores.filter(Boolean).length, 1);
  const view = { ...whole, tools: whole.tools.slice(0, 2), whole };
  assert.ok(!isDeferred(rankByWords(view, "topic1")));
});

Deno.test("letters with a stroke, and ligatures, are found by their plain spelling", () => {
  const library = libraryOf([["a", "Łódź smørrebrød Straße Œuvre Đà kırmızı"]]);
  for (const query of "lodz smorrebrod strasse oeuvre da kirmizi".split(" ")) {
    assert.ok(rankByWordsAtOnce(library, query).scores[0] > 0, query);
  }
});

Deno.test("the highest scores are those that a stable sort puts first", () => {
  const scores = fc.array(fc.nat(6), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(scores, fc.nat(20), (scores, count) => {
      assert.deepEqual(
        highest(Float64Array.from(scores), count),
        [...scores.keys()].filter((at) => scores[at] > 0)
          .sort((a, b) => scores[b] - scores[a]).slice(0, count),
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("an endless run of marks is cut before it is normalised", () => {
  assert.equal(tokensOf(`ก${"\u0e48\u0e38".repeat(25_000)}`)[0].length, 31);
});

Deno.test("a vocabulary of more than 65,536 stems is kept apart", () => {
  const library = libraryOf(Array.from({ length: 70 }, (_, n) => [
    `s${n + 10}`,
    Array.from({ length: 1000 }, (_, word) => `w${n}x${word}`).join(" "),
  ]));
  const { scores } = rankByWordsAtOnce(library, "w69x999");
  assert.deepEqual([scores.filter(Boolean).length, scores[69] > 0], [
    1,
    true,
  ]);
});
