import type { Site } from "./program.ts";
import type { ShellUse, VariableRead } from "./read_shell.ts";

/** The shell sets these itself. */
const SHELL_OWN =
  /^(BASH\w*|ZSH_\w+|COMP_\w+|COMPREPLY|EPOCH\w+|E?UID|PPID|GROUPS|FUNCNAME|HOSTNAME|HOSTTYPE|MACHTYPE|OSTYPE|IFS|LINENO|LINES|COLUMNS|MAPFILE|OLDPWD|PWD|OPTARG|OPTIND|OPTERR|PIPESTATUS|PS\d|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL)$/;

/** Where a variable may be the script's own or stand for an argument, these names tell a setting. */
const SETTING =
  /(^|_)(API_?KEY|TOKEN|SECRET|PASSWORD)$|_(KEY|PAT|PASS|CREDENTIALS|SID|DSN)$/;

/** The variables that shell scripts take from their environment. */
export function shellVariables(
  uses: readonly ShellUse[],
): (Site & { name: string })[] {
  const sourced = new Set(uses.flatMap((use) => use.sourced));
  const isSourced = ({ source }: ShellUse): boolean =>
    sourced.has(source.start.file.split("/").at(-1) ?? "");
  const byLibraries = assignedBy(uses.filter(isSourced));
  const byCallers = assignedBy(
    uses.filter((use) => !use.source.isExample && use.sourced.length > 0),
  );
  // `export API_KEY=...` in an example tells the user to set it, so it still counts.
  const byExamples = new Set(
    uses.filter((use) => use.source.isExample).flatMap(({ assigned }) =>
      [...assigned.keys()].filter((name) => !assigned.get(name)?.isExported)
    ),
  );

  const isFromOutside = (use: ShellUse, read: VariableRead): boolean => {
    const { name, offset, isTested, inFunction } = read;
    if (!/^[A-Z][A-Z\d_]+$/.test(name) || SHELL_OWN.test(name)) return false;
    if (use.source.isExample) {
      return SETTING.test(name) && !byExamples.has(name);
    }
    const first = use.assigned.get(name);
    if (first) {
      // A function may well be called after an assignment further down.
      return offset < first.end
        ? isTested || !inFunction
        : isTested && first.isConditional &&
          (SETTING.test(name) || /_(URL|HOST|USER|USERNAME|EMAIL)$/.test(name));
    }
    return isTested || !(use.sourced.length > 0 && byLibraries.has(name) ||
      isSourced(use) && byCallers.has(name));
  };
  return uses.flatMap((use) =>
    use.reads.filter((read) => isFromOutside(use, read))
      .map(({ name, offset }) => ({ name, offset, source: use.source }))
  );
}

export function assignedBy(uses: readonly ShellUse[]): Set<string> {
  return new Set(uses.flatMap(({ assigned }) => [...assigned.keys()]));
}
