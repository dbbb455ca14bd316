import { asObject } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { type Report, reportTo } from "../diagnostic.ts";
import { readText } from "./read_text.ts";
import { parseYaml } from "./yaml.ts";

/** Reads YAML's and people's ways of writing a boolean. */
export function booleanOf(value: unknown): boolean | undefined {
  const word = typeof value === "object"
    ? ""
    : String(value).trim().toLowerCase();
  if (["true", "yes", "on", "1"].includes(word)) return true;
  return ["false", "no", "off", "0"].includes(word) ? false : undefined;
}

/** Whether a skill's `agents/openai.yaml` lets a model invoke it. A doubt means no. */
export function allowsModel(path: string, report: Report): boolean {
  const text = readText(path, LIMITS.manifestBytes, reportTo([], path));
  if (
    text !== undefined && !/^[^#\n]*allow.?implicit.?invocation/im.test(text)
  ) return true;
  const parsed = parseYaml(text ?? "");
  const { policy } = asObject("value" in parsed && parsed.value);
  const allowed = booleanOf(asObject(policy).allow_implicit_invocation);
  if (allowed === undefined) {
    report.warn(
      "policy.allow_implicit_invocation cannot be read, so only a user may invoke the skill",
      "Make the file valid UTF-8 YAML, with allow_implicit_invocation: true or false under policy.",
    );
  }
  return allowed === true;
}
