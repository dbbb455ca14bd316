import assert from "node:assert/strict";
import { skill } from "../../support/folders.ts";
import { sandboxTest } from "../../support/scripts.ts";
import { library } from "./support.ts";

async function lacksOf(at: Awaited<ReturnType<typeof library>>) {
  const { stdout } = await at.command("doctor", "--json");
  return Object.fromEntries(
    JSON.parse(stdout).skills.map(({ name, missing }) => [
      name,
      missing.map(({ what, fix, isNeeded }) =>
        `${isNeeded ? "needs" : "lacks"}: ${what}. ${fix}`
      ).join("\n"),
    ]),
  );
}

sandboxTest(
  "doctor gives each failure of prepare, with its own fix",
  async () => {
    await using at = await library({
      hashed: {
        "requirements.txt": `second==1.0 --hash=sha256:${"0".repeat(64)}`,
      },
      huge: { "requirements.txt": "huge" },
      local: {
        "pyproject.toml":
          `[project]\ndependencies = ["simpy"]\n[tool.uv.sources]\nsimpy = { path = "x" }`,
        "use.py": "import simpy",
      },
      python: {
        "pyproject.toml":
          `[project]\nrequires-python = ">=3.99"\ndependencies = ["tiny"]`,
      },
      unbuilt: { "requirements.txt": "unbuilt" },
    }, `scripts = true\npackages = ["tiny"]`);
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("second", "1.0");
    await at.index.wheel("huge", "1.0", { size: 2.8e9 });
    await at.index.source("unbuilt", "1.0");
    await at.prepare("local");
    assert.match((await lacksOf(at)).python, /not prepared: tiny\. Run: /);
    await at.prepare();
    const { hashed, huge, local, python, unbuilt } = await lacksOf(at);
    assert.match(hashed, /^needs: .*second==1.0.* hash .*Find out which.*$/);
    assert.match(huge, /^needs: .*500 MB\. Run: effector-serve prepare huge /);
    assert.match(local, /^needs: .*"simpy" comes from a path.*yourself\.$/);
    assert.match(
      python,
      /^needs: .*>=3.99.*python3 is 3.*uv python install.*$/,
    );
    assert.match(
      unbuilt,
      /^needs: .*could not be built: .*build_wheel.*yourself\.$/,
    );
  },
  "uv",
);

sandboxTest(
  "doctor names a package that nobody listed, and nothing that a run is given",
  async () => {
    await using at = await library({
      given: {
        "requirements.txt": "tiny",
        "run.sh": `python "$SKILL_DIR/use.py"; uvx x; tiny-version`,
        "use.py": "import yaml",
      },
      unlisted: { "use.py": "import simpy" },
    }, `scripts = true\npackages = ["pyyaml"]`);
    await at.index.wheel("tiny", "1.0");
    at.dir.write(skill("skills/typed", {
      input: "String",
      output: "String",
      code: `import "npm:lodash";\nexport const execute = (input) => input;`,
    }));
    await at.index.wheel("pyyaml", "1.0");
    await at.prepare();
    const { given, typed, unlisted } = await lacksOf(at);
    assert.equal(
      unlisted,
      `lacks: It uses packages that are not installed: simpy. Run: effector-serve allow unlisted --package=simpy ${at.config}`,
    );
    assert.doesNotMatch(typed, /lodash/);
    assert.doesNotMatch(given, /program|variable|yaml/);
  },
  "uv",
);
