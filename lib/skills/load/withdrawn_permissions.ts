import type { Permissions } from "../permissions/declaration.ts";
import type { ParsedSkill } from "../skill.ts";

/**
 * A manifest that is cut short often still parses, and says less. If the new
 * text is silent on a permission that the skill had before, this gives the
 * declaration with that permission put back.
 */
export function withdrawnPermissions(
  before: Permissions,
  { permissions = {}, settled }: ParsedSkill,
): Permissions | undefined {
  const scopeOf = new Map([
    ["networkHosts", "network"],
    ["subprocessCommands", "subprocess"],
  ]);
  const isOn = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : value === true;
  const modes = (["read", "write"] as const).filter((mode) =>
    permissions.filesystem?.includes(mode) ||
    (before.filesystem?.includes(mode) && !settled.includes(mode) &&
      !settled.includes("read-write"))
  );
  const kept = Object.entries(before).filter(([key, value]) =>
    isOn(value) && key !== "filesystem" && key !== "secrets" &&
    !settled.includes(scopeOf.get(key) ?? key) &&
    (key !== "filesystemPaths" || modes.length > 0)
  );
  if (
    kept.length === 0 && modes.length === (permissions.filesystem?.length ?? 0)
  ) return undefined;
  return {
    ...permissions,
    ...Object.fromEntries(kept),
    ...modes.length > 0 && { filesystem: modes },
  };
}
