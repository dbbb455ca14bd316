import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { auditSkill } from "../../lib/audit/audit_skill.ts";
import {
  readerOf,
  statementsIn,
} from "../../lib/audit/packages/package_files.ts";
import { loadLibrary } from "../../lib/skills/load/load_library.ts";
import { packageName } from "../../lib/util/requirement.ts";
import { type Files, folder, skill, under } from "../support/folders.ts";

/** What the first of the files says. */
function read(files: Files) {
  using dir = folder(files);
  const names = Object.keys(files);
  const reader = readerOf(names.map((name) => ({ name, path: dir.at(name) })));
  return statementsIn(names[0], reader).map(({ says, text, file, line }) =>
    `${file}:${line} ${says} ${text}`
  );
}

async function proposed(body: string, files: Files = {}) {
  using dir = folder(skill("s", { body }), under("s", files));
  const { skills } = await loadLibrary({ folders: [dir.path] });
  return auditSkill(skills[0]).evidence.flatMap((one) => one.requirement ?? [])
    .sort().join(" ");
}

Deno.test("a requirements file is read as pip reads it", () => {
  const text = `\ufeff-r sub/base.txt\r
numpy==2.0 \\\r
  --hash=sha256:00 \\\r
  --hash=sha256:01\r
# no\r
lxml>=4,\\\r
<9 ; os_name in 'nt, posix' # why\r
-c bounds.txt\r
--prefer-binary\r
-r ../outside.txt
-r .env`;
  const rest = {
    "sub/base.txt": "--requirement=../requirements.txt\nsix",
    "bounds.txt": "idna<4",
    ".env": "secret",
  };
  for (const encoding of ["utf8", "utf16le"]) {
    const bytes = new Uint8Array(Buffer.from(text, encoding));
    assert.deepEqual(read({ "requirements.txt": bytes, ...rest }), [
      "sub/base.txt:2 package six",
      "requirements.txt:2 package numpy==2.0",
      "requirements.txt:2 hash numpy sha256:00",
      "requirements.txt:2 hash numpy sha256:01",
      "requirements.txt:6 package lxml>=4,<9 ; os_name in 'nt, posix'",
      "bounds.txt:1 constraint idna<4",
      'requirements.txt:10 problem "../outside.txt" cannot be read from the skill',
      'requirements.txt:11 problem ".env" is private to the skill',
    ]);
  }
});

Deno.test("what could choose where a package comes from is not plain", () => {
  // deno-fmt-ignore
  const lines = [
    "--index-url https://index.example", "-e .", "x @ https://files.example/x.whl",
    "git+https://git.example/x", "./vendor/x", "x-1.0-py3-none-any.whl",
    "x==1 --config-settings=a=b", "x\n-e .", "npm:a/b", "npm:x@file:../x", "npm:x@..",
    "npm:x@a.tgz", "npm:x@github:a/b", "npm:x@a/b", "npm:x@npm:y", "npm:--x", "npm:../x",
  ];
  assert.deepEqual(lines.filter(packageName), []);
  assert.deepEqual(
    ["A_b[c]>=1", "npm:@a/b@^1 || 2", "npm:three"].map(packageName),
    ["a-b", "npm:@a/b", "npm:three"],
  );
});

Deno.test("pyproject.toml, Poetry's table and script blocks are read", () => {
  assert.deepEqual(
    read({
      "pyproject.toml": `[project]
requires-python = ">=3.9"
dependencies = [
  "httpx[http2]",
  "Mine",
]
[tool.uv.sources]
mine = { path = "../mine" }`,
    }),
    [
      "pyproject.toml:4 package httpx[http2]",
      "pyproject.toml:5 package Mine",
      "pyproject.toml:2 python >=3.9",
      "pyproject.toml:8 elsewhere mine",
      'pyproject.toml:8 problem "mine" comes from a path, a URL or another index',
    ],
  );
  assert.deepEqual(
    read({
      "pyproject.toml": `[tool.poetry.dependencies]
python = "^3.9"
a = "^0.2.3"
b = "~1.2"
c = { version = "1.0", extras = ["x"], python = "<3.11" }
d = "*"
e = { version = "1", optional = true }
f = ">= 1, < 2"`,
    }).map((line) => line.replace(/^\S+ /, "")),
    [
      "python >=3.9,<4",
      "package a>=0.2.3,<0.3",
      "package b>=1.2,<1.3",
      'package c[x]==1.0; python_full_version < "3.11"',
      "package d",
      "package f>=1,<2",
    ],
  );
  assert.deepEqual(
    read({
      "bin/tool":
        '#!/usr/bin/env -S uv run\n# /// script\n# dependencies = [\n#   "six",\n# ]\n# ///\n',
    }),
    ["bin/tool:4 package six"],
  );
});

