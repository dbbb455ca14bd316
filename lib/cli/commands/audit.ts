import { auditorOf } from "../../audit/audit_skill.ts";
import { type Evidence, ownFindings } from "../../audit/evidence.ts";
import { propose } from "../../audit/propose.ts";
import { undeclared } from "../../audit/undeclared.ts";
import { mergePermissions } from "../../skills/permissions/merge_permissions.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { openNamed } from "../open_core.ts";
import { type Audited, details, overview } from "../output/audit_report.ts";
import { logErrors } from "../output/summary.ts";
import { print, printJson } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.has("json") && args.has("propose")) {
    throw new UsageError("--propose prints TOML, so it cannot go with --json.");
  }
  const { core: { library, settings }, named } = await openNamed(args);
  logErrors(library.diagnostics);
  const auditOf = auditorOf(library);
  const audited = (named.length > 0 ? named : library.skills).map(
    (skill): Audited => {
      const audit = auditOf(skill);
      return {
        skill,
        ...audit,
        undeclared: undeclared(
          audit,
          mergePermissions(skill.permissions, {
            envRead: Object.keys({
              ...skill.table?.secrets,
              ...skill.table?.env,
            }),
          }),
        ),
      };
    },
  );

  if (args.has("propose")) {
    print(propose(audited, settings));
  } else if (args.has("json")) {
    const plain = ({ kind, value, file, line }: Evidence): Evidence => ({
      kind,
      value,
      file,
      line,
    });
    printJson({
      skills: audited.map((
        { skill, needs, evidence, undeclared, findings },
      ) => ({
        name: skill.name,
        needs,
        evidence: evidence.map(plain),
        undeclared: undeclared.map(plain),
        findings,
      })),
    });
  } else if (named.length > 0 || audited.length === 1) {
    print(audited.map(details).join("\n\n"));
  } else print(overview(audited));

  const isClean = audited.every((audit) =>
    audit.undeclared.length + ownFindings(audit).length === 0
  );
  return args.has("strict") && !isClean ? 1 : 0;
}
