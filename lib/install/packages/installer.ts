/** Resolves and installs one list. It runs in the launcher, which alone may write the cache and start uv and npm. */

import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import {
  findInstallation,
  findPackageLocations,
  type PackageLocations,
  packagesFolder,
  recordInstallation,
} from "./cache.ts";
import {
  installWheel,
  installWheels,
  type WheelRequest,
} from "./install_wheels.ts";
import { installNpm, resolveNpm } from "./npm.ts";
import type {
  Installation,
  PackageList,
  Resolution,
  ResolveRequest,
} from "./package_list.ts";
import { diskUse, type PythonTools, type Tools } from "./programs.ts";
import { choosePython, resolvePython } from "./resolve_python.ts";

/** A method rejects if an index or a program is out of reach. */
export interface Installer {
  locations(): Promise<PackageLocations>;
  find(lists: readonly PackageList[]): Promise<(Installation | null)[]>;
  /** Chooses versions. It downloads only what must be built to learn its dependencies. */
  resolve(request: ResolveRequest): Promise<Resolution>;
  /** Installs one wheel ahead of `finish`, so that progress can be shown. */
  download(request: WheelRequest): Promise<unknown>;
  /** Installs the rest, and records the list, which runs then find. */
  finish(resolution: Resolution): Promise<Installation>;
}

export function createInstaller(tools: Tools): Installer {
  const { system } = tools;

  function withPython(python = system.python): PythonTools {
    if (!python) throw new Error("python3 is not on PATH");
    return { ...tools, python };
  }
  const folderFor = ({ ecosystem }: PackageList): string =>
    packagesFolder(ecosystem === "python" ? withPython().python : undefined);

  function find(list: PackageList): Installation | null {
    if (list.ecosystem === "python" && !system.python) return null;
    const found = findInstallation(folderFor(list), list);
    return found?.parts.every((part) => existsSync(part)) ? found : null;
  }

  async function resolve(request: ResolveRequest): Promise<Resolution> {
    const { list } = request;
    if (list.requestedWith) await checkCacheSize();
    if (list.ecosystem === "npm") return await resolveNpm(request, tools);

    const { python, failures } = await choosePython(list, withPython());
    const resolution = await resolvePython(request, withPython(python));
    return {
      ...resolution,
      python,
      failures: [...failures, ...resolution.failures],
    };
  }

  async function finish(resolution: Resolution): Promise<Installation> {
    const { list, python, failures, notes } = resolution;
    const done = list.ecosystem === "npm"
      ? await installNpm(resolution, tools)
      : await installWheels(resolution, withPython(python));
    const earlier = list.onDemandKey ? find(list) : null;
    return recordInstallation(folderFor(list), list, {
      python,
      versions: [...new Set([...done.versions, ...earlier?.versions ?? []])],
      parts: [...new Set([...done.parts, ...earlier?.parts ?? []])],
      failures: [...failures, ...done.failures],
      notes,
    });
  }

  return {
    locations: () => Promise.resolve(findPackageLocations(system)),
    find: (lists) => Promise.resolve(lists.map(find)),
    resolve,
    download: async (request) =>
      await installWheel(request, withPython(request.python)),
    finish,
  };
}

/** Bounds what calls install, which no person has to agree to. */
async function checkCacheSize(): Promise<void> {
  if (await diskUse(dirname(packagesFolder())) > LIMITS.cacheBytes) {
    throw new Error(
      `the cache of packages has passed the limit of ${
        formatBytes(LIMITS.cacheBytes)
      }. To free it, run: effector-serve clean`,
    );
  }
}
