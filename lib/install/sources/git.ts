import { addAbortListener } from "node:events";
import { relative } from "node:path";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { readVariable } from "../../util/environment.ts";
import { LIMITS } from "../../util/limits.ts";
import { showProgress } from "../../util/log.ts";
import { UserError } from "../../util/user_error.ts";

/** Git ran and failed. The message is its own. */
export class GitError extends UserError {}

/** These override the user's settings, which are otherwise kept for their credentials and mirrors. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.symlinks=true",
  "fetch.negotiationAlgorithm=noop",
  "protocol.ext.allow=never",
  "submodule.recurse=false",
  "maintenance.auto=false",
];

/** Inside a git hook, these would turn our commands on the user's own repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|SHALLOW_FILE|NAMESPACE|(ALTERNATE_)?OBJECT_DIRECTOR\w+)$/;

export interface GitOptions {
  readonly stdin?: string;
  /** The highest exit code that is no failure. */
  readonly success?: number;
  readonly signal?: AbortSignal;
}

/** Runs git, and gives its output as text. */
export async function git(
  args: readonly string[],
  options?: GitOptions,
): Promise<string> {
  return new TextDecoder().decode(await gitBytes(args, options));
}

/** Git's progress goes to a terminal. One that has been silent for too long is ended. */
export async function gitBytes(
  args: readonly string[],
  { stdin = "", success = 0, signal }: GitOptions = {},
): Promise<Uint8Array> {
  const child = spawnGit(args);
  const seconds = Number(readVariable("GIT_HTTP_LOW_SPEED_TIME")) ||
    LIMITS.gitSilenceSeconds;
  let isSilent = false;
  const end = (): void =>
    Deno.kill(isInGroupOfItsOwn() ? -child.pid : child.pid, "SIGTERM");
  const timer = setTimeout(() => {
    isSilent = true;
    end();
  }, seconds * 1000);
  using _ending = signal && addAbortListener(signal, end);

  async function readErrors(): Promise<string> {
    let said = "";
    for await (
      const text of child.stderr.pipeThrough(new TextDecoderStream())
    ) {
      timer.refresh();
      said = (said + text).slice(-4000);
      const progress = /Receiving objects: [^\r\n]*/.exec(text)?.[0];
      if (progress) showProgress(progress);
    }
    showProgress("");
    return said.replace(/^.*(\r|, done\.|remote: Total .*)\n?/gm, "").trim();
  }

  void new Blob([stdin]).stream().pipeTo(child.stdin).catch(() => {});
  const [output, said, { code }] = await Promise.all([
    child.stdout.bytes(),
    readErrors(),
    child.status,
  ]);
  clearTimeout(timer);
  if (isSilent || said.includes("Operation too slow")) {
    throw new UserError(`the server was silent for ${seconds} s.`);
  }
  if (signal?.aborted) throw new UserError("it was interrupted.");
  if (code <= success) return output;
  throw new GitError(said);
}

/** In a group of its own, git can be ended with its helpers, but cannot ask for a password. */
const isInGroupOfItsOwn = (): boolean =>
  !Deno.stdin.isTerminal() && Deno.build.os !== "windows";

function spawnGit(args: readonly string[]): Deno.ChildProcess {
  if (denoGrant("env", true) !== "granted") {
    throw new UserError("To use git, start Deno with -A.");
  }
  const inherited = Object.entries(Deno.env.toObject()).filter(([name]) =>
    !REPOSITORY_VARIABLE.test(name)
  );
  try {
    return new Deno.Command("git", {
      args: [...SETTINGS.flatMap((setting) => ["-c", setting]), ...args],
      clearEnv: true,
      env: {
        GIT_TERMINAL_PROMPT: Deno.stdin.isTerminal() ? "1" : "0",
        GIT_HTTP_LOW_SPEED_LIMIT: "1",
        GIT_HTTP_LOW_SPEED_TIME: `${LIMITS.gitSilenceSeconds}`,
        ...Object.fromEntries(inherited),
        LC_ALL: "C",
      },
      detached: isInGroupOfItsOwn(),
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  } catch {
    throw new UserError("git cannot be started. Install it, and try again.");
  }
}

export interface ChangedFile {
  readonly change: "added" | "removed" | "changed";
  /** From the top of the repository. */
  readonly path: string;
}

/** The files in which two checkouts differ. */
export async function differingFiles(
  before: string,
  after: string,
): Promise<ChangedFile[]> {
  const flags = ["--no-index", "--no-renames", "--name-status", "-z"];
  const listing = await git(["diff", ...flags, "--", before, after], {
    success: 1,
  });
  return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, file]) => ({
    change: status === "A" ? "added" : status === "D" ? "removed" : "changed",
    path: relative(status === "A" ? after : before, file),
  }));
}

/** A signal first ends git. The command then exits once all that is held has been cleared up. */
export function interruption(held: DisposableStack): AbortSignal {
  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort();
  held.defer(() => void (interrupted.signal.aborted && Deno.exit(130)));
  const signals: Deno.Signal[] = Deno.build.os === "windows"
    ? ["SIGINT", "SIGBREAK"]
    : ["SIGINT", "SIGTERM", "SIGHUP"];
  for (const name of signals) {
    Deno.addSignalListener(name, interrupt);
    held.defer(() => Deno.removeSignalListener(name, interrupt));
  }
  return interrupted.signal;
}
