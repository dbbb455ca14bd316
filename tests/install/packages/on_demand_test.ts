import assert from "node:assert/strict";
import { sandboxTest } from "../../support/scripts.ts";
import { library, versionOf } from "./support.ts";

const ON_DEMAND = `common-packages = "on-demand"`;
const downloads = (at) =>
  at.index.asked.filter((path) => /\.(whl|tgz)$/.test(path)).map((path) =>
    path.split(/[/-]/)[2]
  );

sandboxTest(
  "the common set comes as code imports it, or misses it",
  async () => {
    await using at = await library({ prose: {} }, ON_DEMAND);
    await at.index.wheel("numpy", "2.0", {
      files: { "numpy/io.py": "import openpyxl" },
    });
    for (const name of ["openpyxl", "tqdm", "scipy"]) {
      await at.index.wheel(
        name,
        "1.0",
      );
    }
    await at.index.npm("marked", "1.0.0");
    await at.prepare();
    assert.deepEqual(at.index.asked, []);

    await using server = await at.serve();
    const python = (code: string, more = {}) =>
      server.code(undefined, "python", code, more);
    assert.equal((await python(versionOf("numpy"))).stdout, "2.0\n");
    const missed = await python("import numpy.io");
    assert.deepEqual([missed.retry, missed.notes.at(-1)], [
      true,
      "It lacked openpyxl, which the server installs by itself. Call again.",
    ]);
    assert.deepEqual([
      (await python("import numpy.io")).exitCode,
      (await python(versionOf("numpy"))).stdout,
    ], [0, "2.0\n"]);
    assert.equal(
      (await python(`print(__import__("tq" + "dm").version)`, {
        packages: ["tqdm"],
      })).stdout,
      "1.0\n",
    );
    assert.equal(
      (await server.code(
        undefined,
        "javascript",
        `console.log(require("marked").version)`,
      )).stdout,
      "1.0.0\n",
    );
    assert.deepEqual(downloads(at), ["numpy", "openpyxl", "tqdm", "marked"]);

    assert.match(
      (await python("1", { packages: ["simpy"] })).error,
      /allow --package=simpy/,
    );
    const absent = await python("import polars");
    assert.deepEqual([
      absent.retry,
      /polars could not be installed/.test(absent.notes),
    ], [undefined, true]);
  },
  "uv",
  "npm",
);

sandboxTest(
  "what a skill names is installed at once, and the lock holds the versions of the rest",
  async () => {
    await using at = await library(
      { a: { "requirements.txt": "tqdm" } },
      ON_DEMAND,
    );
    for (const name of ["numpy", "tqdm"]) await at.index.wheel(name, "1.0");
    await at.command("lock");
    await at.command("prepare");
    assert.deepEqual(downloads(at), ["tqdm"]);

    await at.index.wheel("numpy", "2.0");
    at.moveOn();
    await using server = await at.serve();
    assert.equal(
      (await server.code("a", "python", versionOf("numpy"))).stdout,
      "1.0\n",
    );
  },
  "uv",
  "npm",
);
