import { printable, truncate } from "../util/text.ts";
import { colourOf, type Diagram, labelLines } from "./diagram.ts";

export function toMermaid({ types, edges }: Diagram): string {
  const id = (type: string): string => `t${types.indexOf(type)}`;
  const styles = edges.flatMap((edge, index) => {
    const colour = colourOf(edge);
    return colour
      ? `linkStyle ${index} stroke:${colour}${
        edge.highlighted ? ",stroke-width:3px" : ""
      }`
      : [];
  });
  return [
    "flowchart LR",
    ...types.map((type) => `${id(type)}(["${escape(truncate(type, 48))}"])`),
    ...edges.map((edge) =>
      `${id(edge.from)} ${edge.skills.length > 0 ? "-->" : "-.->"}|"${
        labelLines(edge).map(escape).join("<br>")
      }"| ${id(edge.to)}`
    ),
    ...styles,
  ].join("\n  ");
}

/** Everything that could be Mermaid, Markdown or HTML becomes an entity code. */
function escape(text: string): string {
  return printable(text).replace(
    /[^\p{L}\p{N} ()+…-]/gu,
    (character) => `#${character.codePointAt(0)};`,
  );
}
