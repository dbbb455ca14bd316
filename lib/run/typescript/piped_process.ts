import type { RefusedHost } from "../../sandbox/open_sandboxes.ts";
import type { Launcher } from "../launcher/connection.ts";

/** What a code skill's runner needs of a process, in the sandbox or not. */
export interface PipedProcess {
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  /** Resolves with how it ended, to complete "its process ended with". */
  readonly ended: Promise<string>;
  /** Without text, this closes its stdin. A failed write is not reported. */
  send(text?: string): void;
  kill(): void;
  /** Whether it keeps the server from exiting. */
  hold(isHeld: boolean): void;
  /** What its sandbox has had to say since the last time. */
  notes(): Promise<string[]>;
}

/** Stands for a run of the launcher's, from before it has started. */
export function pipedProcess(
  starting: Promise<{ launcher: Launcher; id: number }>,
  explain: (refused: RefusedHost) => string,
): PipedProcess {
  let held: Disposable | undefined;
  /** A run that has not started, or has lost its launcher, says so through `ended`. */
  const withRun = <T>(work: (launcher: Launcher, run: number) => T) =>
    starting.then(({ launcher, id }) => work(launcher, id))
      .catch(() => undefined);

  const [stdout, stderr] = (["stdout", "stderr"] as const).map((stream) => {
    const { promise: drained, resolve } = Promise.withResolvers<void>();
    const bytes = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const { chunk } = await withRun((launcher, run) =>
          launcher.ask("receive", { run, stream })
        ) ?? {};
        if (chunk?.length) {
          return controller.enqueue(chunk);
        }
        controller.close();
        resolve();
      },
    });
    return { bytes, drained };
  });

  return {
    stdout: stdout.bytes,
    stderr: stderr.bytes,
    ended: Promise.all([starting, stdout.drained, stderr.drained])
      .then(([{ launcher, id }]) => launcher.ask("finish", id))
      .then(({ exitCode, notes }) =>
        [`exit code ${exitCode}`, ...notes].join(". ")
      ),
    send: (text) =>
      void withRun((launcher, run) => launcher.ask("send", { run, text })),
    kill: () => void withRun((launcher, run) => launcher.ask("stop", { run })),
    hold: (isHeld) =>
      void withRun((launcher) => {
        held?.[Symbol.dispose]();
        held = isHeld ? launcher.hold() : undefined;
      }),
    async notes() {
      const { notes = [], refusedHosts = [] } =
        await withRun((launcher, run) => launcher.ask("look", run)) ?? {};
      return [
        ...notes,
        ...refusedHosts.map(explain),
      ];
    },
  };
}
