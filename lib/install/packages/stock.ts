/** What is installed, as a server may look it up without its launcher. */

import { join } from "node:path";
import { packageName } from "../../util/requirement.ts";
import { infoOf, mayRead } from "../../util/paths.ts";
import {
  findInstallation,
  type Interpreter,
  packagesFolder,
} from "./install/cache.ts";
import type { Installation, PackageList } from "./package_list.ts";

export interface Stock {
  /** The cache's folder for each ecosystem. */
  readonly python?: string;
  readonly npm: string;
  /** The way from a wheel's folder to its modules. */
  readonly site: string;
  /** The packages that the system's Python has. */
  readonly system: readonly string[];
  /** The entries of a script's PATH. */
  readonly path: readonly string[];
}

/** Needs the launcher's permissions. */
export function takeStock(
  python: Interpreter | undefined,
  path: readonly string[],
): Stock {
  return {
    python: python && packagesFolder(python),
    npm: packagesFolder(),
    site: `lib/python${python?.version}/site-packages`,
    system: (python?.sites ?? []).filter(infoOf)
      .flatMap((site) => [...Deno.readDirSync(site)])
      .flatMap(({ name }) =>
        packageName(/^([^-]+).*\.(dist|egg)-info$/.exec(name)?.[1] ?? "") ?? []
      ),
    path,
  };
}

export function inStock(
  stock: Stock,
  list: PackageList,
): Installation | undefined {
  const folder = stock[list.ecosystem];
  return folder && mayRead(folder) ? findInstallation(folder, list) : undefined;
}

/** Whether a list is installed, and has what an import names: `yaml`, or `npm:docx`. */
export function hasModule(
  stock: Stock,
  list: PackageList,
  module: string,
): boolean {
  const { site } = stock;
  const parts = inStock(stock, list)?.parts ?? [];
  const paths = module.startsWith("npm:")
    ? [join("node_modules", module.slice(4))]
    : [join(site, module), join(site, `${module}.py`)];
  return parts.some((part) => paths.some((path) => infoOf(join(part, path))));
}
