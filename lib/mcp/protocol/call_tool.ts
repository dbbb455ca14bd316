import { callSkill } from "../../run/call_skill.ts";
import type { CallContext, Progress } from "../../run/context.ts";
import { observe } from "../../run/observers/observe.ts";
import type { Ending } from "../../run/runner.ts";
import { type Answer, isDeferred, mapAnswer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { nearest } from "../../util/spelling.ts";
import { truncate } from "../../util/text.ts";
import { BUILT_IN_TOOLS } from "../tools/built_in_tools.ts";
import { builtInDefinitions } from "../tools/definitions.ts";
import type { AnyContent, ToolResult } from "../tools/result.ts";
import { lackingRuns } from "../tools/script.ts";
import type { ToolReply } from "../tools/tool.ts";
import { argumentsParam, invalidParams, textParam } from "./errors.ts";
import { toolResultOf } from "./results.ts";

const HEARTBEAT_SECONDS = 5;

export function callTool(
  context: CallContext,
  params: JsonObject,
): Answer<ToolResult<AnyContent>> {
  const name = textParam(params, "name");
  const args = argumentsParam(params);
  if (context.asking?.requestState !== undefined) {
    return async () =>
      await (await import("./ask_user.ts")).resumeCall([name, args], context);
  }
  return mapAnswer<ToolReply, ToolResult<AnyContent>>(
    withHeartbeat(context, (context) => replyTo(context, name, args)),
    (reply) => {
      if ("status" in reply) return toolResultOf(reply, context.settings);
      const run = context.asking && lackingRuns.get(reply);
      return run
        ? async () =>
          await (await import("./ask_user.ts")).askThenReply(
            run,
            [name, args],
            context,
          )
        : reply;
    },
  );
}

function replyTo(
  context: CallContext,
  name: string,
  args: JsonObject,
): Answer<ToolReply> {
  const { access: { library } } = context;

  const builtIn = BUILT_IN_TOOLS.get(name);
  if (builtIn) {
    const observed = observe(
      context,
      { kind: "tool", skill: name },
      (context) => mapAnswer(builtIn.run(args, context), withEnding),
    );
    return mapAnswer<ObservedReply, ToolReply>(observed, ({ reply }) => reply);
  }
  const skill = library.findTool(name);
  if (skill) return callSkill(context, skill, args);
  const near = nearest(name, [
    ...builtInDefinitions(context).map(({ name }) => name),
    ...library.tools.map((tool) => tool.name),
  ]);
  const hint = near.length > 0
    ? `Did you mean: ${near.join(", ")}?`
    : "Search with effector_discover.";
  throw invalidParams(`Unknown tool: ${truncate(name, 200)}. ${hint}`, {
    nearest: near,
  });
}

type ObservedReply = Ending & { readonly reply: ToolReply };

/** Describes a reply to the observers. When a built-in tool itself refuses, the cause is its arguments. */
function withEnding(reply: ToolReply): ObservedReply {
  if ("status" in reply) return { ...reply, reply };
  return reply.isError
    ? { status: "invalid", message: "The arguments were refused", reply }
    : { status: "ok", output: reply, reply };
}

/** Sends progress while a call lasts, since a client may give up on one that is silent. */
function withHeartbeat<T>(
  context: CallContext,
  call: (context: CallContext) => Answer<T>,
): Answer<T> {
  const { onProgress } = context;
  if (!onProgress) return call(context);
  let last: Progress | undefined;
  function send(next: Progress): void {
    // MCP requires `progress` to grow with each message.
    const least = last ? last.progress + 0.001 : 0;
    onProgress!(last = { ...next, progress: Math.max(next.progress, least) });
  }
  const answer = call({ ...context, onProgress: send });
  if (!isDeferred(answer)) return answer;
  return async () => {
    let seconds = 0;
    const timer = setInterval(() => {
      seconds += HEARTBEAT_SECONDS;
      const message = `Running for ${seconds} s`;
      // A workflow counts steps towards a total, which seconds would overrun.
      send(last?.total ? { ...last, message } : { progress: seconds, message });
    }, HEARTBEAT_SECONDS * 1000);
    try {
      return await answer();
    } finally {
      clearInterval(timer);
    }
  };
}
