import assert from "node:assert/strict";
import config from "../../deno.json" with { type: "json" };
import { IMPORT_MAP } from "../../lib/run/launcher/connection.ts";
import { SERVER_INFO } from "../../lib/util/program.ts";
import { ROOT } from "../support/folders.ts";
import { deno, succeed } from "./commands.ts";

Deno.test("the server reports the version that deno.json publishes", () => {
  assert.equal(SERVER_INFO.version, config.version);
});

Deno.test("the launcher's import map has each package that it imports, as deno.json pins it", async () => {
  const entry = "lib/run/launcher/entry.ts";
  const { stdout } = await succeed(deno(ROOT, "info", "--json", entry));
  const names = JSON.parse(stdout).modules
    .flatMap(({ dependencies = [] }) => dependencies)
    .filter(({ code }) => code?.specifier.startsWith("npm:"))
    .map(({ specifier }) => /^(@[^/]+\/)?[^/]+\/?/.exec(specifier)[0]);
  const pinned = (name: string) =>
    name.endsWith("/")
      ? `${config.imports[name.slice(0, -1)].replace("npm:", "npm:/")}/`
      : config.imports[name];
  assert.deepEqual(
    IMPORT_MAP.imports,
    Object.fromEntries(names.map((name) => [name, pinned(name)])),
  );
});
