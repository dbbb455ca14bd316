import assert from "node:assert/strict";
import { pythonPackages } from "../../lib/audit/python_packages.ts";
import { requiresOf } from "../../lib/audit/requires.ts";
import { folder } from "../support/folders.ts";

const packagesOf = (path: string) =>
  pythonPackages({
    folder: path,
    realFolder: path,
    root: path,
    key: "",
    loose: false,
  })
    .map(({ name, requirement, file, line }) =>
      `${file}:${line} ${name ?? "refused"} ${requirement}`
    );

Deno.test("requires is read under every namespace, also as JSON text", () => {
  const metadata = {
    requires: { bins: "git" },
    metadata: {
      one: { requires: { env: ["A", { name: "B" }] }, primaryEnv: "C" },
      two: `{"requires": {"env": ["A", "D"], "anyBins": ["jq", 7]}}`,
    },
  };
  assert.deepEqual(
    requiresOf({ title: "", description: "", tags: [], metadata }),
    { env: ["A", "B", "D", "C"], commands: ["git", "jq"] },
  );
});

Deno.test("Python packages come from script blocks and package lists", () => {
  using outside = folder({ "requirements.txt": "outside" });
  using dir = folder({
    "a.py":
      '#!/bin/python\n# /// script\n# dependencies = [\n#   "Rich_Text>=1",\n# ]\n# ///\n',
    "bin/tool":
      '#!/usr/bin/env -S uv run\n# /// script\n# dependencies = ["six"]\n# ///\n',
    "pyproject.toml": '[project]\nname = "x"\ndependencies = ["httpx[http2]"]',
    "requirements.txt":
      "\ufeffnumpy==2.0 \\\r\n  --hash=sha256:00\r\n# no\r\nlxml ; os_name == 'nt' # why\r\n",
    ".venv/requirements.txt": "vendored",
    "linked/requirements.txt": { link: outside.at("requirements.txt") },
  });
  assert.deepEqual(packagesOf(dir.path), [
    "a.py:4 rich-text Rich_Text>=1",
    "pyproject.toml:3 httpx httpx[http2]",
    "requirements.txt:1 numpy numpy==2.0",
    "requirements.txt:4 lxml lxml ; os_name == 'nt'",
    "bin/tool:3 six six",
  ]);
});

Deno.test("a line that could choose where a package comes from has no name", () => {
  const lines = [
    "--index-url https://index.example",
    "-e .",
    "-r other.txt",
    "x @ https://files.example/x.whl",
    "git+https://git.example/x",
    "./vendor/x",
    "x-1.0-py3-none-any.whl",
    "x==1 --config-settings=a=b",
  ];
  using dir = folder({ "requirements.txt": lines.join("\n") });
  assert.deepEqual(
    packagesOf(dir.path),
    lines.map((line, index) => `requirements.txt:${index + 1} refused ${line}`),
  );
});
