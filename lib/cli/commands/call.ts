import { buffer as readAll } from "node:stream/consumers";
import { callTool } from "../../mcp/protocol/call_tool.ts";
import { dispatch } from "../../mcp/protocol/dispatch.ts";
import { RPC, RpcError } from "../../mcp/protocol/errors.ts";
import { errorResponse } from "../../mcp/protocol/json_rpc.ts";
import type { AnyContent } from "../../mcp/tools/result.ts";
import { hasRunner, isDenoSkill } from "../../run/runner.ts";
import { decodeText } from "../../skills/format/text.ts";
import { resultOf } from "../../util/answer.ts";
import {
  isObject,
  isString,
  type JsonObject,
  readJson,
} from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Arguments } from "../arguments.ts";
import { hasOperatorFile, openCore } from "../open_core.ts";
import { logErrors } from "../output/summary.ts";
import { printJson, printText } from "../output/terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const { positionals } = args;
  // The operator's file can name the folders, and then the tool comes first.
  const hasFolder = !hasOperatorFile(args) ||
    !/^\s*(\{|-$|$)/.test(positionals[1] ?? "");
  const folders = positionals.slice(0, Number(hasFolder));
  const [name, json, extra] = positionals.slice(folders.length);
  if (name === undefined) {
    throw new UsageError(
      "No tool given. Usage: effector-serve call [dir] <tool> [JSON]",
    );
  }
  if (extra !== undefined) {
    throw new UsageError("Too many arguments. Put the JSON in single quotes.");
  }
  const core = await openCore(args, { folders, runsSkills: true });
  try {
    // The skill asked for may be one that did not load.
    logErrors(core.library.diagnostics);
    const input = parseInput(
      json === "-" || (json === undefined && !Deno.stdin.isTerminal())
        ? await readAll(Deno.stdin.readable)
        : json,
    );
    const skill = core.library.findTool(name);
    if (
      skill?.entry &&
      !hasRunner(core.services.runners, skill)
    ) {
      const flag = isDenoSkill(skill) ? "--allow-run=deno" : "--scripts";
      throw new RpcError(
        RPC.invalidRequest,
        `The code of ${name} is not run without ${flag}.`,
      );
    }
    const result = await resultOf(
      dispatch(core, "tools/call", callTool, { name, arguments: input }, {}),
    );
    // A link only repeats what the text says.
    const texts = result.content.filter(({ type }) => type !== "resource_link")
      .map(asText);
    if (args.has("json")) printJson(result);
    else if (result.isError) texts.forEach(logLines);
    else if (result.structuredContent) {
      // Only the output goes to stdout, so that one call can be piped into the next.
      printJson(result.structuredContent);
      texts.slice(1).forEach(log);
    } else printText(texts.join("\n\n"));
    return result.isError ? 1 : 0;
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    if (args.has("json")) {
      printJson({ error: errorResponse(null, error).error });
    }
    logLines(`effector-serve: ${error.message}`);
    return 1;
  } finally {
    await core.close();
  }
}

function parseInput(given: string | Uint8Array = ""): JsonObject {
  // In an argument, bytes that are not UTF-8 have already become this mark.
  const json = isString(given)
    ? given.includes("\ufffd") ? undefined : given
    : decodeText(given);
  if (json === undefined) {
    throw new UsageError(
      "The input is not UTF-8 text. Save it as UTF-8, or write what is not ASCII as escapes, such as \\u00e9.",
    );
  }
  const read = readJson(json.trim() || "{}");
  if ("problem" in read) throw new UsageError(`The input ${read.problem}.`);
  if (isObject(read.value)) return read.value;
  throw new UsageError(
    `The input must be a JSON object, such as {"text": "hello"}.`,
  );
}

function logLines(text: string): void {
  text.split("\n").forEach(log);
}

function asText(block: AnyContent): string {
  return block.type === "text"
    ? block.text
    : "(Binary content. --json prints it as Base64.)";
}
