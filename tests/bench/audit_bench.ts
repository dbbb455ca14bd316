import { auditSkill } from "../../lib/audit/audit_skill.ts";
import { requiresOf } from "../../lib/audit/requires.ts";
import { readSource, skillFiles } from "../../lib/audit/skill_files.ts";
import { loadLibrary } from "../../lib/skills/load/load_library.ts";
import { installed, run } from "../support/processes.ts";

const SCRIPT = /\.(py|sh|bash|[cm]?[jt]s)$/;
/** Judged by text alone, so that it does not share the audit's mistakes. */
const MAY_CONNECT =
  /^\s*(import|from)\s.*\b(requests|httpx|aiohttp|urllib(?!\.parse)\d?|http|socket|smtplib|imaplib|ftplib|websockets?|subprocess|openai|anthropic|google\w*|boto3|playwright|selenium)\b|os\.(system|popen)/m;

/** Measures `audit` on real libraries. The exit code is 1 if a target is missed. */
export async function benchAudit(folders: string[]): Promise<void> {
  const { skills } = await loadLibrary({ folders });
  let [listed, found, quiet, flagged] = [0, 0, 0, 0];
  for (const skill of skills) {
    const scripts = skillFiles(skill.location).filter(({ name }) =>
      SCRIPT.test(name)
    )
      .map((file) => ({ name: file.name, text: readSource(file) ?? "" }));
    const evidence = auditSkill({ ...skill, metadata: {} }).evidence.filter((
      { isExample },
    ) => !isExample);
    for (const name of requiresOf(skill).env) {
      if (!scripts.some(({ text }) => text.includes(name))) continue;
      listed++;
      if (
        evidence.some(({ kind, value }) => kind === "env" && value === name)
      ) {
        found++;
      } else console.log(`Not found: ${name} in ${skill.name}`);
    }
    for (const { name, text } of scripts) {
      if (!name.endsWith(".py") || MAY_CONNECT.test(text)) continue;
      quiet++;
      if (
        !evidence.some(({ kind, file }) =>
          file === name && (kind === "host" || kind === "network")
        )
      ) continue;
      flagged++;
      console.log(`Reported as using the network: ${skill.name}/${name}`);
    }
  }

  const times = { check: Infinity, audit: Infinity };
  for (let round = 0; round < 3; round++) {
    for (const name of ["check", "audit"] as const) {
      const start = performance.now();
      await run(installed(name, "--json", ...folders));
      times[name] = Math.min(
        times[name],
        Math.round(performance.now() - start),
      );
    }
  }
  const ratio = times.audit / times.check;
  console.log(`${skills.length} skills
Variables in requires that a script mentions: ${found} of ${listed} found (target: 90%)
Python scripts with no network or process import: ${flagged} of ${quiet} reported (target: at most 3%)
audit ${times.audit} ms, check ${times.check} ms: ${
    ratio.toFixed(1)
  }x (target: at most 15x)`);
  if (found < 0.9 * listed || flagged > 0.03 * quiet || ratio > 15) {
    Deno.exitCode = 1;
  }
}
