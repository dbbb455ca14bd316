/** Writes the commands, options and limits of docs/reference.md, between that page's markers. */

import { type Flags, flagsOf } from "../lib/cli/arguments.ts";
import { COMMANDS } from "../lib/cli/commands.ts";
import { HTTP_LIMITS as HTTP } from "../lib/transport/http/limits.ts";
import { formatBytes as bytes, LIMITS } from "../lib/util/limits.ts";

export const REFERENCE = new URL("../docs/reference.md", import.meta.url);

const n = (amount: number): string => amount.toLocaleString("en");
const seconds = (ms: number): string => `${ms / 1000} s`;

function spell([name, { value }]: [string, Flags[string]]): string {
  return `\`--${name}${value?.replace(/^\[?/, "$&=") ?? ""}\``;
}

function table(heading: string[], rows: string[][]): string {
  return [heading, heading.map(() => "---"), ...rows]
    .map((cells) =>
      `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`
    )
    .join("\n");
}

function commands(): string {
  return table(
    ["Command", "Does", "Its own flags"],
    [...COMMANDS.values()].map(({ usage, summary, flags }) => [
      `\`${usage}\``,
      summary,
      Object.entries(flags).filter(([, { isOption }]) => !isOption).map(spell)
        .join(" "),
    ]),
  );
}

function options(): string {
  return table(
    ["Option", "Effect (and default)"],
    Object.entries(flagsOf("load", "call", "serve", "policy")).map((flag) => {
      const { help, alias } = flag[1];
      return [
        spell(flag),
        help.replaceAll("*", "\\*") + (alias ? `. Also \`--${alias}\`` : ""),
      ];
    }),
  );
}

// deno-fmt-ignore
function limits(): string {
  const L = LIMITS;
  return table(["What", "Limit"], [
    ["`SKILL.md` or the operator's file; a manifest; a schema", `${bytes(L.skillFileBytes)}; ${bytes(L.manifestBytes)}; ${bytes(L.schemaBytes)}`],
    ["Skills", `${n(L.skills)}, ${L.folderDepth} folders deep`],
    ["Nesting of any value; a pattern", `${L.nesting} levels; ${n(L.patternLength)} characters`],
    ["A message; a batch", `${bytes(L.messageBytes)} and ${n(L.messageValues)} values; ${L.batchMessages} messages`],
    ["A page of a reply", `${n(L.replyCharacters)} characters, ${n(L.replyBytes)} bytes or ${n(L.replyLines)} lines. \`--max-reply\` scales all three`],
    ["A file that is read; a code skill's output", `${bytes(L.fileBytes)}; ${bytes(L.outputBytes)}`],
    ["Calls running", `${L.runningCalls}, with half for one named caller and ${L.callsPerSkill} for one skill. The others wait`],
    ["Calls waiting", `${L.waitingCalls}. Whoever has the most loses the newest`],
    ["A TypeScript skill", `A heap of ${L.heapMegabytes} MB. Its process ends after ${L.idleSeconds} s idle`],
    ["A script's `args`; its `files`; its `skills`", `${bytes(L.argumentBytes)}; ${L.inputFiles} of ${bytes(L.inputFileBytes)}; ${L.runSkills}`],
    ["Memory of all runs", "Half of the machine's or the container's. The largest run is ended"],
    ["One run", `${L.runProcesses} processes, and files of ${bytes(L.runFileBytes)}. It must leave ${bytes(L.freeDiskBytes)} of disk, or a twentieth of a small one`],
    ["stdout or stderr", `${bytes(L.streamBytes)}, of which a reply shows the first and last ${n(L.shownCharacters)} characters. The last ${L.spilledStreams} long ones are kept`],
    ["Files in a reply", `${L.reportedFiles}, with ${L.linkedFiles} links and ${L.images} pictures of ${bytes(L.imageBytes)}`],
    ["One call's inputs", `${n(L.copiedFiles)} files and ${bytes(L.copiedBytes)}`],
    ["Closed files in the projects", `${L.closedFiles}`],
    ["Saves that can be undone", `${L.saves}, with ${bytes(L.undoBytes)} of old versions. Older ones are forgotten`],
    ["Jobs", `${L.jobsPerCaller} a caller and ${L.jobs} in all. A look waits ${L.jobWaitSeconds} s, and a stop ${L.stopSeconds} s`],
    ["Ended jobs that are remembered", `${L.endedJobs} a caller, for ${n(L.endedJobSeconds)} s`],
    ["One list of packages", `${n(L.listedPackages)} names, and ${bytes(L.packageBytes)} unless you name its skill`],
    ["Packages that calls install", `${L.requestedPackages} a call, ${L.installs} installs at once, and a cache of ${bytes(L.cacheBytes)}. After ${L.installWaitSeconds} s the call becomes a job`],
    ["A build; a silent git server", `${L.buildSeconds} s; ${L.gitSilenceSeconds} s`],
    ["A chain", `${L.chainLength} steps`],
    ["A workflow", `${bytes(L.workflowBytes)}, ${L.workflowSteps} steps, ${L.workflowNesting} levels, and ${n(L.expressions)} expressions of ${n(L.expressionLength)} characters`],
    ["A workflow's run", `${n(L.workflowCalls)} calls, ${L.workflowBranches} at once, ${n(L.workflowItems)} items in an \`each\`, ${L.attempts} attempts, ${n(L.expressionCost)} units of evaluation, and a \`resume\` of ${bytes(L.resumeBytes)}`],
    ["One skill's audit", `${n(L.auditFiles)} files, ${bytes(L.auditCodeBytes)} of code, ${bytes(L.auditShellBytes)} a shell script, and ${L.auditSeconds} s. The rest is \`not-analysed\``],
    ["Uploads and downloads", `${bytes(L.transferBytes)} an upload; ${L.callerTransfers} at once for a caller, and ${L.transfers} in all`],
    ["HTTP connections", `${n(HTTP.connections)}, with ${HTTP.pipelined} requests sent ahead on each, and ${n(HTTP.subscriptions)} subscriptions`],
    ["An HTTP request", `${bytes(HTTP.headerBytes)} of headers in ${seconds(HTTP.headersMs)}, and all of it in ${seconds(HTTP.requestMs)}`],
    ["An HTTP connection that is idle, or reads nothing", `${seconds(HTTP.idleMs)}; ${seconds(HTTP.stalledMs)}`],
    ["Bodies and unread replies", `${bytes(HTTP.callerBytes)} a caller and ${bytes(HTTP.totalBytes)} in all. The next request waits ${seconds(HTTP.waitMs)}. Past ${bytes(HTTP.ceilingBytes)}, the largest connection is ended`],
  ]);
}

/** The page, with each generated part as the code has it now. */
export function withGeneratedParts(page: string): string {
  for (const part of [commands, options, limits]) {
    const [start, end] = [`<!-- generated: ${part.name} -->`, "<!-- end -->"];
    page = page.replace(
      new RegExp(`${start}[^]*?${end}`),
      () =>
        [start, "<!-- deno-fmt-ignore -->", part(), end].join("\n\n").replace(
          "-->\n\n|",
          "-->\n|",
        ),
    );
  }
  return page;
}

if (import.meta.main) {
  Deno.writeTextFileSync(
    REFERENCE,
    withGeneratedParts(Deno.readTextFileSync(REFERENCE)),
  );
}
