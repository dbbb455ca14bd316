import assert from "node:assert/strict";
import { fromToolMap } from "../../lib/api/tool_map.ts";
import { embed } from "../../lib/search/embeddings/endpoint.ts";
import { createSemanticSearch } from "../../lib/search/embeddings/semantic_search.ts";
import type { Searchable } from "../../lib/run/context.ts";
import { embeddingsEndpoint } from "../support/embeddings.ts";
import { folder } from "../support/folders.ts";
import { until } from "../support/processes.ts";

const SKILLS = {
  ledger: "Reads an invoice",
  sky: "Tells the weather",
  tongue: "Translates a page",
};
const libraryOf = (skills: Record<string, string>) =>
  fromToolMap(
    new Map(
      Object.entries(skills).map(([name, description]) => [name, {
        description,
      }]),
    ),
  );
const never = new AbortController().signal;

function open(url: string, more = {}, library: Searchable = libraryOf(SKILLS)) {
  const log: string[] = [];
  const meaning = createSemanticSearch({
    url,
    model: "tiny",
    log: (line) => log.push(line),
    ...more,
  });
  meaning.follow(library);
  async function ask(query: string, within = library) {
    const { scores, wordsOnly } = await meaning.rank(within, query)();
    const names = within.tools.filter((_, at) => scores[at] > 0);
    return { found: names.map(({ name }) => name), wordsOnly };
  }
  return {
    meaning,
    log,
    ask,
    ready: (within = library) =>
      until(async () => !(await ask("ready?", within)).wordsOnly),
    [Symbol.dispose]: meaning.close,
  };
}

Deno.test("the address may be a root, its /v1 or the whole path", async () => {
  await using endpoint = embeddingsEndpoint();
  for (const path of ["", "/v1/", "/v1/embeddings", "/api/v1"]) {
    await embed({ url: endpoint.url + path, model: "m" }, ["a"], never);
  }
  assert.deepEqual(endpoint.requests.map(({ path }) => path), [
    ...Array(3).fill("/v1/embeddings"),
    "/api/v1/embeddings",
  ]);
});

Deno.test("a reply that is not one vector for each text is refused", async () => {
  await using endpoint = embeddingsEndpoint();
  const item = (index: number, ...embedding: unknown[]) => ({
    index,
    embedding,
  });
  for (
    const body of [
      "<html>",
      ...[
        [item(0, 1)],
        [item(1, 1), item(1, 1)],
        [item(0, 1), item(1, 1, 2)],
        [item(0, 1), item(1, null)],
        [item(0), item(1)],
      ].map((data) => JSON.stringify({ data })),
    ]
  ) {
    endpoint.intercept = ({ length }) => new Response(length > 1 ? body : "");
    await assert.rejects(
      embed({ url: endpoint.url, model: "m" }, ["a", "b"], never),
      /not one vector for each text/,
    );
  }
});

Deno.test("a redirect is not followed", async () => {
  await using endpoint = embeddingsEndpoint();
  await using other = embeddingsEndpoint();
  endpoint.intercept = () => Response.redirect(other.url, 307);
  await assert.rejects(embed({ url: endpoint.url, model: "m" }, ["a"], never));
  assert.deepEqual(other.requests, []);
});

Deno.test("batches and texts shrink until the endpoint takes them", async () => {
  await using endpoint = embeddingsEndpoint();
  endpoint.intercept = (input) =>
    input.length > 5
      ? new Response("too many", { status: 413 })
      : input.some((text) => text.length > 300)
      ? new Response("too long", { status: 500 })
      : undefined;
  const many = Array.from({ length: 70 }, (_, n) => [`s${n}`, `Does ${n}`]);
  using it = open(
    endpoint.url,
    {},
    libraryOf({ ...Object.fromEntries(many), long: "A poem. ".repeat(500) }),
  );
  await it.ready();
  assert.deepEqual((await it.ask("Gedicht")).found, ["long"]);
  assert.equal(endpoint.requests[0].input.length, 32);
  assert.deepEqual(it.log, []);
});

Deno.test("words answer while the endpoint fails, and the log says so once, without the key", async () => {
  await using endpoint = embeddingsEndpoint();
  endpoint.intercept = () => new Response("bad key s3cret", { status: 401 });
  using it = open(endpoint.url, { key: "s3cret" });
  await until(() => endpoint.requests.length > 1);
  assert.deepEqual(await it.ask("weather Rechnung"), {
    found: ["sky"],
    wordsOnly: "the embeddings endpoint is slow or unavailable",
  });
  endpoint.intercept = () => undefined;
  await it.ready();
  assert.deepEqual((await it.ask("weather Rechnung")).found, ["ledger", "sky"]);
  assert.deepEqual(it.log, [
    `The embeddings endpoint failed, so search goes by words. It answered 401: "bad key [key]"`,
    "The embeddings endpoint works again.",
  ]);
});

