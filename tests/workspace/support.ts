import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  type Files,
  folder,
  skill,
  type SkillParts,
} from "../support/folders.ts";
import { installed, run, withEnv } from "../support/processes.ts";
import { scriptClient, withScripts } from "../support/scripts.ts";

/** A skill whose `sh.sh` runs its first argument. The others are `$2` and so on. */
export const shell = (name: string, parts?: SkillParts, under = "skills") => ({
  ...skill(`${under}/${name}`, parts),
  [`${under}/${name}/sh.sh`]: `eval "$1"`,
});

/** A table with a host that no test connects to. */
export const online = (name: string, more = "") =>
  `[skills.${name}]\n${more}\npermissions = { network-hosts = ["127.0.0.1:9"] }\n`;

/** A folder with `skills`, a repository `repo` and a workspace `work`, and the server's own folders. */
export function site(...groups: Files[]) {
  const dir = folder(
    { "serve.toml": "", "repo/README.md": "readme" },
    ...groups,
  );
  const env = {
    XDG_STATE_HOME: dir.at("state"),
    XDG_DATA_HOME: dir.at("data"),
    CLAUDE_PROJECT_DIR: "",
  };
  async function git(...args: string[]) {
    const { code, stdout, stderr } = await run({
      command: "git",
      args: ["-c", "user.name=n", "-c", "user.email=e", ...args],
      env: {},
      cwd: dir.at("repo"),
    });
    assert.equal(code, 0, stderr);
    return stdout;
  }
  const launch = (...flags: string[]) => ({
    ...withEnv(
      withScripts(
        dir.at("skills"),
        `--config=${dir.at("serve.toml")}`,
        ...flags,
      ),
      env,
    ),
    cwd: dir.at("repo"),
  });
  return {
    ...dir,
    git,
    launch,
    async commitAll() {
      await git("init", "-q");
      await git("add", "-A");
      await git("commit", "-qm", "First");
    },
    read: (path: string) =>
      existsSync(dir.at(path))
        ? Deno.readTextFileSync(dir.at(path))
        : undefined,
    cli: (...args: string[]) =>
      run({ ...withEnv(installed(...args), env), cwd: dir.at("repo") }),
    async serve(
      given = launch(
        `--project=${dir.at("repo")}`,
        `--workspace=${dir.at("work")}`,
      ),
    ) {
      const server = await scriptClient(given);
      return {
        ...server,
        sh: (
          name: string,
          line: string,
          { args = [], ...more }: Record<string, unknown> & {
            args?: string[];
          } = {},
        ) => server.script(name, "sh.sh", { args: [line, ...args], ...more }),
        save: (paths: string[], to?: string) =>
          server.json("effector_save", { paths, to }),
      };
    },
  };
}

export const pathsOf = (files: { path: string }[] = []) =>
  files.map(({ path }) => path);
