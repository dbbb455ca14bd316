/** Measures how often `effector_discover` finds the right skill. See docs/architecture.md. */

import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { table } from "../../lib/cli/output/terminal.ts";
import { embed, MAX_CHARACTERS } from "../../lib/search/embeddings/endpoint.ts";
import { textOf } from "../../lib/search/embeddings/skill_vectors.ts";
import type { Wire } from "../support/clients.ts";
import { folder } from "../support/folders.ts";
import { drive } from "./driver.ts";

interface QuerySet {
  skills: { name: string; description: string; body?: string }[];
  queries: { query: string; answers: string[] }[];
}

/** The names that a query finds, best first. */
type Search = (query: string) => Promise<string[]>;

/** A skill further down than this counts as not found. */
const DEPTH = 50;

export async function benchSearch(args: string[]): Promise<void> {
  const { values, positionals: [file] } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      "embeddings": { type: "string" },
      "embeddings-model": { type: "string" },
    },
  });
  const { embeddings: url, "embeddings-model": model = "" } = values;
  const { skills, queries }: QuerySet = await new Response(
    Deno.readFileSync(file),
  ).json();
  using dir = folder(
    ...skills.map(({ name, description, body = "" }, n) => ({
      [`s${n}/SKILL.md`]: `---\nname: ${JSON.stringify(name)}\ndescription: ${
        JSON.stringify(description)
      }\n---\n${body}`,
    })),
  );
  const rows = [["RANKING", "FIRST", "IN FIVE", "MRR"]];

  async function measure(name: string, search: Search): Promise<void> {
    const ranks: number[] = [];
    for (const { query, answers } of queries) {
      const found = await search(query);
      ranks.push(found.findIndex((n) => answers.includes(n)) + 1 || Infinity);
    }
    const mean = (of: (rank: number) => number) =>
      ranks.reduce((sum, rank) => sum + of(rank), 0) / ranks.length;
    const within = (most: number) =>
      `${(100 * mean((rank) => Number(rank <= most))).toFixed(1)}%`;
    rows.push([name, within(1), within(5), mean((r) => 1 / r).toFixed(3)]);
  }

  async function measureServer(name: string, ...flags: string[]) {
    await using server = drive([
      "-A",
      "main.ts",
      dir.path,
      "--tools=all",
      ...flags,
    ]);
    await server.open();
    // A name that is not a valid tool name is served under another.
    const titles = new Map<string, string>();
    let cursor;
    do {
      const { result }: Wire = await server.send("tools/list", { cursor });
      for (const tool of result.tools) titles.set(tool.name, tool.title);
      cursor = result.nextCursor;
    } while (cursor);
    await measure(name, async (query) => {
      for (const deadline = Date.now() + 600_000; Date.now() < deadline;) {
        const { result } = await server.send("tools/call", {
          name: "effector_discover",
          arguments: { query, brief: true, limit: DEPTH },
        });
        const { summary, matches, error } = JSON.parse(result.content[0].text);
        if (error) throw new Error(error);
        if (!summary.includes("by words only")) {
          return matches.map(({ name }: Wire) => titles.get(name) ?? name);
        }
        await sleep(500);
      }
      throw new Error("The embeddings did not become ready.");
    });
  }

  await measureServer("Words");
  if (url) {
    const key = Deno.env.get("EFFECTOR_EMBEDDINGS_KEY");
    const vectorOf = async (text: string) =>
      (await embed({ url, model, key }, [text], AbortSignal.timeout(120_000)))[
        0
      ];
    const known: { name: string; vector: Float32Array }[] = [];
    for (const { name, description } of skills) {
      const vector = await vectorOf(textOf({ title: name, description }));
      known.push({ name, vector });
    }
    await measure("The model alone", async (query) => {
      const asked = await vectorOf(query.slice(0, MAX_CHARACTERS));
      return known.map(({ name, vector }) => ({
        name,
        cosine: vector.reduce((sum, x, at) => sum + x * asked[at], 0),
      })).sort((a, b) => b.cosine - a.cosine).slice(0, DEPTH)
        .map(({ name }) => name);
    });
    await measureServer(
      "Both",
      `--embeddings=${url}`,
      `--embeddings-model=${model}`,
    );
  }
  console.log(`${skills.length} skills, ${queries.length} queries`);
  console.log(table(rows));
}
