import assert from "node:assert/strict";
import { join, posix } from "node:path";
import { readdirSync } from "node:fs";
import { ROOT } from "./support/folders.ts";

/** Each may import only from those after it. */
const LAYERS = [
  "cli",
  "api",
  "transport",
  "mcp",
  "workflows",
  "search",
  "run",
  "workspace",
  "install",
  "audit",
  "sandbox",
  "policy",
  "skills",
  "types",
  "util",
];

const sources = readdirSync(join(ROOT, "lib"), {
  recursive: true,
  encoding: "utf8",
})
  .filter((file) => file.endsWith(".ts")).map((file) => ({
    file: file.replaceAll("\\", "/"),
    text: Deno.readTextFileSync(join(ROOT, "lib", file)).replace(
      /^ \*.*/gm,
      "",
    ),
  }));
const imports = sources.flatMap(({ file, text }) =>
  [...text.matchAll(/(?: from |import\()"([^"]+)"/g)].map(([, target]) => ({
    file,
    target,
  }))
);
const layerOf = (file: string) => LAYERS.indexOf(file.split("/")[0]);
const importersOf = (
  start: string,
) => [
  ...new Set(
    imports.filter(({ target }) => target.startsWith(start)).map(({ file }) =>
      file
    ),
  ),
];

Deno.test("imports point one way", () => {
  const inward = imports.filter(({ target }) => target.startsWith("."));
  assert.ok(inward.length > 100);
  assert.deepEqual(
    inward.filter(({ file, target }) =>
      layerOf(posix.join(posix.dirname(file), target)) < layerOf(file)
    ),
    [],
  );
});

Deno.test("no file imports itself, however long the way round", () => {
  const inward = Map.groupBy(
    imports.filter(({ target }) => target.startsWith(".")),
    ({ file }) => file,
  );
  const clear = new Set<string>();
  const visit = (file: string, way: string[]) => {
    assert.ok(!way.includes(file), [...way, file].join(" -> "));
    if (clear.has(file)) return;
    for (const { target } of inward.get(file) ?? []) {
      visit(posix.join(posix.dirname(file), target), [...way, file]);
    }
    clear.add(file);
  };
  for (const file of inward.keys()) visit(file, []);
});

Deno.test("every file lies in a layer", () => {
  assert.deepEqual(imports.filter(({ file }) => layerOf(file) < 0), []);
});

Deno.test("an exported name has one meaning", () => {
  const exported = /^export (?:async )?[\w*]+ (\w+)/gm;
  const names = sources.flatMap(({ file, text }) =>
    [...text.matchAll(exported)].map(([, name]) => name)
      // Each command's file gives the same thing.
      .filter((name) => !(name === "run" && file.startsWith("cli/commands/")))
  );
  assert.ok(names.length > 500);
  assert.deepEqual(names.filter((name, at) => names.indexOf(name) < at), []);
});

Deno.test("only transport/ imports an SDK, and each stand-in has one importer", () => {
  assert.deepEqual(
    importersOf("@modelcontextprotocol").filter((file) =>
      !file.startsWith("transport/")
    ),
    [],
  );
  assert.deepEqual(
    ["smol-toml", "js-yaml", "node:util", "jsr:"].map(importersOf),
    [
      ["skills/format/toml.ts"],
      ["skills/format/yaml.ts"],
      ["cli/arguments.ts"],
      [],
    ],
  );
});

Deno.test("a plain start on stdio loads no optional feature", () => {
  const loaded = new Set([
    "cli/run_cli.ts",
    "cli/commands/serve.ts",
    "transport/sdk_v1.ts",
    "mcp/protocol/methods.ts",
  ]);
  // The loop also reaches the files that it adds.
  for (const name of loaded) {
    const text = sources.find(({ file }) => file === name)?.text ?? "";
    for (
      const [, target] of text.matchAll(
        /^(?:import|export) (?!type )(?:[^;"]* from )?"([^"]+)";/gm,
      )
    ) {
      loaded.add(
        target.startsWith(".")
          ? posix.join(posix.dirname(name), target)
          : target,
      );
    }
  }
  assert.ok(loaded.has("skills/load/scan.ts"));
  const optional =
    /^(sandbox|workspace|install\/(packages|sources)|audit|transport\/http|search\/embeddings|run\/(launcher|typescript))\/|^node:(fs|crypto)$/;
  assert.deepEqual([...loaded].filter((name) => optional.test(name)), []);
  assert.deepEqual(
    [...loaded].filter((name) => !/\.ts$|^node:/.test(name)).sort(),
    [
      "@modelcontextprotocol/sdk/shared/protocol.js",
      "ajv/dist/2020.js",
      "js-yaml",
      "mime",
      "porter2",
      "re2js",
      "smol-toml",
    ],
  );
});
