import { validate } from "../../types/validate.ts";
import { isString, readJson } from "../../util/json.ts";
import { didYouMean } from "../../util/spelling.ts";
import { quote } from "../../util/text.ts";
import { VALIDATE } from "./definitions.ts";
import { errorResult, jsonResult, type ToolResult } from "./result.ts";
import {
  defineTool,
  depthError,
  type LookupContext,
  unknownSkill,
} from "./tool.ts";

interface ValidateArguments {
  type: string;
  value: unknown;
  skill?: string;
}

export const validateTool = defineTool(VALIDATE, validateValue);

function validateValue(
  { type, value, skill: name }: ValidateArguments,
  { access: { library } }: LookupContext,
): ToolResult {
  const skill = name ? library.findTool(name) : undefined;
  if (name && !skill) return unknownSkill(library, name);
  const own = [skill?.output, skill?.input].find((it) => it?.name === type);
  const [found, another] = own ? [own] : library.catalog.lookup(type);
  if (!found.shape) {
    return errorResult(
      `Unknown type ${quote(type)}.${didYouMean(type, library.catalog.names)}`,
    );
  }
  if (another && !found.identity) {
    return errorResult(
      `Skills define ${quote(type)} differently. Name the skill that you mean.`,
    );
  }
  const read = isString(value) ? readJson(value) : { value };
  if ("problem" in read && read.kind === "limit") {
    return errorResult(`The value ${read.problem}.`);
  }
  const parsed = "value" in read ? read.value ?? value : value;
  return depthError(parsed) ?? jsonResult({ ...validate(found, parsed) });
}
