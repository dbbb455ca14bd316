import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const EXAMPLES = join(ROOT, "skills");

export type Files = Record<string, string | Uint8Array | { link: string }>;

/** A temporary folder with these files. Declare it with `using`. */
export function folder(...groups: Files[]) {
  const path = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "skills-" }));
  const at = (...names: string[]) => join(path, ...names);
  const write = (files: Files) => {
    for (const [name, content] of Object.entries(files)) {
      Deno.mkdirSync(dirname(at(name)), { recursive: true });
      if (typeof content === "string") {
        Deno.writeTextFileSync(at(name), content);
      } else if ("link" in content) Deno.symlinkSync(content.link, at(name));
      else Deno.writeFileSync(at(name), content);
    }
  };
  groups.forEach(write);
  return {
    path,
    at,
    write,
    [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }),
  };
}

export interface SkillParts {
  description?: string;
  /** More lines of front matter. */
  front?: string;
  body?: string;
  input?: string;
  output?: string;
  /** The lines under [effector.permissions]. */
  permissions?: string;
  /** More of the manifest. */
  toml?: string;
  /** The source of main.ts. */
  code?: string;
}

/** The files of a skill in the folder `path`, named after its last part. */
export function skill(path: string, parts: SkillParts = {}): Files {
  const name = path.split("/").at(-1);
  const {
    description = `About ${name}`,
    front,
    body = `Body of ${name}`,
    input,
    output,
    permissions,
    toml,
    code,
  } = parts;
  const manifest = [
    (input || output) && "[effector.interface]",
    input && `input = ${JSON.stringify(input)}`,
    output && `output = ${JSON.stringify(output)}`,
    toml,
    permissions !== undefined && `[effector.permissions]\n${permissions}`,
    code && `[runtime.generic]\nentry = "main.ts"`,
  ].filter(Boolean);
  return {
    [`${path}/SKILL.md`]: `---\nname: ${name}\ndescription: ${description}\n${
      front ? `${front}\n` : ""
    }---\n\n${body}\n`,
    ...manifest.length > 0 &&
      {
        [`${path}/effector.toml`]: [
          "[effector]",
          `name = "${name}"`,
          ...manifest,
          "",
        ].join("\n"),
      },
    ...code && { [`${path}/main.ts`]: code },
  };
}

/** The same files, inside a folder. */
export function under(prefix: string, files: Files): Files {
  return Object.fromEntries(
    Object.entries(files).map((
      [path, content],
    ) => [`${prefix}/${path}`, content]),
  );
}
