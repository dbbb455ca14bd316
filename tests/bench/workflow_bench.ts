import { folder } from "../support/folders.ts";
import { code, workflow } from "../workflows/support.ts";
import { drive } from "./driver.ts";
import { race, report } from "./measure.ts";

const WAIT = "await new Promise((resolve) => setTimeout(resolve, 200));";
const named = (stem: string, length: number) =>
  Array.from({ length }, (_, index) => `${stem}${index}`);

export async function benchWorkflows(): Promise<void> {
  const quick = named("quick", 10);
  const slow = named("slow", 8);
  const params = { text: "${output.text}" };
  using library = folder(
    ...quick.map((name) => code(name, "return input")),
    ...slow.map((name) => code(name, `${WAIT} return input`)),
    workflow("ten", quick.map((skill) => ({ skill }))),
    workflow("filled", quick.map((skill) => ({ skill, params }))),
    workflow("eight", [{ parallel: slow.map((skill) => ({ skill })) }]),
    workflow("items", [{ each: slow, skill: slow[0], params }]),
  );
  await using server = drive([
    ...["--allow-read", "--allow-run=deno"],
    ...["main.ts", library.path, "--strict"],
  ]);
  await server.open();
  const call = (name: string) => () =>
    server.time("tools/call", { name, arguments: { text: "hello" } });

  const t = await race(301, {
    async singly() {
      let total = 0;
      for (const name of quick) total += await call(name)();
      return total;
    },
    ten: call("ten"),
    filled: call("filled"),
  }, 100);
  report("Workflow of ten steps", t.ten, "its ten calls", t.singly, 1.2);
  report("The same, with params", t.filled, "its ten calls", t.singly, 1.2);

  const u = await race(7, {
    one: call(slow[0]),
    eight: call("eight"),
    items: call("items"),
  }, 3);
  report("Eight 200 ms branches", u.eight, "one of them", u.one, 1.5);
  report("Eight 200 ms items", u.items, "one of them", u.one, 1.5);
}
