import { findChains } from "../../search/find_chains.ts";
import type { SkillDirectory, SkillSummary } from "../../skills/skill.ts";
import { typeHint } from "../../types/assignability.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { count, quote } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { openCore } from "../open_core.ts";
import { buildDiagram, pictureOf } from "../output/diagram.ts";
import { type Picture, toMermaid } from "../output/picture.ts";
import { diagnosticLines } from "../output/summary.ts";
import { print, printJson } from "../output/terminal.ts";
import { workflowPicture } from "../output/workflow_picture.ts";

/** More than this cannot be read. The busiest edges are kept. */
const MAX_EDGES = 40;

export async function run(args: Arguments): Promise<number> {
  const [format = "mermaid", from, to, workflow] = [
    "format",
    "from",
    "to",
    "workflow",
  ].map(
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
  if (workflow !== undefined && from) {
    throw new UsageError("--workflow does not go with --from and --to.");
  }
  const access = (await openCore(args)).accessFor();
  const { library, isAllowed } = access;
  diagnosticLines(library.diagnostics).forEach(log);

  async function draw(picture: Picture, json: object): Promise<void> {
    if (args.has("json")) printJson(json);
    else if (format === "mermaid") print(toMermaid(picture));
    else print(await (await import("../output/svg.ts")).toSvg(picture));
  }

  if (workflow !== undefined) {
    const picture = workflowPicture(access, workflow);
    await draw(picture, picture);
    return 0;
  }

  const diagram = buildDiagram(library, {
    chain: from && to ? bestChain(library, from, to) : [],
    maxEdges: args.has("json") ? Infinity : MAX_EDGES,
    isAllowed,
  });
  await draw(pictureOf(diagram), diagram);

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
