/** What scripts expect of a desktop, and a bare system lacks. */

import fs from "node:fs";
import { dirname, join } from "node:path";
import { UV_SHIM } from "../../install/packages/shims.ts";
import type { System } from "../../sandbox/find_system.ts";
import { infoOf } from "../../util/paths.ts";
import { NODE_PRELOAD, SITE_CUSTOMIZE } from "./failed_imports.ts";

/** There is no screen, so a plot that is shown, and was not saved, becomes a file in `/tmp`. */
const PLOTS = `import tempfile
from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backend_bases import FigureManagerBase

class FigureManager(FigureManagerBase):
    def show(self):
        if not getattr(self.canvas, "was_saved", False):
            with tempfile.NamedTemporaryFile(prefix="plot-", suffix=".png", delete=False) as file:
                self.canvas.print_figure(file, format="png")

class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager

    def print_figure(self, *args, **options):
        self.was_saved = True
        return super().print_figure(*args, **options)

def show(*args, **options):
    for manager in Gcf.get_all_fig_managers():
        FigureManager.show(manager)
    Gcf.destroy_all()
`;

/** Where Playwright looks for the browser that it would download, in a revision's folder. */
const BROWSER_PATHS = ["linux", "linux64", "linux-arm64"].flatMap((system) => [
  `chrome-${system}/chrome`,
  `chrome-${system}/headless_shell`,
  `chrome-headless-shell-${system}/chrome-headless-shell`,
]);
/** Each Playwright wants its own revision. These reach from 1.30 to well past 1.64. */
const REVISIONS = Array.from({ length: 400 }, (_, index) => 1040 + index);

export interface Helpers {
  readonly folder: string;
  /** Goes on `PATH` before the system's programs. */
  readonly shims: string;
  /** Goes last on `PATH`, and on Python's. */
  readonly programs: string;
  readonly modules: string;
  readonly env: Readonly<Record<string, string>>;
}

/** Makes them in `scratch`, unless they are there. */
export function helpersIn(scratch: string, { gitIgnore }: System): Helpers {
  const folder = join(scratch, "helpers");
  const [shims, programs, modules, browsers] = [
    "shims",
    "bin",
    "python",
    "browsers",
  ]
    .map((name) => join(folder, name));
  const preload = join(folder, "preload.cjs");
  const gitConfig = join(folder, "gitconfig");
  function write(path: string, text: string): void {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, text, { mode: 0o755 });
  }
  const alias = (program: string): string =>
    `#!/bin/sh\nexec ${program} "$@"\n`;
  if (!infoOf(join(modules, "effector_plots.py"))) {
    fs.rmSync(folder, { recursive: true, force: true });
    write(join(programs, "python"), alias("python3"));
    for (const name of ["uv", "uvx"]) write(join(shims, name), UV_SHIM);
    for (const path of BROWSER_PATHS) {
      write(join(browsers, "any", path), alias("chromium"));
    }
    for (const name of ["chromium", "chromium_headless_shell"]) {
      for (const revision of REVISIONS) {
        Deno.symlinkSync("any", join(browsers, `${name}-${revision}`));
      }
    }
    write(join(folder, "gitignore"), gitIgnore);
    // A project may belong to another user than the one that a run is.
    write(
      gitConfig,
      `[core]\nexcludesFile = "${folder}/gitignore"\n[safe]\ndirectory = *\n`,
    );
    write(preload, NODE_PRELOAD);
    write(join(modules, "sitecustomize.py"), SITE_CUSTOMIZE);
    write(join(modules, "effector_plots.py"), PLOTS);
  }
  return {
    folder,
    shims,
    programs,
    modules,
    env: {
      GIT_CONFIG_SYSTEM: gitConfig,
      MPLBACKEND: "module://effector_plots",
      NODE_OPTIONS: `--require=${JSON.stringify(preload)}`,
      // pip would ask its index, and the reply would name a refused host.
      PIP_DISABLE_PIP_VERSION_CHECK: "1",
      PLAYWRIGHT_BROWSERS_PATH: browsers,
      PUPPETEER_EXECUTABLE_PATH: join(browsers, "any", BROWSER_PATHS[0]),
    },
  };
}
