import { LIMITS } from "../util/limits.ts";
import { log } from "../util/log.ts";
import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import { count, quote } from "../util/text.ts";
import { findChains } from "../search/find_chains.ts";
import { typeHint } from "../search/type_hint.ts";
import { UsageError, UserError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";
import { buildDiagram } from "./diagram.ts";
import { toMermaid } from "./mermaid.ts";
import { openCore } from "./open_core.ts";
import { diagnosticLines } from "./summary.ts";
import { print, printJson } from "./terminal.ts";

/** More than this cannot be read. The busiest edges are kept. */
const MAX_EDGES = 40;

export async function run(args: Arguments): Promise<number> {
  const [format = "mermaid", from, to] = ["format", "from", "to"].map(
    args.value,
  );
  if (format !== "mermaid" && format !== "svg") {
    throw new UsageError(
      `--format must be mermaid or svg, not ${quote(format)}.`,
    );
  }
  if (Boolean(from) !== Boolean(to)) {
    throw new UsageError("--from and --to go together.");
  }
  const { library, isAllowed } = (await openCore(args)).accessFor();
  diagnosticLines(library.diagnostics).forEach(log);

  const diagram = buildDiagram(library, {
    chain: from && to ? bestChain(library, from, to) : [],
    maxEdges: args.has("json") ? Infinity : MAX_EDGES,
    isAllowed,
  });
  if (args.has("json")) printJson(diagram);
  else if (format === "mermaid") print(toMermaid(diagram));
  else print(await (await import("./svg.ts")).toSvg(diagram));

  const untyped =
    library.tools.filter(({ input, output }) => !input || !output).length;
  if (untyped > 0) {
    log(
      `Not drawn: ${
        count(untyped, "skill")
      } without both an input and an output type.`,
    );
  }
  if (diagram.omitted > untyped) {
    log(
      `Not drawn: ${
        count(diagram.omitted - untyped, "skill")
      } beyond the ${MAX_EDGES} busiest edges. --json has them all.`,
    );
  }
  return 0;
}

function bestChain(
  library: SkillDirectory,
  from: string,
  to: string,
): readonly SkillSummary[] {
  const { chains: [best] } = findChains(library, {
    from,
    to,
    maxDepth: LIMITS.chainLength,
    limit: 1,
    isUsable: () => true,
  });
  if (best) return best.skills;
  throw new UserError(
    `No chain leads from ${from} to ${to}${
      typeHint(library.catalog, from, to)
    }.`,
  );
}
