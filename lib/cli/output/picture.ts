import { printable } from "../../util/text.ts";

/** Boxes and arrows, which any renderer can draw. Their text is plain text. */
export interface Picture {
  readonly nodes: readonly PictureNode[];
  readonly edges: readonly PictureEdge[];
}

export interface PictureNode {
  readonly lines: readonly string[];
  /** Default: a type, which has round corners. */
  readonly kind?: "step" | "choice";
  readonly colour?: string;
}

export interface PictureEdge {
  /** Indexes into the nodes. */
  readonly from: number;
  readonly to: number;
  readonly lines: readonly string[];
  readonly dashed?: boolean;
  readonly bold?: boolean;
  readonly colour?: string;
}

export const BLOCKED = "#cf222e";

const BRACKETS = { type: ["([", "])"], step: ["[", "]"], choice: ["{{", "}}"] };

export function toMermaid({ nodes, edges }: Picture): string {
  const label = (lines: readonly string[]): string =>
    `"${lines.map(escape).join("<br>")}"`;
  return [
    "flowchart LR",
    ...nodes.map(({ lines, kind }, index) =>
      `t${index}${BRACKETS[kind ?? "type"].join(label(lines))}`
    ),
    ...edges.map(({ from, to, lines, dashed }) =>
      `t${from} ${dashed ? "-.->" : "-->"}${
        lines.length > 0 ? `|${label(lines)}|` : ""
      } t${to}`
    ),
    ...edges.flatMap(({ colour, bold }, index) =>
      colour
        ? `linkStyle ${index} stroke:${colour}${
          bold ? ",stroke-width:3px" : ""
        }`
        : []
    ),
    ...nodes.flatMap(({ colour }, index) =>
      colour ? `style t${index} stroke:${colour}` : []
    ),
  ].join("\n  ");
}

/** Everything that could be Mermaid, Markdown or HTML becomes an entity code. */
function escape(text: string): string {
  return printable(text).replace(
    /[^\p{L}\p{N} ()+…-]/gu,
    (character) => `#${character.codePointAt(0)};`,
  );
}
