import { instance } from "@viz-js/viz";
import { printable, truncate } from "../util/text.ts";
import { colourOf, type Diagram, labelLines } from "./diagram.ts";

/** Lays the diagram out with Graphviz, which is given data and no DOT source. */
export async function toSvg({ types, edges }: Diagram): Promise<string> {
  const id = (type: string): string => `t${types.indexOf(type)}`;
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
      // Room for a viewer whose stand-in for Helvetica is wider.
      margin: "0.18,0.06",
      style: "rounded,filled",
      fillcolor: "#f6f8fa",
    },
    edgeAttributes: { ...font, fontsize: 11, arrowsize: 0.7 },
    nodes: types.map((type) => ({
      name: id(type),
      attributes: { label: escape(truncate(type, 48)) },
    })),
    edges: edges.map((edge) => {
      const colour = colourOf(edge);
      return {
        tail: id(edge.from),
        head: id(edge.to),
        attributes: {
          label: labelLines(edge).map(escape).join("\\n"),
          style: edge.skills.length > 0 ? "solid" : "dashed",
          penwidth: edge.highlighted ? 2.5 : 1,
          ...colour && { color: colour, fontcolor: colour },
        },
      };
    }),
  }, { format: "svg" });
}

/** Graphviz reads backslash escapes and HTML entities in a label. */
function escape(text: string): string {
  return printable(text.toWellFormed()).replaceAll("\\", "\\\\").replaceAll(
    "&",
    "&amp;",
  );
}
