import type { Source } from "./code/program.ts";

const FENCE = /^([ \t]*)(`{3,}|~{3,})[ \t]*([\w-]*)/;
const SHELLS = /^(bash|sh|shell|zsh|console|shell-session|terminal)$/i;

/** The shell blocks of a Markdown file. */
export function shellExamples(file: string, text: string): Source[] {
  const examples: Source[] = [];
  const lines = text.split("\n");
  for (let index = 0; index < lines.length; index++) {
    const [, indent, fence, label] = FENCE.exec(lines[index]) ?? [];
    if (
      fence === undefined ||
      lines[index].includes("`", indent.length + fence.length)
    ) continue;
    const first = ++index;
    const closes = (line: string): boolean =>
      line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());
    while (index < lines.length && !closes(lines[index])) index++;
    const block = lines.slice(first, index).map((line) =>
      line.startsWith(indent) ? line.slice(indent.length) : line
    );
    const isShell = label === ""
      ? /^(\$|curl|wget) /.test(block[0] ?? "")
      : SHELLS.test(label);
    if (!isShell) continue;
    examples.push({
      language: "shell",
      // `<name>` is a placeholder here, where a shell would see two redirections.
      text: withoutOutput(block).join("\n").replace(
        /<[\w][\w ./|:-]{0,60}(?<! )>/g,
        "$$_",
      ),
      start: { file, line: first + 1 },
      isExample: true,
    });
  }
  return examples;
}

/** In a block that shows prompts, the other lines are what the commands print. */
function withoutOutput(block: readonly string[]): readonly string[] {
  if (!block.some((line) => line.startsWith("$ "))) return block;
  return block.map((line, index) =>
    line.startsWith("$ ")
      ? line.slice(2)
      : block[index - 1]?.endsWith("\\")
      ? line
      : ""
  );
}
