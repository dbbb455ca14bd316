import { dirname, join } from "node:path";
import { TYPESCRIPT } from "../../audit/code/parsers.ts";
import { readSource } from "../../audit/skill_files.ts";
import type { Diagnostic } from "../../skills/diagnostic.ts";
import type { Skill } from "../../skills/skill.ts";
import { isBuiltin } from "node:module";
import { isWithin } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";

/** The imports that will stop a code skill from loading: its process has no packages and no downloads. */
export function unloadableImports(
  { location, entry = "" }: Skill,
): Diagnostic[] {
  const found: Diagnostic[] = [];
  // A set's loop also visits what is added on the way.
  const files = new Set([join(location.folder, entry)]);
  for (const file of files) {
    const text = readSource({ name: file, path: file }) ?? "";
    for (const { module, offset } of importsIn(text, file)) {
      if (/^\.\.?\//.test(module)) {
        const path = join(dirname(file), module);
        if (isWithin(location.folder, path)) files.add(path);
      } else if (
        !isBuiltin(module) && !/^(node:|data:|file:|\/)/.test(module)
      ) {
        found.push({
          severity: "error",
          file,
          line: text.slice(0, offset).split("\n").length,
          cause: `A code skill cannot import ${quote(module)}`,
          fix:
            "Bundle the package into the skill with `deno bundle`, or copy it there.",
        });
      }
    }
  }
  return found;
}

/** Imports of types alone are never loaded, and code may do without a dynamic one. */
function importsIn(
  text: string,
  file: string,
): { module: string; offset: number }[] {
  const dialect = /x$/i.test(file) ? "ts jsx" : "ts";
  const { topNode } = TYPESCRIPT.configure({ dialect }).parse(text);
  return ["ImportDeclaration", "ExportDeclaration"].flatMap((type) =>
    topNode.getChildren(type)
  ).flatMap((node) => {
    const source = node.getChild("String");
    const loads = node.name === "ImportDeclaration" || node.getChild("from");
    return source && loads && !node.getChild("type")
      ? {
        module: text.slice(source.from + 1, source.to - 1),
        offset: node.from,
      }
      : [];
  });
}
