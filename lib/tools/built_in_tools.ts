import type { Eventually } from "../util/eventually.ts";
import { composeTool } from "./compose.ts";
import { discoverTool } from "./discover.ts";
import { inspectTool } from "./inspect.ts";
import { readTool } from "./read.ts";
import type { AnyContent, ToolResult } from "./result.ts";
import { runTool } from "./run.ts";
import type { Tool, ToolContext } from "./tool.ts";
import { validateTool } from "./validate.ts";

export const BUILT_IN_TOOLS: ReadonlyMap<
  string,
  Tool<ToolContext, Eventually<ToolResult<AnyContent>>>
> = new Map(
  [discoverTool, composeTool, inspectTool, runTool, validateTool, readTool].map(
    (tool) => [tool.definition.name, tool],
  ),
);
