import { existsSync } from "node:fs";
import { ecosystemOf } from "../../../util/requirement.ts";
import {
  bytesOf,
  type Installer,
  type Obstacle,
  type ResolveRequest,
  type Solution,
  tooLarge,
} from "../installer.ts";
import { firstOfEach } from "../displaced.ts";
import type { PackageFailure, PackageList } from "../package_list.ts";
import { takeStock } from "../stock.ts";
import { addWhatFits } from "./add_what_fits.ts";
import { allowsVersion } from "./allows_version.ts";
import {
  findInstallation,
  type Interpreter,
  packagesFolder,
  recordInstallation,
} from "./cache.ts";
import { installNpm, solveNpm } from "./npm.ts";
import { refitBeneath } from "./refit_beneath.ts";
import { runProgram } from "./run_program.ts";
import { olderForTheirWheels, solvePython } from "./solve_python.ts";
import { installedWheel, installWheel } from "./wheels.ts";

const NOTHING: Solution = { versions: [], wheels: [] };

/** Needs all of Deno's permissions. `signal` ends the programs that it has started. */
export function createInstaller(
  interpreter: Interpreter | undefined,
  signal: AbortSignal,
): Installer {
  function python(): Interpreter {
    if (!interpreter) throw new Error("python3 is not on PATH");
    return interpreter;
  }
  const folderOf = ({ ecosystem }: PackageList): string =>
    packagesFolder(ecosystem === "python" ? python() : undefined);

  async function solve(
    { list, beneath, limit, previous }: ResolveRequest,
    requirements: readonly string[],
  ): Promise<Solution | Obstacle> {
    const some = { ...list, requirements };
    if (list.ecosystem === "npm") return await solveNpm(some, signal);
    const preferred = firstOfEach([...previous?.versions ?? [], ...beneath])
      .filter((one) => ecosystemOf(one) === "python");
    const found = await solvePython(some, preferred, python(), signal);
    if ("reason" in found) return found;
    const own = found.wheels.filter((one) =>
      !beneath.includes(one.requirement)
    );
    return limit && bytesOf(own) > limit ? tooLarge(limit) : found;
  }

  async function checkPython(
    { requiresPython }: PackageList,
  ): Promise<PackageFailure[]> {
    if (!requiresPython) return [];
    const version = (await runProgram([python().executable, "-V"]))
      .replace(/[^\d.]*([\d.]+).*/s, "$1");
    return requiresPython.filter((one) => !allowsVersion(one, version)).map((
      specifiers,
    ) => ({
      what: `requires-python ${specifiers}`,
      reason: `python3 is ${version}`,
      fix:
        "Put a Python that fits first on PATH, for prepare and for the server.",
    }));
  }

  /** Much quicker than a search for what fits, so a second `prepare` stays quick. */
  async function failsAsBefore(
    request: ResolveRequest,
    unfit: readonly PackageFailure[],
  ): Promise<boolean> {
    const { list: { requirements }, previous } = request;
    if (!previous) return false;
    const kept = requirements.filter((one) =>
      !previous.failures.some(({ what }) => what === one)
    );
    for (const { what, reason } of previous.failures) {
      const now = requirements.includes(what)
        ? await solve(request, [...kept, what])
        : unfit.find((failure) => failure.what === what);
      if (!now || !("reason" in now) || now.reason !== reason) return false;
    }
    return true;
  }

  async function notesOn(
    { list, beneath, previous }: ResolveRequest,
    { wheels }: Solution,
  ): Promise<string[]> {
    const known = [beneath, list.pins, list.requirements, previous?.versions]
      .flat();
    const fresh = wheels.map(({ requirement }) => requirement)
      .filter((version) => !known.includes(version));
    const notes = fresh.length > 0
      ? await olderForTheirWheels(fresh, list, python(), signal)
      : [];
    return [...previous?.notes ?? [], ...notes];
  }

  return {
    find: (lists) =>
      Promise.resolve(lists.map((list) => {
        if (list.ecosystem === "python" && !interpreter) return null;
        const found = findInstallation(folderOf(list), list);
        return found?.parts.every((part) => existsSync(part)) ? found : null;
      })),

    systemPackages: () => Promise.resolve(takeStock(interpreter, []).system),

    async resolve(request) {
      const unfit = await checkPython(request.list);
      if (await failsAsBefore(request, unfit)) return null;
      const { solution = NOTHING, failures } = await addWhatFits(
        request.list.requirements,
        (requirements) => solve(request, requirements),
      );
      const refit = await refitBeneath(
        solution,
        request.beneath,
        (requirements) => solve(request, requirements),
      );
      const notes = [...await notesOn(request, solution), ...refit.notes];
      return {
        ...request,
        ...refit.solution,
        failures: [...unfit, ...failures],
        notes: [...new Set(notes)],
      };
    },

    download: (request) => installWheel(request, python(), signal),

    async finish(resolution) {
      const { list, wheels, project, notes } = resolution;
      const record = (
        versions: readonly string[],
        parts: readonly string[],
        more: readonly PackageFailure[] = [],
      ) =>
        recordInstallation(folderOf(list), list, {
          versions,
          parts,
          notes,
          failures: [...resolution.failures, ...more],
        });
      if (!project) {
        return record(
          wheels.map(({ requirement }) => requirement),
          wheels.map((wheel) => installedWheel(wheel, python())!),
        );
      }
      const tree = await installNpm(resolution, signal);
      return typeof tree === "string"
        ? record(resolution.versions, [tree])
        : record([], [], list.requirements.map((what) => ({ what, ...tree })));
    },
  };
}
