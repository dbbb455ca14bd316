import * as fc from "fast-check";
import assert from "node:assert/strict";
import { parse } from "smol-toml";
import {
  addToList,
  appendTables,
  removeKey,
  setKey,
  takeFromList,
} from "../../lib/policy/config/edit_file.ts";
import { tomlKey, tomlValue } from "../../lib/policy/config/toml_text.ts";

const HOSTS = ["skills", "a", "permissions", "network-hosts"];

Deno.test("a key or an item is added in the spelling that the file has", () => {
  const cases = [
    ["", `\n[skills.a.permissions]\nnetwork-hosts = ["n"]\n`],
    [
      `[skills.a]\npath = "a" # mine\n# off = 1\n\n[skills.b]\n`,
      `[skills.a]\npath = "a" # mine\n# off = 1\n[skills.a.permissions]\nnetwork-hosts = ["n"]\n\n[skills.b]\n`,
    ],
    [
      `[skills.a]\npermissions.system = true`,
      `[skills.a]\npermissions.system = true\npermissions.network-hosts = ["n"]\n`,
    ],
    [
      `skills.a = { path = "a" } # mine\n`,
      `skills.a = { path = "a", permissions.network-hosts = ["n"] } # mine\n`,
    ],
    [
      `[skills."a".permissions]\r\nnetwork-hosts = [\r\n\t'm' # why\r\n\t# "off",\r\n]\r\n`,
      `[skills."a".permissions]\r\nnetwork-hosts = [\r\n\t'm', # why\r\n\t# "off",\r\n\t"n",\r\n]\r\n`,
    ],
  ];
  for (const [before, after] of cases) {
    assert.equal(addToList(before, HOSTS, "n"), after);
    assert.equal(addToList(after, HOSTS, "n"), after);
  }
  assert.equal(
    setKey("\uFEFF# Mine.\n\n# About a.\n[skills.a]\n", ["strict"], true),
    "\uFEFF# Mine.\nstrict = true\n\n# About a.\n[skills.a]\n",
  );
});

