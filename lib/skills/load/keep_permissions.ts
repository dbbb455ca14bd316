import type { Permissions } from "../../permissions/declaration.ts";
import type { ParsedSkill } from "../skill.ts";

/**
 * A manifest cut short often still parses, and says less. So on a reload, a
 * permission that merely went missing is kept; only one that the new text
 * speaks of can change.
 */
export function keepPermissions(
  before: Permissions,
  { permissions = {}, settled }: ParsedSkill,
): Permissions {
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
  ) return permissions;
  return {
    ...permissions,
    ...Object.fromEntries(kept),
    ...modes.length > 0 && { filesystem: modes },
  };
}
