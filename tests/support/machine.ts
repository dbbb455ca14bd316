import { existsSync } from "node:fs";
import { shellWord } from "../../lib/util/text.ts";
import { folder } from "./folders.ts";
import { installed, type Launch, run, spawn, withEnv } from "./processes.ts";

/**
 * A user's machine with nothing on it. Unless `isBare`, its operator's file is
 * there already, so that `add` does not turn on the common set and download it.
 */
export function machine({ isBare = false, settings = "" } = {}) {
  const dir = folder(
    { "project/.keep": "", gitconfig: "" },
    isBare
      ? {}
      : { "config/effector-serve/config.toml": `# Mine.\n${settings}` },
  );
  const launch = (...args: string[]): Launch => ({
    ...withEnv(installed(...args), {
      XDG_CONFIG_HOME: dir.at("config"),
      XDG_DATA_HOME: dir.at("data"),
      XDG_STATE_HOME: dir.at("state"),
      GIT_CONFIG_GLOBAL: dir.at("gitconfig"),
      GIT_CONFIG_NOSYSTEM: "1",
      no_proxy: "127.0.0.1",
    }),
    cwd: dir.at("project"),
  });
  const [config, lock] = ["config.toml", "effector.lock"].map((name) =>
    dir.at("config/effector-serve", name)
  );
  const read = (file: string) =>
    existsSync(file) ? Deno.readTextFileSync(file) : undefined;

  return {
    ...dir,
    launch,
    config,
    lock,
    /** The texts of the operator's file and the lock. */
    files: () => [read(config), read(lock)] as [string, string],
    run: (...args: string[]) => run(launch(...args)),
    /** Runs a command that must succeed, and gives its output. */
    async ok(...args: string[]) {
      const { code, stdout, stderr } = await run(launch(...args));
      if (code !== 0) throw new Error(`Exit ${code}:\n${stdout}${stderr}`);
      return stdout;
    },
    /** The served skills, by name. */
    async list(...args: string[]) {
      const { skills } = JSON.parse(await this.ok("list", "--json", ...args));
      return Object.fromEntries(
        skills.map((one: { name: string }) => [one.name, one]),
      );
    },
    /** Runs a command in a terminal, and lets `answer` reply to each question. */
    async inTerminal(args: string[], answer: (question: string) => string) {
      const { command, args: all, ...rest } = launch(...args);
      const line = [command, ...all].map(shellWord).join(" ");
      const child = spawn({
        ...rest,
        command: "script",
        args: ["-qec", line, "/dev/null"],
      });
      const stdin = child.stdin.getWriter();
      const questions: string[] = [];
      let output = "";
      for await (
        const text of child.stdout.pipeThrough(new TextDecoderStream())
      ) {
        output += text;
        for (
          const question of output.match(
            /.*( \[y\/N\]|not shown:|your variable:|leave it out:) /g,
          )?.slice(
            questions.length,
          ) ?? []
        ) {
          questions.push(question);
          await stdin.write(new TextEncoder().encode(answer(question)));
        }
      }
      await Promise.all([stdin.close(), child.stderr.cancel()]);
      return { code: (await child.status).code, output, questions };
    },
  };
}
