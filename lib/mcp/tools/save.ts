/** `effector_save`, the only tool that changes a project. */

import { relative } from "node:path";
import type { CallContext } from "../../run/context.ts";
import type { Answer } from "../../util/answer.ts";
import { LIMITS } from "../../util/limits.ts";
import { isWithin } from "../../util/paths.ts";
import { count } from "../../util/text.ts";
import { SAVE } from "./definitions.ts";
import { jsonResult } from "./result.ts";
import { defineTool, type Tool, type ToolReply, withScripts } from "./tool.ts";

export const saveTool: Tool<CallContext, Answer<ToolReply>> = defineTool(
  SAVE,
  save,
);

function save(
  request: { paths: string[]; to?: string },
  context: CallContext,
): Answer<ToolReply> {
  return withScripts(context, async (scripts) => {
    const { saved, left, unchanged } = await scripts.save(request, context);
    const [project] = scripts.projectsOf(context.access.caller);
    const listed = <File extends { path: string }>(
      files: readonly File[],
    ): File[] =>
      files.slice(0, LIMITS.reportedFiles).map((file) =>
        isWithin(project, file.path)
          ? { ...file, path: relative(project, file.path) }
          : file
      );
    const notes = saved.length > 0
      ? ["The user can take this back with `effector-serve undo`."]
      : [];
    if (Math.max(saved.length, left.length) > LIMITS.reportedFiles) {
      notes.push(
        `It saved ${
          count(saved.length, "file")
        } and left ${left.length}. A reply lists ${LIMITS.reportedFiles} of each.`,
      );
    }
    return jsonResult({
      project,
      saved: listed(saved),
      ...left.length > 0 && { left: listed(left) },
      ...unchanged > 0 && { unchanged },
      ...notes.length > 0 && { notes },
    });
  });
}
