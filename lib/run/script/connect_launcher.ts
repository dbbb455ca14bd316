import { RunError } from "../run_error.ts";
import type { Places, Setup } from "./messages.ts";
import { type Launcher, startLauncher } from "./start_launcher.ts";

/** The server's one launcher. */
export interface LauncherLink {
  /** Starts another if the last has died, with the same workspace and `/tmp`. */
  get(): Promise<Launcher & Places>;
  close(): Promise<void>;
}

/** `get` rejects with a `RunError` where no sandbox can start. */
export function connectLauncher(deno: string, setup: Setup): LauncherLink {
  let current: Promise<Launcher & Places> | undefined;
  let before: Places | undefined;
  let isClosed = false;

  async function open(): Promise<Launcher & Places> {
    const launcher = await startLauncher(deno);
    try {
      before = await launcher.ask("open", { ...setup, before });
      return { ...launcher, ...before };
    } catch (error) {
      await launcher.close();
      throw error;
    }
  }

  async function get(): Promise<Launcher & Places> {
    if (isClosed) throw new RunError("the server is shutting down");
    const asked = current ??= open();
    let launcher: (Launcher & Places) | undefined;
    try {
      launcher = await asked;
    } finally {
      if (current === asked && !launcher?.isAlive()) current = undefined;
    }
    return launcher.isAlive() ? launcher : await get();
  }

  return {
    get,
    async close() {
      isClosed = true;
      await current?.then((launcher) => launcher.close(), () => {});
    },
  };
}
