import { Buffer } from "node:buffer";
import { infoOf } from "../../util/paths.ts";
import { messageOf, quote } from "../../util/text.ts";
import { RunError } from "../runner.ts";
import type { Confinement } from "./confinement.ts";
import type { PipedProcess } from "./piped_process.ts";

/**
 * Starts a `deno` that needs no sandbox.
 *
 * @param sweeps How many more may be started to clear up after this one.
 * @throws {RunError} if it cannot be started.
 */
export function spawnDeno(
  deno: string,
  confinement: Confinement,
  sweeps = 2,
): PipedProcess {
  const { setup, ...options } = confinement;
  const process = spawn(deno, options);
  const stdin = process.stdin.getWriter();
  const send: PipedProcess["send"] = (text) =>
    void (text ? stdin.write(Buffer.from(text)) : stdin.close()).catch(
      () => {},
    );

  /** A child that is killed leaves its cache. One that gets no call only removes that. */
  async function sweep(): Promise<void> {
    if (sweeps === 0 || !infoOf(setup.cache!)) return;
    const sweeper = spawnDeno(deno, confinement, sweeps - 1);
    sweeper.send(`${JSON.stringify(setup)}\n`);
    sweeper.send();
    await sweeper.ended;
    await Promise.all([sweeper.stdout.cancel(), sweeper.stderr.cancel()]);
  }

  return {
    stdout: process.stdout,
    stderr: process.stderr,
    ended: process.status.then(async ({ code, signal }) => {
      send();
      await sweep();
      return signal ?? `exit code ${code}`;
    }),
    send,
    kill() {
      try {
        process.kill("SIGKILL");
      } catch { /* It has ended already. */ }
    },
    hold: (isHeld) => isHeld ? process.ref() : process.unref(),
    notes: () => Promise.resolve([]),
  };
}

function spawn(deno: string, options: Deno.CommandOptions): Deno.ChildProcess {
  try {
    return new Deno.Command(deno, {
      ...options,
      clearEnv: true,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  } catch (error) {
    throw new RunError(
      error instanceof Deno.errors.NotFound
        ? `code skills need Deno, and ${
          quote(deno)
        } was not found. Put deno on PATH, or pass --deno=PATH`
        : `${quote(deno)} cannot be started: ${messageOf(error)}`,
    );
  }
}
