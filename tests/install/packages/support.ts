import { type Files, folder, skill, under } from "../../support/folders.ts";
import { packageIndex } from "../../support/package_index.ts";
import {
  denoDir,
  installed,
  type Launch,
  run,
  underDeno,
  withEnv,
} from "../../support/processes.ts";
import { scriptClient, withScripts } from "../../support/scripts.ts";

/** Skills with these files, an operator's file, an index and an empty cache. */
export async function library(skills: Record<string, Files>, operator = "") {
  const index = packageIndex();
  const dir = folder(
    ...Object.entries(skills).map(([name, files]) => ({
      ...skill(`skills/${name}`),
      ...under(`skills/${name}`, files),
    })),
    { "etc/operator.toml": `folders = ["../skills"]\n${operator}` },
  );
  const config = `--config=${dir.at("etc/operator.toml")}`;
  const env = { DENO_DIR: await denoDir() };
  let cache = "a cache";
  const here = (launch: Launch) =>
    withEnv(launch, { ...env, ...index.env(dir.at(cache)) });
  return {
    index,
    dir,
    config,
    here,
    /** From now on the cache is empty, as on another machine. */
    moveOn: () => void (cache += "2"),
    command: (...args: string[]) => run(here(installed(...args, config))),
    /** It has the least permissions that it can do with. Each skill's report is under its name. */
    async prepare(...args: string[]) {
      const flags = ["--allow-read", "--allow-run=deno"];
      const result = await run(
        here(underDeno(flags, "prepare", config, "--json", ...args)),
      );
      if (!result.stdout) throw new Error(result.stderr);
      const { skills } = JSON.parse(result.stdout);
      return {
        ...result,
        ...Object.fromEntries(skills.map((one) => [one.name, one])),
        statuses: skills.map(({ name, status }) => `${name} ${status}`).join(),
      };
    },
    serve: (...args: string[]) =>
      scriptClient(here(withScripts(config, ...args))),
    async [Symbol.asyncDispose]() {
      await index[Symbol.asyncDispose]();
      dir[Symbol.dispose]();
    },
  };
}

export const versionOf = (...names: string[]) =>
  `import ${names}; print(${names.map((name) => `${name}.version`)})`;

export const pep723 = (dependencies: string[], code: string) =>
  `# /// script\n# dependencies = ${
    JSON.stringify(dependencies)
  }\n# ///\n${code}`;
