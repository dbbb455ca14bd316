import { instance } from "@viz-js/viz";
import { printable } from "../../util/text.ts";
import type { Picture } from "./picture.ts";

const SHAPES = {
  step: { style: "filled", fillcolor: "#ddf4ff" },
  choice: {
    shape: "hexagon",
    style: "filled",
    fillcolor: "#fff8c5",
    margin: "0,0.04",
  },
};

/** Lays the picture out with Graphviz, which is given data and no DOT source. */
export async function toSvg({ nodes, edges }: Picture): Promise<string> {
  const look = (lines: readonly string[], colour?: string) => ({
    label: lines.map(escape).join("\\n"),
    ...colour && { color: colour, fontcolor: colour },
  });
  const font = {
    fontname: "Helvetica",
    fontcolor: "#1f2328",
    color: "#59636e",
  };
  return (await instance()).renderString({
    graphAttributes: {
      rankdir: "LR",
      bgcolor: "white",
      pad: 0.2,
      nodesep: 0.3,
      ranksep: 0.3,
    },
    nodeAttributes: {
      ...font,
      fontsize: 12,
      shape: "box",
      // Room for a viewer whose substitute for Helvetica is wider.
      margin: "0.18,0.06",
      style: "rounded,filled",
      fillcolor: "#f6f8fa",
    },
    edgeAttributes: { ...font, fontsize: 11, arrowsize: 0.7 },
    nodes: nodes.map(({ lines, kind, colour }, index) => ({
      name: `t${index}`,
      attributes: { ...kind && SHAPES[kind], ...look(lines, colour) },
    })),
    edges: edges.map(({ from, to, lines, dashed, bold, colour }) => ({
      tail: `t${from}`,
      head: `t${to}`,
      attributes: {
        style: dashed ? "dashed" : "solid",
        penwidth: bold ? 2.5 : 1,
        ...look(lines, colour),
      },
    })),
  }, { format: "svg" });
}

/** Graphviz reads backslash escapes and HTML entities in a label. */
function escape(text: string): string {
  return printable(text).replaceAll("\\", "\\\\").replaceAll(
    "&",
    "&amp;",
  );
}
