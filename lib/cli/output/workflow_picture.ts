import type { Access } from "../../run/access/access.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote, truncate } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import {
  faultOf,
  type Step,
  type Template,
  workflowOf,
} from "../../workflows/steps.ts";
import {
  BLOCKED,
  type Picture,
  type PictureEdge,
  type PictureNode,
} from "./picture.ts";
import { asText } from "../../util/json.ts";

/** An arrow that has left a node and has yet to arrive. */
type OpenEdge = Omit<PictureEdge, "to">;

const short = (text: string): string => truncate(text, 32);
const sourceOf = ({ source }: Template): string =>
  short(asText(source).trim().replace(/^\$\{([^]*)\}$/, "$1"));

/** The order in which a workflow's steps run. @throws {UserError} if there is no such workflow. */
export function workflowPicture(
  { library, isAllowed }: Access,
  name: string,
): Picture {
  const skill = library.findSkill(name);
  const workflow = skill && workflowOf(skill);
  const fault = skill && faultOf(skill);
  if (fault) throw new UserError(`The workflow has an error. ${fault}.`);
  if (!workflow) {
    const names = library.skills.flatMap((it) => it.workflow ? it.name : []);
    throw new UserError(
      `No workflow ${quote(name)} is served.${didYouMean(name, names)}`,
    );
  }
  const nodes: PictureNode[] = [];
  const edges: PictureEdge[] = [];

  function add(node: PictureNode, arriving: readonly OpenEdge[]): number {
    const to = nodes.push(node) - 1;
    edges.push(...arriving.map((edge) => ({ ...edge, to })));
    return to;
  }

  function draw(
    step: Step,
    arriving: readonly OpenEdge[],
  ): readonly OpenEdge[] {
    switch (step.kind) {
      case "sequence":
        return step.steps.reduce((open, step) => draw(step, open), arriving);
      case "parallel":
        return step.steps.flatMap((branch) => draw(branch, arriving));
      case "each":
        return draw(
          step.step,
          arriving.map((edge) => ({
            ...edge,
            lines: [...edge.lines, `each of ${sourceOf(step.list)}`],
            bold: true,
          })),
        );
      case "conditional": {
        const lines = [sourceOf(step.predicate)];
        const from = add({ kind: "choice", lines }, arriving);
        const otherwise = [{ from, lines: ["else"] }];
        return [
          ...draw(step.yes, [{ from, lines: ["then"] }]),
          ...step.no ? draw(step.no, otherwise) : otherwise,
        ];
      }
      case "call": {
        const called = library.findTool(step.skill);
        const allowed = called !== undefined && isAllowed(called);
        const detail = step.script ??
          (called?.output && `→ ${called.output.name}`);
        const from = add({
          kind: "step",
          lines: [
            `${short(step.skill)}${allowed ? "" : " (blocked)"}`,
            ...detail ? [short(detail)] : [],
          ],
          colour: allowed ? undefined : BLOCKED,
        }, arriving);
        const failed = [{ from, lines: ["fallback"], dashed: true }];
        return [
          { from, lines: [] },
          ...step.fallback ? draw(step.fallback, failed) : [],
        ];
      }
    }
  }

  const from = add({ lines: [short(skill.input?.name ?? "input")] }, []);
  const { steps } = workflow.plan;
  add(
    { lines: [short(skill.output?.name ?? "output")] },
    draw({ kind: "sequence", place: [], steps }, [{ from, lines: [] }]),
  );
  return { nodes, edges };
}
