import { join } from "node:path";
import { type Launch, WINDOWS } from "../support/processes.ts";
import { succeed } from "./commands.ts";

/** Runs the `deno install -g` of docs/getting-started.md into `root`, and gives the command's path. */
export async function installGlobally(
  deno: Launch,
  root: string,
  ...source: string[]
): Promise<string> {
  await succeed({
    ...deno,
    args: [
      "install",
      "-g",
      "-A",
      `--root=${root}`,
      "--name=effector-serve",
      ...source,
      "--",
      "--deny-by-default",
    ],
  });
  return join(root, "bin", WINDOWS ? "effector-serve.cmd" : "effector-serve");
}
