import { join } from "node:path";
import { auditSkill } from "../../audit/audit_skill.ts";
import type { Evidence } from "../../audit/evidence.ts";
import { inStock } from "../../install/packages/cache.ts";
import {
  isBrought,
  missingIn,
  prepareAdvice,
  programFolders,
  programsOf,
  unlistedPackages,
} from "../../install/packages/missing_packages.ts";
import type { ServedPackages } from "../../install/packages/open_packages.ts";
import { packagesOf } from "../../install/packages/packages_of.ts";
import type { Skill } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { infoOf, mayRead } from "../../util/paths.ts";
import type { RunContext } from "../runner.ts";

const LISTED = 20;

/** What the audit sees that a skill needs. Each skill is read once. */
export const evidenceOf: (skill: Skill) => readonly Evidence[] = memoize(
  (skill: Skill) => auditSkill(skill).evidence,
);

/** Lines that say which of a skill's packages and programs a run would find. */
export function readinessNotes(
  skill: Skill,
  { settings, remote }: RunContext,
  { stock, shared: sharedNow }: ServedPackages,
): string[] {
  // Nothing is said where it might be false.
  if (
    skill.location.isSingleFile || ![stock.npm, ...stock.path].every(mayRead)
  ) {
    return [];
  }
  const shared = sharedNow();
  const own = packagesOf(skill, shared);
  const evidence = evidenceOf(skill).filter(({ isExample }) =>
    !isExample || settings.scripts === "any"
  );
  const found = [...own.lists.map(({ list }) => list), ...shared.lists]
    .map((list) => ({ list, installation: inStock(stock, list) }));

  const unlisted = unlistedPackages(own, evidence);
  const requirements = own.requirements.filter((one) => !isBrought(one, own))
    .concat(unlisted);
  const missing = missingIn(
    { requirements, hasVenv: false },
    found,
    stock.system,
  );
  const lacking = missing.map(({ requirement }) => requirement);

  const folders = [...stock.path, ...programFolders(skill, found)];
  const programs = programsOf(skill, evidence).keys()
    .filter((name) => /^[\w.+-]+$/.test(name));
  const { there = [], absent = [] } = Object.groupBy(
    programs.take(2 * LISTED),
    (name) =>
      folders.some((folder) => infoOf(join(folder, name))) ? "there" : "absent",
  );

  const canPrepare = missing.some(({ requirement, failure }) =>
    !failure && !unlisted.includes(requirement)
  );
  const hasCommon = settings.commonPackages && settings.scripts === "any" &&
    found.slice(-2).every(({ installation }) => installation);
  return [
    ...line(
      "Packages ready",
      requirements.filter((one) => !lacking.includes(one)),
    ),
    ...line("Packages not installed", lacking).map((text) =>
      canPrepare
        ? `${text}. The operator can ${
          prepareAdvice({ settings, remote }, skill.name)
        }.`
        : text
    ),
    ...hasCommon
      ? [
        "The usual Python and npm libraries for data, plots, images and documents are ready too.",
      ]
      : [],
    ...line("Programs ready", there),
    ...line("Programs not found", absent),
  ];
}

function line(heading: string, names: readonly string[]): string[] {
  const more = names.length > LISTED ? ", and more" : "";
  return names.length > 0
    ? [`${heading}: ${names.slice(0, LISTED).join(", ")}${more}`]
    : [];
}
