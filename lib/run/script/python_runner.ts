import { join } from "node:path";
import { isPythonName } from "../../skills/file_names.ts";
import { nestsDeeperThan, readJson } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { RunError, type Runner } from "../runner.ts";
import type { Scripts } from "./open_scripts.ts";
import { failureOf } from "./result.ts";

/** Reads the input, calls `execute`, and keeps stdout for its result: `print` goes to stderr. */
const SHIM = `import importlib.util, json, os, sys

if __name__ == "__main__":
    result = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    given = json.load(sys.stdin.buffer)
    entry = sys.argv.pop()
    sys.path[0] = os.path.dirname(entry)
    name = os.path.basename(entry)[:-3]
    spec = importlib.util.spec_from_file_location(name, entry)
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    if not callable(getattr(module, "execute", None)):
        sys.exit(name + ".py must define execute(input)")
    output = module.execute(given)
    if hasattr(output, "__await__"):
        import asyncio
        output = asyncio.run(output)
    result.write(json.dumps(output, ensure_ascii=False, allow_nan=False))
    result.close()
`;

const LOGGED_LINES = 100;

/** Runs Python code skills as scripts are run: each call in a new process. */
export function createPythonRunner(scripts: Scripts): Runner {
  return {
    accepts: ({ entry }) => entry !== undefined && isPythonName(entry),
    run: (skill, input, context) => async () => {
      const file = join(skill.location.realFolder, skill.entry!);
      const own = { skills: [skill], isSkillsOwn: true };
      await scripts.installs.before(
        { ...own, program: { file } },
        context.access.caller,
      );
      const result = await scripts.run({
        ...own,
        program: { code: SHIM, language: "python" },
        args: [file],
        stdin: JSON.stringify(input ?? {}),
        files: {},
        whole: true,
      }, context);
      for (const line of result.stderr.split("\n", LOGGED_LINES)) {
        if (line) log(`[${skill.name}] ${line}`);
      }
      if (result.exitCode !== 0) {
        const status = result.refusedHosts.length > 0 ? "denied" : "failed";
        throw new RunError(failureOf(result), status);
      }
      const read = readJson(result.stdout, Infinity);
      if ("problem" in read) {
        throw new RunError(
          read.kind === "syntax"
            ? "it exited before execute returned"
            : `its output ${read.problem}`,
        );
      }
      const output = read.value;
      if (nestsDeeperThan(output, LIMITS.nesting)) {
        throw new RunError(
          `its output passes the limit of ${LIMITS.nesting} levels`,
        );
      }
      const { notes } = result;
      return { status: "ok", output, ...notes.length > 0 && { notes } };
    },
  };
}
