import type { Wire } from "../support/clients.ts";
import { type Files, skill, type SkillParts } from "../support/folders.ts";

export const TEXT = { input: "String", output: "String" };

/** The files of a workflow. Steps that are not YAML text are written as JSON. */
export function workflow(
  path: string,
  steps: string | unknown[],
  parts: SkillParts = {},
  runtime = "generic",
): Files {
  const files = skill(path, { ...parts, toml: parts.toml ?? "#" });
  const manifest = `${path}/effector.toml`;
  return {
    ...files,
    [manifest]: `${
      String(files[manifest]).replace("\n", '\ntype = "workflow"\n')
    }[runtime.${runtime}]\nentry = "pipeline.yml"\n`,
    [`${path}/pipeline.yml`]: typeof steps === "string"
      ? steps
      : JSON.stringify({ steps }, null, 1),
  };
}

export const code = (name: string, body: string, parts: SkillParts = TEXT) =>
  skill(name, {
    ...parts,
    code: `let calls = 0; export async function execute(input) { ${body} }`,
  });

export const SHOUT = code("shout", "return { text: input.text.toUpperCase() }");
export const ECHO = code("echo", "return input", {});
export const THROWS = code("throws", 'throw new Error("no luck")');

/** The JSON at the end of a reply: a failure, or the hand-over after instructions. */
export const last = ({ content }: Wire): Wire =>
  JSON.parse(content.at(-1).text);
