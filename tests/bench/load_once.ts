// Reads a library in one of three ways, and prints the milliseconds that it took.
import { load } from "js-yaml";
import { parse } from "smol-toml";
import { loadLibrary } from "../../lib/skills/load/load_library.ts";
import { createReloader } from "../../lib/skills/load/reload.ts";

const [way, root] = Deno.args;

/** The baseline: finds, reads and parses each file, and checks nothing. */
function parsePlainly(folder: string, values: unknown[] = []): unknown[] {
  for (const { name, isDirectory } of Deno.readDirSync(folder)) {
    const path = `${folder}/${name}`;
    if (isDirectory) parsePlainly(path, values);
    else if (name === "effector.toml") {
      values.push(parse(Deno.readTextFileSync(path)));
    } else if (name === "SKILL.md") {
      const text = Deno.readTextFileSync(path);
      values.push(load(text.slice(4, text.indexOf("\n---", 3))));
    }
  }
  return values;
}

/** The longest time for which a reload keeps a timer waiting. */
async function longestStall(): Promise<number> {
  const reloader = createReloader();
  await reloader.load({ folders: [root] });
  let [longest, last] = [0, performance.now()];
  function tick() {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }
  const timer = setInterval(tick, 1);
  (await reloader.load({ folders: [root] })).findTool("checked");
  tick();
  clearInterval(timer);
  return longest;
}

const start = performance.now();
if (way === "plain") parsePlainly(root);
else if (way === "load") await loadLibrary({ folders: [root] });
console.log(
  way === "reload" ? await longestStall() : performance.now() - start,
);
