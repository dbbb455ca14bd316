import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { REFERENCE, withGeneratedParts } from "../scripts/reference.ts";
import { ROOT } from "./support/folders.ts";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
]
  .filter((name) => name.endsWith(".md")).map((name) => join(ROOT, name));

Deno.test("the reference is current; deno task reference rewrites it", () => {
  const page = Deno.readTextFileSync(REFERENCE);
  assert.equal(page, withGeneratedParts(page));
});

Deno.test("every link in the manual leads to a file and a heading", () => {
  const anchorsOf = (file: string) =>
    Deno.readTextFileSync(file).match(/(?<=^#+ ).*/gm)!.map((heading) =>
      heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
    );
  for (const page of PAGES) {
    for (
      const [link, path, anchor] of Deno.readTextFileSync(page).matchAll(
        /\]\((?!http)([^)#]*)#?([^)]*)\)/g,
      )
    ) {
      const file = path ? join(dirname(page), path) : page;
      assert.ok(
        existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)),
        `${page}: ${link}`,
      );
    }
  }
});

Deno.test("every source file that the contributors' page names is there", () => {
  const files = ["lib", "scripts", "tests"].flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true, encoding: "utf8" }).map((
      path,
    ) => `/${top}/${path.replaceAll("\\", "/")}`)
  );
  const page = Deno.readTextFileSync(join(ROOT, "docs/architecture.md"));
  for (const name of page.match(/(?<=`)[\w/]+\.ts(?=`)/g)!) {
    assert.ok(files.some((path) => path.endsWith(`/${name}`)), name);
  }
});
