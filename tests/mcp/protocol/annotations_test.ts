import assert from "node:assert/strict";
import { connect, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { installed } from "../../support/processes.ts";
import { sandboxTest } from "../../support/scripts.ts";

const code = "export const execute = () => ({});";
const paths = (access: string) =>
  `filesystem = ["${access}"]\nfilesystem-paths = ["/srv/none"]`;
const workflow = (name: string, step: string) => ({
  ...skill(name),
  [`${name}/pipeline.yml`]: `steps:\n  - ${step}\n`,
  [`${name}/effector.toml`]:
    `[effector]\nname = "${name}"\ntype = "workflow"\n[runtime.generic]\nentry = "pipeline.yml"\n`,
});
const HARMLESS = {
  ...skill("text", { permissions: "network = true" }),
  ...skill("pure", { code }),
  ...skill("reads", { code, permissions: paths("read") }),
  ...workflow("of-pure", "skill: pure"),
};
const OTHERS = {
  ...skill("writes", { code, permissions: paths("write") }),
  ...skill("fetches", { code, permissions: "network = true" }),
  ...skill("spawns", { code, permissions: "subprocess = true" }),
  ...workflow("of-fetches", "skill: fetches"),
};

/** The names of the tools, by what their annotations say that they do. */
async function hints(files: Wire, ...flags: string[]) {
  using dir = folder(files);
  await using s = await connect(installed(dir.path, ...flags));
  const groups: Record<string, string[]> = {};
  for (const { name, annotations } of (await s.client.listTools()).tools) {
    const { readOnlyHint, openWorldHint } = annotations;
    (groups[`readOnly ${readOnlyHint}, open ${openWorldHint}`] ??= []).push(
      name,
    );
  }
  return groups;
}

Deno.test("annotations say what a tool can really do", async () => {
  const { "readOnly true, open false": _, ...rest } = await hints(
    { ...HARMLESS, ...OTHERS },
    "--allow-run=deno",
  );
  assert.deepEqual(rest, {
    "readOnly false, open true": [
      "effector_run",
      "fetches",
      "of-fetches",
      "spawns",
    ],
    "readOnly false, open false": ["writes"],
  });
});

Deno.test("where nothing that runs can change anything, every tool is read-only", async () => {
  for (
    const groups of [
      await hints(HARMLESS, "--allow-run=deno"),
      await hints({ ...HARMLESS, ...OTHERS }),
    ]
  ) assert.deepEqual(Object.keys(groups), ["readOnly true, open false"]);
});

sandboxTest(
  "effector_run can also do what TypeScript can, and effector_script cannot",
  async () => {
    const groups = await hints(
      skill("spawns", { code, permissions: "subprocess = true" }),
      ...["--scripts", "--allow-run=deno"],
    );
    assert.deepEqual(groups["readOnly false, open true"], [
      "effector_run",
      "spawns",
    ]);
  },
);

sandboxTest("whatever runs a script can write", async () => {
  const groups = await hints({
    ...skill("a"),
    "a/x.py": "",
    ...workflow("of-script", "{ skill: a, script: x.py }"),
  }, "--scripts");
  assert.deepEqual(groups["readOnly false, open false"], [
    "effector_run",
    "effector_script",
    "effector_job",
    "of-script",
  ]);
});
