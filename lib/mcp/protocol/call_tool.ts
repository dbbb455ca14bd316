import { callSkill } from "../../run/call_skill.ts";
import type { CallContext } from "../../run/context.ts";
import { observe } from "../../run/observers/observe.ts";
import type { Ending } from "../../run/runner.ts";
import { withHeartbeat } from "../../run/with_heartbeat.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { nearest } from "../../util/spelling.ts";
import { truncate } from "../../util/text.ts";
import { BUILT_IN_TOOLS } from "../tools/built_in_tools.ts";
import { builtInDefinitions } from "../tools/definitions.ts";
import type { AnyContent, ToolResult } from "../tools/result.ts";
import type { ToolReply } from "../tools/tool.ts";
import { argumentsParam, invalidParams, textParam } from "./errors.ts";
import { toolResultOf } from "./results.ts";

export function callTool(
  context: CallContext,
  params: JsonObject,
): Answer<ToolResult<AnyContent>> {
  const name = textParam(params, "name");
  const args = argumentsParam(params);
  return mapAnswer<ToolReply, ToolResult<AnyContent>>(
    withHeartbeat(context, (context) => replyTo(context, name, args)),
    (reply) =>
      "status" in reply ? toolResultOf(reply, context.settings) : reply,
  );
}

function replyTo(
  context: CallContext,
  name: string,
  args: JsonObject,
): Answer<ToolReply> {
  const { access: { library } } = context;
  const builtIns = (): string[] =>
    builtInDefinitions(context).map(({ name }) => name);
  const builtIn = BUILT_IN_TOOLS.get(name);
  if (builtIn && builtIns().includes(name)) {
    const observed = observe(
      context,
      { kind: "tool", skill: name },
      (context) => mapAnswer(builtIn.run(args, context), withEnding),
    );
    return mapAnswer<Observed, ToolReply>(observed, ({ reply }) => reply);
  }
  const skill = library.findTool(name);
  if (skill) return callSkill(context, skill, args);
  const near = nearest(name, [
    ...builtIns(),
    ...library.tools.map((tool) => tool.name),
  ]);
  const hint = near.length > 0
    ? `Did you mean: ${near.join(", ")}?`
    : "Search with effector_discover.";
  throw invalidParams(`Unknown tool: ${truncate(name, 200)}. ${hint}`, {
    nearest: near,
  });
}

type Observed = Ending & { readonly reply: ToolReply };

/** Describes a reply to the observers. When a built-in tool itself refuses, the cause is its arguments. */
function withEnding(reply: ToolReply): Observed {
  if ("status" in reply) return { ...reply, reply };
  return reply.isError
    ? { status: "invalid", message: "The arguments were refused", reply }
    : { status: "ok", output: reply, reply };
}