Deno.test("package.json gives its dependencies, and its lock their versions", () => {
  assert.deepEqual(
    read({
      "x/package.json": `{"dependencies": {"a": "^1",\n"b": "file:../b"}}`,
      "x/package-lock.json": JSON.stringify({
        packages: {
          "": {},
          "node_modules/a/node_modules/@s/c": { version: "2.0.0" },
        },
      }),
    }),
    [
      "x/package.json:1 package npm:a@^1",
      "x/package.json:2 elsewhere npm:b",
      'x/package.json:2 problem "npm:b" comes from a path, a URL or another index',
      "x/package-lock.json:1 constraint npm:@s/c@2.0.0",
    ],
  );
});

const fenced = (label: string, code: string) =>
  `\`\`\`${label}\n${code}\n\`\`\``;

Deno.test("instructions name packages by their commands and known imports", async () => {
  // deno-fmt-ignore
  const rows = [
    [fenced("python", "import numpy as np, made_up\nfrom PIL import Image\ntry:\n    import yaml\nexcept ImportError: pass"), "numpy pillow pyyaml"],
    [fenced("js", `const d = require("docx");\nimport P from 'pptxgenjs';\nimport x from "made-up"`), "npm:docx npm:pptxgenjs"],
    [fenced("java", "import redis.clients.Jedis;"), ""],
    [fenced("bash", `$ pip install -U one-pkg "two[x]>=1,<2" \\\n  three # four\nuv add five && npm install -g @a/six seven@2`), "five npm:@a/six npm:seven@2 one-pkg three two[x]>=1,<2"],
    [fenced("", "python3 -m pip install -r requirements.txt\nuv pip install eight\nuv run --with nine,ten x.py"), "eight nine ten"],
    ["Needs `pip install \"markitdown[pptx]\"` or `npm i sharp`. Run `python -m pytest`, `python -m made_up`.", "markitdown[pptx] npm:sharp pytest"],
    ["npm install creates a folder. If pip install fails, pip install pandas again.", "pandas"],
    [fenced("sh", "pip install <package> package-name your-lib .\npip install -e . -i https://x.example private\nnpm install\npip install git+https://x.example/y"), ""],
  ];
  const actual = [];
  for (const [body] of rows) actual.push([body, await proposed(body)]);
  assert.deepEqual(actual, rows);
});

Deno.test("a skill's own module, and what its lists declare, are not proposed", async () => {
  assert.equal(
    await proposed(fenced("python", "import chess, pandas, requests, numpy"), {
      "scripts/chess.py": "",
      "requirements.txt": "pandas==2.0\nrequests @ file:///fork",
    }),
    "numpy",
  );
});

Deno.test("a script names a package in the message for a failed import", async () => {
  assert.equal(
    await proposed("", {
      "a.py": `try:
    import odd_one, openpyxl
except ImportError:
    print("Install it with: pip install other-name to go on")
    print("pip install finished")
    run([sys.executable, "-m", "pip", "install", "odd-one"])`,
    }),
    "odd-one openpyxl other-name",
  );
});

Deno.test("a list that is too long is refused whole", () => {
  assert.deepEqual(read({ "requirements.txt": "six\n".repeat(1001) }), [
    "requirements.txt:1 problem it passes the limit of 1,000 packages",
  ]);
});
