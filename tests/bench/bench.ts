// Runs the part that the first argument names. See docs/architecture.md.
import { benchAdd } from "./add_bench.ts";
import { benchAudit } from "./audit_bench.ts";
import { benchCalls } from "./calls_bench.ts";
import { benchLock } from "./lock_bench.ts";
import { benchFiles } from "./files_bench.ts";
import { printReport } from "./measure.ts";
import { benchPackages } from "./packages_bench.ts";
import { benchScripts } from "./scripts_bench.ts";
import { benchSecrets } from "./secrets_bench.ts";
import { benchSearch } from "./search_bench.ts";
import { benchSearchCost } from "./search_cost.ts";
import { benchStart } from "./start_bench.ts";
import { benchTeam } from "./team_bench.ts";
import { benchWorkflows } from "./workflow_bench.ts";

const [name, ...rest] = Deno.args;
const PARTS = new Map<string, () => Promise<void>>([
  ["start", benchStart],
  ["calls", benchCalls],
  ["workflows", benchWorkflows],
  ["scripts", benchScripts],
  ["secrets", benchSecrets],
  ["packages", () => benchPackages(rest)],
  ["search", benchSearchCost],
  ["files", () => benchFiles(Number(rest[0] ?? 500))],
  ["team", benchTeam],
  ["lock", benchLock],
  ["add", benchAdd],
  ["audit", () => benchAudit(rest)],
]);

for (const part of name ? [name] : ["start", "calls", "workflows"]) {
  // Any other argument is the path of a query set.
  await (PARTS.get(part)?.() ?? benchSearch(Deno.args));
}
printReport();