Deno.test("what is removed takes its own comments along, and no others", () => {
  const text = `# Mine.

[[sources]]
url = "a"

# The second.
[[sources]]
skills = [
  "x", # about x
  "y", # about y
]

[skills.x]
[skills.x.permissions]
system = true
# env-read = ["OFF"]

[skills.y]
`;
  const lacking = (part) => text.replace(part, "");
  assert.equal(removeKey(text, ["sources", 0]), lacking(/\n\[\[.*\n.*\n/));
  assert.equal(
    removeKey(text, ["skills", "x"]),
    lacking(/\n\[skills.x\][^]*OFF.*\n/),
  );
  assert.equal(
    takeFromList(text, ["sources", 1, "skills"], "x"),
    lacking(/.*about x\n/),
  );
  assert.equal(takeFromList(`a = ["x", "y", "x"]`, ["a"], "x"), `a = ["y"]`);
});

Deno.test("new tables go into a file whose sources and skills are inline", () => {
  const lines = ["[[sources]]", `url = "b"`, "[skills.b]", `path = "b" # why`];
  assert.equal(
    appendTables(`sources = [{ url = "a" }]\nskills = {}\n`, lines),
    `sources = [{ url = "a" }, { url = "b" }]\nskills = {b = { path = "b" }}\n`,
  );
});

Deno.test("an edit that would change another value is refused", () => {
  assert.throws(() => setKey("a = 1\n", ["a", "b"], 2), /Cannot change a.b/);
  assert.throws(() => addToList("a = 1\n", ["a"], "x"), /Cannot change a /);
});

/** Writes a value in a spelling that `pick` chooses, with a numbered comment wherever one fits. */
function spell(root, pick) {
  let comments = 0;
  const comment = () => pick(2) ? ` # c${comments++} ], "` : "";
  const dotted = (path) => path.map(tomlKey).join(pick(4) ? "." : " . ");
  const isTable = (value) => typeof value === "object" && !Array.isArray(value);
  function inline(value) {
    if (isTable(value)) return `{ ${pairs(value, []).join(", ")} }`;
    if (!Array.isArray(value)) return tomlValue(value);
    const gap = () => pick(2) ? `${comment()}\n  ` : " ";
    const items = value.map((item) =>
      gap() + inline(item) + (pick(8) ? "" : gap())
    );
    return `[${items.join(",")}${items.length && pick(2) ? "," : ""}${gap()}]`;
  }
  const pairs = (table, above) =>
    Object.entries(table).flatMap(([key, value]) =>
      isTable(value) && pick(2)
        ? pairs(value, [...above, key])
        : `${dotted([...above, key])} = ${inline(value)}`
    );
  function section(table, path) {
    const [own, below] = [[], []];
    for (const [key, value] of Object.entries(table)) {
      const at = [...path, key];
      const headed = (header, inner) => [
        ...pick(2) ? [""] : [],
        header + comment(),
        ...section(inner, at),
      ];
      if (isTable(value) && pick(3)) {
        const lines = headed(`[${dotted(at)}]`, value);
        const isImplied = !lines.slice(0, 3).some((line) => line.includes("="));
        below.push(
          ...isImplied && pick(2) ? lines.slice(lines[0] ? 1 : 2) : lines,
        );
      } else if (Array.isArray(value) && isTable(value[0]) && pick(3)) {
        below.push(...value.flatMap((one) => headed(`[[${dotted(at)}]]`, one)));
      } else {own.push(
          ...pairs({ [key]: value }, []).map((line) => line + comment()),
        );}
    }
    return [...own, ...below];
  }
  const text = section(root, []).join("\n") + (pick(2) ? "\n" : "");
  return (pick(3) ? "" : "\uFEFF") +
    (pick(3) ? text : text.replaceAll("\n", "\r\n"));
}

/** A plain copy, without empty tables or lists, which some spellings cannot have. */
function pruned(value) {
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.length ? value.map(pruned) : undefined;
  const entries = Object.entries(value).map(([key, one]) => [key, pruned(one)])
    .filter(([, one]) => one !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

Deno.test("in any spelling, an edit changes its own value and keeps the other lines", () => {
  const word = fc.constantFrom("x", "y", `"], # \n`, "é😀");
  const name = fc.constantFrom("a", "b.c", "d e");
  const list = fc.array(word, { maxLength: 3 });
  const some = (model) => fc.record(model, { requiredKeys: [] });
  const file = some({
    project: list,
    sources: fc.array(some({ url: word, skills: list }), { maxLength: 3 }),
    skills: fc.dictionary(
      name,
      some({ path: word, permissions: some({ hosts: list, system: word }) }),
    ),
    workspace: word,
  });
  const picks = fc.array(fc.nat(23), { minLength: 60, maxLength: 60 });
  fc.assert(
    fc.property(file, picks, name, word, (root, numbers, skill, item) => {
      let turn = 0;
      const pick = (count) => numbers[turn++ % numbers.length] % count;
      const text = spell(root, pick);
      const source = root.sources?.length &&
        ["sources", pick(root.sources.length)];
      const [table, grants] = [["skills", skill], [
        "skills",
        skill,
        "permissions",
      ]];
      const lists = [
        ["project"],
        [...grants, "hosts"],
        source && [...source, "skills"],
      ];
      const keys = [
        ["workspace"],
        [...grants, "system"],
        grants,
        table,
        source,
      ];
      const check = (edit, path, change) => {
        const model = structuredClone(root);
        const parent = path.slice(0, -1).reduce(
          (at, key) => at[key] ??= {},
          model,
        );
        change(parent, path.at(-1));
        const edited = edit(text, path, item);
        assert.deepEqual(pruned(parse(edited)), pruned(model));
        assert.equal(edited[0] === "\uFEFF", text[0] === "\uFEFF");
        if (text.includes("\r")) assert.doesNotMatch(edited, /(?<!\r)\n/);
        return edited;
      };
      const comments = (text) => text.match(/# c\d+/g) ?? [];
      for (const path of lists.filter(Boolean)) {
        const added = check(addToList, path, (parent, key) => {
          if (!(parent[key] ??= []).includes(item)) parent[key].push(item);
        });
        assert.deepEqual(comments(added), comments(text));
        const taken = check(takeFromList, path, (parent, key) => {
          parent[key] = parent[key]?.filter((one) => one !== item);
        });
        assert.ok(comments(taken).length >= comments(text).length - 3);
      }
      for (const path of keys.filter(Boolean)) {
        check(removeKey, path, (parent, key) => {
          if (Array.isArray(parent)) parent.splice(key, 1);
          else delete parent[key];
        });
        if (path === source) continue;
        check(setKey, path, (parent, key) => parent[key] = item);
      }
    }),
    { seed: 28, numRuns: 250 },
  );
});
