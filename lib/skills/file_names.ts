/** The names that mean something in a skill folder. */

import { bareWord, editDistance } from "../util/spelling.ts";

export const isDocumentName = (name: string): boolean =>
  /^skill\.md$/i.test(name);
export const isManifestName = (name: string): boolean =>
  /^effector\.toml$/i.test(name);
/** Whether a file of this name makes its folder a skill. */
export const isMainName = (name: string): boolean =>
  isDocumentName(name) || isManifestName(name);
export const isPythonName = (name: string): boolean => /\.py$/i.test(name);
/** The folders in which a package manager installs what a skill depends on. */
export const isPackagesName = (name: string): boolean =>
  /^(\.?venv|node_modules|site-packages)$/i.test(name);
export const isSkipped = (name: string): boolean =>
  name === ".git" || name === "node_modules";
/** Tools leave these behind, so they differ between two copies of one skill. */
export const isLitter = (name: string): boolean =>
  name === ".git" || name === "__pycache__" || name === ".DS_Store";
/** A skill's tests hold sample skills, some of them bad on purpose. */
export const isTestFolder = (name: string): boolean =>
  /^[._]*(tests?|(test[-_]?)?fixtures?|test[-_]?(data|cases))_*$/i.test(name);

/** Whether a file was meant as the manifest: `effector.yaml`, `efector.toml`. */
export function looksLikeManifest(fileName: string): boolean {
  const [, stem] =
    /^\.?([^.]{7,10})\.(?:toml(?:\.txt|\.toml)?|tml|tmol|ya?ml|json)\s*$/i.exec(
      fileName,
    ) ?? [];
  return stem !== undefined &&
    editDistance(bareWord(stem), "effector", 1) < Infinity;
}
