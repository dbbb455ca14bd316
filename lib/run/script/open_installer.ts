import type { Installer } from "../../install/packages/installer.ts";
import { type Launcher, startLauncher } from "./start_launcher.ts";

/** The installer of a launcher, which alone may write the cache and start uv and npm. */
export function installerIn(
  launcher: () => Promise<Launcher> | Launcher,
): Installer {
  const forward = <K extends keyof Installer>(method: K): Installer[K] =>
    (async (argument: unknown) =>
      await (await launcher()).ask("packages", {
        method,
        argument,
      })) as Installer[K];
  return {
    find: forward("find"),
    systemPackages: forward("systemPackages"),
    resolve: forward("resolve"),
    download: forward("download"),
    finish: forward("finish"),
  };
}

/**
 * An installer for a command, which needs no sandbox. Declare it with `await using`.
 *
 * @throws {RunError} if `deno` cannot be started.
 */
export async function openInstaller(deno: string): Promise<
  Installer & AsyncDisposable & {
    /** Those of some programs that are not on PATH. */
    absent(programs: readonly string[]): Promise<string[]>;
  }
> {
  const launcher = await startLauncher(deno);
  return {
    ...installerIn(() => launcher),
    absent: (programs) => launcher.ask("absent", programs),
    [Symbol.asyncDispose]: launcher.close,
  };
}
