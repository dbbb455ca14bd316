import type { CallContext } from "../../run/context.ts";
import type { Answer } from "../../util/answer.ts";
import { composeTool } from "./compose.ts";
import { discoverTool } from "./discover.ts";
import { inspectTool } from "./inspect.ts";
import { jobTool } from "./job.ts";
import { readTool } from "./read.ts";
import { runTool } from "./run.ts";
import { saveTool } from "./save.ts";
import { scriptTool } from "./script.ts";
import type { Tool, ToolReply } from "./tool.ts";
import { validateTool } from "./validate.ts";

export const BUILT_IN_TOOLS: ReadonlyMap<
  string,
  Tool<CallContext, Answer<ToolReply>>
> = new Map(
  [
    discoverTool,
    composeTool,
    inspectTool,
    runTool,
    validateTool,
    readTool,
    scriptTool,
    jobTool,
    saveTool,
  ].map(
    (tool) => [tool.definition.name, tool],
  ),
);
