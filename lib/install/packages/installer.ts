/** Resolves and installs one list. It runs in the launcher, which alone may write the cache and start uv and npm. */

import { existsSync } from "node:fs";
import type { Python } from "../../sandbox/find_system.ts";
import {
  findInstallation,
  packagesFolder,
  recordInstallation,
  takeStock,
} from "./cache.ts";
import { installNpm, resolveNpm } from "./npm.ts";
import type {
  Installation,
  PackageList,
  Resolution,
  ResolveRequest,
} from "./package_list.ts";
import {
  installWheel,
  installWheels,
  resolvePython,
  type WheelRequest,
} from "./uv.ts";

/** A method rejects if an index or a program is out of reach. */
export interface Installer {
  find(lists: readonly PackageList[]): Promise<(Installation | null)[]>;
  /** The names of the packages that the system's Python has. */
  systemPackages(): Promise<readonly string[]>;
  /** Chooses versions, and downloads no package. */
  resolve(request: ResolveRequest): Promise<Resolution>;
  /** Installs one wheel ahead of `finish`, so that progress can be shown. */
  download(request: WheelRequest): Promise<unknown>;
  /** Installs the rest, and records the list, which runs then find. */
  finish(resolution: Resolution): Promise<Installation>;
}

/** `signal` ends the programs that it has started. */
export function createInstaller(
  system: Python | undefined,
  signal: AbortSignal,
): Installer {
  function python(): Python {
    if (!system) throw new Error("python3 is not on PATH");
    return system;
  }
  const folderFor = ({ ecosystem }: PackageList): string =>
    packagesFolder(ecosystem === "python" ? python() : undefined);

  function find(list: PackageList): Installation | null {
    if (list.ecosystem === "python" && !system) return null;
    const found = findInstallation(folderFor(list), list);
    return found?.parts.every((part) => existsSync(part)) ? found : null;
  }

  return {
    find: (lists) => Promise.resolve(lists.map(find)),
    systemPackages: () => Promise.resolve(takeStock(system, []).system),
    resolve: async (request) =>
      request.list.ecosystem === "npm"
        ? await resolveNpm(request, signal)
        : await resolvePython(request, python(), signal),
    download: async (request) => await installWheel(request, python(), signal),
    async finish(resolution) {
      const { list, failures, notes } = resolution;
      const done = list.ecosystem === "npm"
        ? await installNpm(resolution, signal)
        : await installWheels(resolution, python(), signal);
      return recordInstallation(folderFor(list), list, {
        ...done,
        failures: [...failures, ...done.failures],
        notes,
      });
    },
  };
}