Deno.test("after a 429 or a time-out, queries leave the endpoint alone", async () => {
  const hang = Promise.withResolvers<Response>();
  await using endpoint = embeddingsEndpoint();
  const busy = new Response("", {
    status: 429,
    headers: { "retry-after": "60" },
  });
  for (const reply of [busy, hang.promise]) {
    endpoint.intercept = () => undefined;
    using it = open(endpoint.url);
    await it.ready();
    endpoint.requests.length = 0;
    endpoint.intercept = () => reply;
    for (const query of ["weather", "the weather"]) {
      assert.deepEqual(await it.ask(query), {
        found: ["sky"],
        wordsOnly: "the embeddings endpoint is slow or unavailable",
      });
    }
    assert.deepEqual(endpoint.texts(), ["weather"]);
  }
  hang.resolve(new Response());
});

Deno.test("the cache is by model and text, and a damaged entry is fetched again", async () => {
  await using endpoint = embeddingsEndpoint();
  using cache = folder();
  async function embedded(model: string) {
    endpoint.requests.length = 0;
    using it = open(endpoint.url, { model, cacheFolder: cache.at("v") });
    await it.ready();
    assert.deepEqual((await it.ask("Wetter")).found, ["sky"]);
    return endpoint.texts().filter((text) => text.includes(": ")).length;
  }
  assert.deepEqual([await embedded("a"), await embedded("a")], [3, 0]);
  const [first, second] = Deno.readDirSync(cache.at("v"));
  Deno.writeFileSync(cache.at("v", first.name), new Uint8Array(20));
  Deno.truncateSync(cache.at("v", second.name), 3);
  assert.deepEqual([await embedded("a"), await embedded("b")], [2, 3]);
  endpoint.padding = 3;
  assert.deepEqual([await embedded("a"), await embedded("a")], [3, 0]);
});

Deno.test("a cache that cannot be written is done without", async () => {
  await using endpoint = embeddingsEndpoint();
  using dir = folder({ file: "" });
  using it = open(endpoint.url, { cacheFolder: dir.at("file", "v") });
  await it.ready();
  assert.deepEqual((await it.ask("Wetter")).found, ["sky"]);
});

Deno.test("a hidden skill that cannot be embedded does not hold a view back", async () => {
  await using endpoint = embeddingsEndpoint();
  using it = open(endpoint.url);
  await it.ready();
  endpoint.intercept = ([text]) =>
    text.startsWith("verse") ? new Response("", { status: 503 }) : undefined;
  const whole = libraryOf({ ...SKILLS, verse: "Writes a poem" });
  it.meaning.follow(whole);
  await until(() => it.log.length > 0);
  assert.ok((await it.ask("Wetter", whole)).wordsOnly);
  assert.deepEqual(await it.ask("Wetter", { ...libraryOf(SKILLS), whole }), {
    found: ["sky"],
    wordsOnly: undefined,
  });
});

Deno.test("a reply may leave out an index of 0, or every index", async () => {
  await using endpoint = embeddingsEndpoint();
  const [a, b] = [{ embedding: [1, 0] }, { embedding: [0, 1] }];
  for (const data of [[{ ...b, index: 1 }, a], [a, b]]) {
    endpoint.intercept = () => Response.json({ data });
    assert.deepEqual(
      await embed({ url: endpoint.url, model: "m" }, ["a", "b"], never),
      [Float32Array.of(1, 0), Float32Array.of(0, 1)],
    );
  }
});

for (const failures of [1, 3]) {
  Deno.test(`after ${failures} replies with status 500, a text is embedded whole`, async () => {
    await using endpoint = embeddingsEndpoint();
    endpoint.intercept = () =>
      endpoint.requests.length > failures
        ? undefined
        : new Response("context deadline exceeded", { status: 500 });
    const description = `${"Words. ".repeat(100)}A poem.`;
    using it = open(endpoint.url, {}, libraryOf({ long: description }));
    await until(async () => (await it.ask("Gedicht")).found.length > 0);
    assert.deepEqual(
      new Set(endpoint.texts().filter((text) => text.startsWith("long"))),
      new Set([`long: ${description}`]),
    );
  });
}

for (const status of [400, 403, 500]) {
  Deno.test(`a text that is always refused with ${status} leaves only its skill to words`, async () => {
    await using endpoint = embeddingsEndpoint();
    endpoint.intercept = (input) =>
      input.some((text) => /weather/.test(text))
        ? new Response("filtered", { status })
        : undefined;
    using it = open(endpoint.url);
    await it.ready();
    assert.deepEqual(await it.ask("Rechnung"), {
      found: ["ledger"],
      wordsOnly: undefined,
    });
    assert.ok((await it.ask("sky")).found.includes("sky"));
    assert.match((await it.ask("weather")).wordsOnly!, /refused the query/);
    assert.match(
      it.log.join("\n"),
      /^The .* refuses "sky: Tells the weather".*filtered"$/,
    );
  });
}
