/** The one job that every client does, and the skills that it needs. */

import assert from "node:assert/strict";
import { type Files, skill } from "../support/folders.ts";
import type { Script, Seen } from "./scripted_model.ts";

/** Two red pixels by two. */
const PICTURE =
  "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGP4z8AARAwQCgAf7gP9i18U1AAAAABJRU5ErkJggg==";

/** Clients cut by characters, by bytes or by lines, so the body has a stretch for each. */
const linesOf = (target: string) => [
  ...Array.from(
    { length: 900 },
    (_, i) =>
      `Rule ${i}: "stamp" ${target}, and see that nothing else on the page has moved.`,
  ),
  ...Array.from({ length: 400 }, (_, i) => `规则${i}：${"盖章".repeat(25)}。`),
  ...Array.from({ length: 2500 }, (_, i) => `<${i}>`),
];

export const SKILLS: Files = Object.assign(
  skill("stamp", {
    description: "Put a watermark on a picture",
    body: linesOf("$ARGUMENTS").join("\n"),
  }),
  skill("post", { permissions: "network = true" }),
  {
    "stamp/scripts/send.sh": "curl -f http://stamps.test/",
    "stamp/scripts/stamp.py":
      "import shutil, sys\nprint('stamped', shutil.copy(sys.argv[1], 'out.png'))",
  },
  // So many that the plain command finds them by search.
  ...Array.from({ length: 110 }, (_, i) => skill(`other-${i}`)),
);

/**
 * @param isListed Whether the caller has so few skills that each is a tool.
 * @param allows Whether the client answers the server's question with a yes.
 */
export function* job(isListed: boolean, allows: boolean): Script {
  const query = { query: "add a watermark", brief: true };
  assert.match((yield ["effector_discover", query]).text, /"stamp"/);

  const use = (skill: string, args = {}): [string, object] =>
    isListed
      ? [skill, args]
      : ["effector_read", { skill, instructions: true, ...args }];
  let page: Seen = yield use("stamp", { arguments: "in.png" });
  assert.match(page.text, /effector_script/);
  let read = page.text;
  for (let next; (next = /effector_read (\{.*\})/.exec(page.text));) {
    page = yield ["effector_read", JSON.parse(next[1])];
    read += page.text;
  }
  const lost = linesOf("in.png").filter((line) => !read.includes(line));
  assert.equal(lost.length, 0, `Lines were lost, from: ${lost[0]}`);

  assert.match((yield use("post")).text, /--allow-net/);

  const { text, pictures } = yield ["effector_script", {
    skill: "stamp",
    script: "scripts/stamp.py",
    args: ["in.png"],
    files: { "in.png": { base64: PICTURE } },
  }];
  assert.match(text, /stamped out\.png/);
  assert.ok(pictures.includes(PICTURE), "The picture did not arrive.");

  const refused = yield ["effector_script", {
    skill: "stamp",
    script: "scripts/send.sh",
  }];
  assert.match(
    refused.text,
    allows
      ? /The user has allowed stamps.test/
      : /allow .*stamp --host=stamps.test/,
  );
}
