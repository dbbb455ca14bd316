import type { Access } from "../../run/access/access.ts";
import { parseSkillUri } from "../../skills/files/file_content.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import { isObject, isString, type JsonObject } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import type { Core, RequestContext } from "./core.ts";

/** These show what any skill says of itself. */
const LISTS =
  /^(tools|prompts)\/list$|^effector_(discover|compose|inspect|validate)$/;
const NAMING_KEYS = new Set(["name", "tool_name", "skill", "skills", "chain"]);

/**
 * A caller's access, once the lock has been asked about the skills that a request
 * names or lists. Asking first, and in turns, holds up no other request.
 */
export function accessForRequest(
  core: Core,
  method: string,
  params: JsonObject,
  { caller, cannotWait }: RequestContext,
): Answer<Access> {
  const access = core.accessFor(caller, cannotWait);
  if (!access.isLocked) return access;
  const { name, uri, arguments: given } = params;
  const isBuiltIn = isString(name) && name.startsWith("effector_");
  const args = isBuiltIn && isObject(given) ? given : {};
  const skill = isString(uri) ? parseSkillUri(uri)?.skill : undefined;
  const lists = /^(resources|skills)\/list$/.test(method)
    ? "files"
    : LISTS.test(isBuiltIn ? name : method)
    ? "skills"
    : undefined;
  const names = [{ name, skill }, args].flatMap((it) => namesIn(it, "", 0));
  return mapAnswer(access.prepare(names, lists), () => access);
}

function namesIn(value: unknown, key: string, depth: number): string[] {
  if (isString(value)) return NAMING_KEYS.has(key) ? [value] : [];
  if (depth > LIMITS.nesting || key === "input") return [];
  const parts = Array.isArray(value)
    ? value.slice(0, LIMITS.workflowSteps).map((item) => [key, item] as const)
    : Object.entries(isObject(value) ? value : {});
  return parts.flatMap(([key, part]) => namesIn(part, key, depth + 1));
}
