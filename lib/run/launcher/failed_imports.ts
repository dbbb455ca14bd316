/** Learns which imports failed, since a script may catch the error and say nothing. */

import fs from "node:fs/promises";
import { join } from "node:path";

/** Holds the start of the names of the empty folders that a run's Python and Node processes leave in `/tmp`. */
export const MARK_VARIABLE = "EFFECTOR_FAILED_IMPORTS";

/** The last finder hears of each module that no other has. What a library asked for is marked with `=`. */
export const SITE_CUSTOMIZE = `import atexit, os, sys

class Last:
    missed = {}

    @staticmethod
    def find_spec(name, path=None, target=None):
        frame = sys._getframe(1)
        # An import through exec belongs to the code that called exec.
        while frame.f_back and (
            frame.f_code.co_filename == "<string>"
            or frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen"))
        ):
            frame = frame.f_back
        file = frame.f_code.co_filename
        if path is None:
            is_own = "-packages/" not in file and not file.startswith(("<frozen", os.path.dirname(os.__file__)))
            Last.missed[name] = is_own or Last.missed.get(name)

@atexit.register
def leave_marks():
    for name in set(Last.missed).difference(sys.modules, getattr(sys, "stdlib_module_names", ()), ["usercustomize"]):
        try:
            mark = os.environ["${MARK_VARIABLE}"] + ("" if Last.missed[name] else "=") + name
            os.mkdir(os.path.join(os.environ.get("TMPDIR", "/tmp"), mark))
        except (KeyError, OSError, ValueError):
            pass

# The system's Python may have a module of this name too.
own, paths = sys.modules.pop(__name__), sys.path[:]
sys.path[:] = [path for path in paths if path != os.path.dirname(__file__)]
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = own
finally:
    sys.path.insert(paths.index(os.path.dirname(__file__)), os.path.dirname(__file__))
    sys.meta_path.append(Last)
`;

/** The same for Node's `require`. A search that finds nothing throws nothing here, so no stack shows this file. */
export const NODE_PRELOAD = String.raw`const Module = require("module");
const find = Module._findPath, isThere = new Map();
Module._findPath = function (name, paths, ...rest) {
  const found = find.call(this, name, paths, ...rest);
  const isPackage = /^(@[\w.-]+\/)?\w[\w.-]*$/.test(name) && !/\.([cm]?[jt]sx?|json)$/.test(name);
  if (isPackage && paths?.[0] && !paths[0].includes("/node_modules/")) {
    isThere.set(name, found || isThere.get(name));
  }
  return found;
};
const start = (process.env.TMPDIR ?? "/tmp") + "/" + process.env.${MARK_VARIABLE};
if (process.env.${MARK_VARIABLE}) process.on("exit", () => {
  for (const [name, found] of isThere) {
    try {
      if (!found) require("fs").mkdirSync(start + "npm:" + name.replace("/", "+"));
    } catch {}
  }
});
`;

export interface FailedImports {
  /** What the run's own code did not find, even if it went on. */
  readonly own: readonly string[];
  readonly byLibraries: readonly string[];
}

export function newMark(): string {
  return `.import-${crypto.randomUUID().slice(0, 8)}-`;
}

/**
 * Reads and removes the empty folders that a run has left in `tmp`. Each is named
 * by `mark`, `=` if a library asked, and the module, with `+` in place of `/`.
 */
export async function failedImports(
  tmp: string,
  mark: string,
): Promise<FailedImports> {
  const names = (await fs.readdir(tmp).catch(() => [])).filter((name) =>
    name.startsWith(mark)
  );
  await Promise.allSettled(names.map((name) => fs.rmdir(join(tmp, name))));
  const modules = names.map((name) => name.slice(mark.length).replace("+", "/"))
    .sort();
  return {
    own: modules.filter((name) =>
      /^(\w{1,100}|npm:(@[\w.-]{1,100}\/)?\w[\w.-]{0,100})$/.test(name)
    ),
    byLibraries: modules.flatMap((name) =>
      /^=(\w{1,100})$/.exec(name)?.[1] ?? []
    ),
  };
}
