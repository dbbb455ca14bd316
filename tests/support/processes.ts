import { shellWord } from "../../lib/util/text.ts";
import { delimiter, dirname, join } from "node:path";
import { readLines } from "../../lib/util/lines.ts";
import { ROOT } from "./folders.ts";

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd?: string;
}

export const WINDOWS = Deno.build.os === "windows";

/** Keeps the servers' homes, workspaces and settings out of the user's own. */
const XDG = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "xdg-" }));
addEventListener("unload", () => Deno.removeSync(XDG, { recursive: true }));
export const OWN_FOLDERS = {
  XDG_CONFIG_HOME: join(XDG, "config"),
  XDG_DATA_HOME: join(XDG, "data"),
  XDG_STATE_HOME: join(XDG, "state"),
};

/** The `deno` that runs the tests is also the one that runs code skills. */
const ENV = {
  ...Deno.env.toObject(),
  ...OWN_FOLDERS,
  NO_COLOR: "1",
  PATH: dirname(Deno.execPath()) + delimiter + Deno.env.get("PATH"),
};

/** The server from source, under these Deno flags. */
export function underDeno(denoFlags: string[], ...args: string[]): Launch {
  return {
    command: Deno.execPath(),
    args: ["run", "-q", ...denoFlags, join(ROOT, "main.ts"), ...args],
    env: ENV,
  };
}

/**
 * The server as installed: denying by default. EFFECTOR_SERVE_COMMAND, a path
 * or a JSON array, puts a binary in its place.
 */
export function installed(...args: string[]): Launch {
  const given = Deno.env.get("EFFECTOR_SERVE_COMMAND");
  if (!given) return underDeno(["-A"], "--deny-by-default", ...args);
  const [command, ...fixed] = given.startsWith("[")
    ? JSON.parse(given)
    : [given];
  return { command, args: [...fixed, ...args], env: ENV };
}

export function withEnv(launch: Launch, env: Record<string, string>): Launch {
  return { ...launch, env: { ...launch.env, ...env } };
}

/** Starts the server where these names, and no others, resolve to 127.0.0.1. No resolver is asked. */
export function withNames(launch: Launch, ...names: string[]): Launch {
  const mounts = Object.entries({
    "hosts": `127.0.0.1 localhost ${names.join(" ")}\n`,
    "nsswitch.conf": "hosts: files\n",
  }).flatMap(([name, text]) => {
    const file = Deno.makeTempFileSync({ dir: XDG });
    Deno.writeTextFileSync(file, text);
    return ["--ro-bind", file, `/etc/${name}`];
  });
  const { command, args } = launch;
  return {
    ...launch,
    command: "bwrap",
    args: [
      "--die-with-parent",
      "--dev-bind",
      "/",
      "/",
      ...mounts,
      command,
      ...args,
    ],
  };
}

export function spawn({ command, ...options }: Launch) {
  return new Deno.Command(command, {
    ...options,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
}

/** Runs to the end, with `input` on stdin. */
export async function run(launch: Launch, input = "") {
  const child = spawn(launch);
  const fed = new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
  const { code, stdout, stderr } = await child.output();
  await fed;
  return {
    code,
    stdout: new TextDecoder().decode(stdout),
    stderr: new TextDecoder().decode(stderr),
  };
}

/** Waits for `probe` to give something truthy. The deadline only guards against a hang. */
export async function until<T>(
  probe: () => T | Promise<T>,
  what = String(probe),
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline;) {
    const value = await probe();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** A running server, spoken to line by line. Declare it with `await using`. */
export function start(launch: Launch) {
  const child = spawn(launch);
  const stdin = child.stdin.getWriter();
  const lines: string[] = [];
  const log: string[] = [];
  const collect = async (
    stream: ReadableStream<Uint8Array>,
    into: string[],
  ) => {
    for await (const line of readLines(stream, Infinity)) {
      into.push(String(line));
    }
  };
  const ended = Promise.all([
    child.status,
    collect(child.stdout, lines),
    collect(child.stderr, log),
  ]).then(([status]) => status);
  const write = (text: string) => stdin.write(new TextEncoder().encode(text));
  const messages = () => lines.map((line) => JSON.parse(line));
  let nextId = 1000;
  return {
    child,
    ended,
    log,
    write,
    messages,
    endInput: () => stdin.close(),
    async request(method: string, params?: unknown) {
      const id = nextId++;
      await write(
        `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`,
      );
      return await until(() => messages().find((message) => message.id === id));
    },
    url: () =>
      until(
        () => /http:\S+\/mcp/.exec(log.join("\n"))?.[0],
        "the server to listen",
      ),
    async [Symbol.asyncDispose]() {
      await stdin.close().catch(() => {});
      try {
        child.kill("SIGKILL");
      } catch { /* It has ended. */ }
      await ended;
    },
  };
}

/** Whether a process is running. One that has ended but is not yet reaped is not. */
export function isRunning(pid: number): boolean {
  try {
    if (Deno.build.os === "linux") {
      return !/\) [ZX] /.test(Deno.readTextFileSync(`/proc/${pid}/stat`));
    }
    Deno.kill(pid, 0);
    return true;
  } catch {
    return false;
  }
}

/** For a server whose home or cache folder is moved, but whose packages must stay. */
export async function denoDir(): Promise<string> {
  const info = { command: Deno.execPath(), args: ["info", "--json"], env: {} };
  return JSON.parse((await run(info)).stdout).denoDir;
}

/** Runs the command that a message gives, as a person would who pasted it into a shell. */
export async function paste(
  message: unknown,
  launch = installed(),
  input = "",
) {
  const [, line] =
    /(?:Run|terminal): (effector-serve .*)/.exec([message].flat().join("\n")) ??
      [];
  if (!line) throw new Error(`There is no command in: ${message}`);
  const own = [installed().command, ...installed().args].map(shellWord).join(
    " ",
  );
  const result = await run({
    ...launch,
    command: "sh",
    args: ["-c", line.replaceAll("effector-serve ", `${own} `)],
  }, input);
  if (result.code !== 0) {
    throw new Error(`${line}\n${result.stdout}${result.stderr}`);
  }
  return result;
}
