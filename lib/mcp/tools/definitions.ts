/** The built-in tools as `tools/list` shows them. Their code is imported later. */

import type { CallContext } from "../../run/context.ts";
import { howToUseProjects } from "../../run/instructions.ts";
import { LIMITS } from "../../util/limits.ts";

/** A tool as `tools/list` shows it. */
export interface ToolDefinition {
  /** What to call it by. */
  name: string;
  /** The skill's own name, where that is not a valid tool name. */
  title?: string;
  /** What it does and when to use it. */
  description: string;
  /** The JSON Schema of its arguments. */
  inputSchema: ObjectSchema;
  /** The JSON Schema of a code skill's output. */
  outputSchema?: ObjectSchema;
  /** MCP's hints about its behaviour. */
  annotations?: Record<string, boolean>;
}

/** A JSON Schema for an object. */
export interface ObjectSchema {
  /** Always `"object"`. */
  type: string;
  /** The schema of each field. */
  properties: Record<string, Record<string, unknown>>;
  /** The fields that must be present. */
  required?: string[];
  /** Any other keyword. */
  [keyword: string]: unknown;
}

/** The annotations of a tool that changes nothing, and reaches nothing beyond the server. */
export const READ_ONLY = { readOnlyHint: true, openWorldHint: false };

const TYPE_NAME = { type: "string", minLength: 1, maxLength: 1000 };

export const DISCOVER: ToolDefinition = {
  name: "effector_discover",
  description:
    "Find skills by what they do (query), by the types they accept and produce, or by name. Filters combine. The best matches come first. Set brief: true, which costs a tenth of the tokens; effector_inspect has the details of one skill.",
  inputSchema: {
    type: "object",
    properties: {
      query: {
        type: "string",
        maxLength: 50_000,
        description: "The task, in a few words or in full",
      },
      brief: {
        type: "boolean",
        description: "Return only names, short descriptions and types",
      },
      input_type: {
        type: "string",
        maxLength: 1000,
        description: "A type you have, such as CodeDiff",
      },
      output_type: {
        type: "string",
        maxLength: 1000,
        description: "A type you want, such as Markdown or *Report",
      },
      name_pattern: {
        type: "string",
        description: "A regular expression for the name, in any letter case",
      },
      allowed_only: {
        type: "boolean",
        description: "Leave out skills whose permissions are not granted",
      },
      limit: {
        type: "integer",
        minimum: 0,
        description: "How many matches to return (8 if brief, else 50)",
      },
      offset: {
        type: "integer",
        minimum: 0,
        description: "How many matches to skip (0)",
      },
    },
  },
  annotations: READ_ONLY,
};

export const COMPOSE: ToolDefinition = {
  name: "effector_compose",
  description:
    "Find chains of skills that turn one type into another, shortest first. Run one with effector_run.",
  inputSchema: {
    type: "object",
    properties: {
      from_type: {
        ...TYPE_NAME,
        description: "The type you have, such as CodeDiff",
      },
      to_type: {
        ...TYPE_NAME,
        description: "The type you want, such as Notification",
      },
      max_depth: {
        type: "integer",
        minimum: 1,
        maximum: LIMITS.chainLength,
        description: "The most steps in a chain (3)",
      },
      limit: {
        type: "integer",
        minimum: 1,
        maximum: 1000,
        description: "How many chains to return (5)",
      },
      allowed_only: {
        type: "boolean",
        description: "Leave out skills whose permissions are not granted",
      },
    },
    required: ["from_type", "to_type"],
  },
  annotations: READ_ONLY,
};

export const INSPECT: ToolDefinition = {
  name: "effector_inspect",
  description:
    "Show one skill's types, schemas, permissions and metadata, and whether it is allowed. With no name, list skills.",
  inputSchema: {
    type: "object",
    properties: {
      tool_name: { type: "string", description: "The skill's name" },
    },
  },
  annotations: READ_ONLY,
};

export const RUN: ToolDefinition = {
  name: "effector_run",
  description:
    "Use one skill, or several as a chain or steps, in which each output is the next input. They are checked whole before any runs. A run stops at a skill that gives instructions: follow them, then send resume with your result as input.",
  inputSchema: {
    type: "object",
    properties: {
      skill: {
        type: "string",
        description: "The skill's name. Give this, chain, steps or resume",
      },
      chain: {
        type: "array",
        items: { type: "string" },
        maxItems: LIMITS.chainLength,
        description: "Skill names, in order",
      },
      steps: {
        type: "array",
        items: { type: "object" },
        description:
          "Each is {skill, params?, retry?, fallback?}, {skill, script, args?, stdin?}, {parallel: [steps]} or {conditional: {predicate, then, else?}}, and may have an id and each: LIST. In values, ${...} is CEL over input, output, item and earlier ids",
      },
      resume: {
        type: "string",
        description: "From a run that stopped at instructions",
      },
      input: {
        type: "object",
        description:
          "The first skill's input, as effector_inspect describes it",
      },
    },
  },
};

const INPUTS = {
  type: "array",
  items: { type: "string", minLength: 1, maxLength: 4096 },
  maxItems: 1000,
  description:
    "Files or folders of the project to copy into the workspace, under the same paths, so that they can be changed. A skill with network sees only these, which may be the workspace's too, and the files that args name",
};

export const RUN_WITH_INPUTS: ToolDefinition = {
  ...RUN,
  inputSchema: {
    type: "object",
    properties: { ...RUN.inputSchema.properties, inputs: INPUTS },
  },
};

export const VALIDATE: ToolDefinition = {
  name: "effector_validate",
  description:
    "Check a value against a type. Use it on what you produced from a skill's instructions, before you pass it on.",
  inputSchema: {
    type: "object",
    properties: {
      type: {
        type: "string",
        description: "The type's name, such as ReviewReport",
      },
      // Any value is accepted, and `additionalProperties` has it advertised as an object.
      value: {
        description: "The JSON object to check",
        additionalProperties: true,
      },
      skill: {
        type: "string",
        description: "Use the type as this skill defines it",
      },
    },
    required: ["type", "value"],
  },
  annotations: READ_ONLY,
};

export const READ: ToolDefinition = {
  name: "effector_read",
  description:
    "Read a skill's instructions, or one of its supporting files. With a folder or no path, list the files.",
  inputSchema: {
    type: "object",
    properties: {
      skill: { type: "string", description: "The skill's name" },
      path: {
        type: "string",
        maxLength: 4096,
        description:
          "The path inside the skill's folder, such as references/api.md",
      },
      instructions: {
        type: "boolean",
        description: "In place of path: get the skill's instructions",
      },
      arguments: {
        type: "string",
        description: "With instructions: what to apply the skill to",
      },
      blob: {
        type: "boolean",
        description: "Get the bytes of a file that is not text, as base64",
      },
      offset: {
        type: "integer",
        minimum: 0,
        description: "Characters of a text, or entries of the list, to skip",
      },
      limit: {
        type: "integer",
        minimum: 1,
        description: "The most characters, or entries, to return",
      },
    },
    required: ["skill"],
  },
  annotations: READ_ONLY,
};

/** With scripts on, it also reads what they write. */
export const READ_OR_WORKSPACE: ToolDefinition = {
  ...READ,
  description:
    "Read a skill's instructions, one of its supporting files or, with no skill, a file in the workspace where scripts run. With a folder or no path, list the files.",
  inputSchema: { type: "object", properties: READ.inputSchema.properties },
};

const SCRIPT: ToolDefinition = {
  name: "effector_script",
  description:
    "Run one of a skill's scripts in a sandbox. Its working directory is the workspace, which lasts between calls, as do HOME and /tmp. The reply has its output, the files that it changed, and new images.",
  inputSchema: {
    type: "object",
    properties: {
      skill: { type: "string", description: "The skill's name" },
      script: {
        type: "string",
        maxLength: 4096,
        description:
          "The path inside the skill's folder, such as scripts/run.py",
      },
      args: {
        type: "array",
        items: { type: "string" },
        description: "Its arguments, one an item. No shell reads them",
      },
      stdin: { type: "string", description: "Its standard input" },
      files: {
        type: "object",
        additionalProperties: {
          anyOf: [{ type: "string" }, {
            type: "object",
            properties: { base64: { type: "string" } },
            required: ["base64"],
          }],
        },
        description:
          'Files to write in the workspace first: {"PATH": "text"} or {"PATH": {"base64": "..."}}. Given alone, they are only written',
      },
      inputs: INPUTS,
      cwd: {
        type: "string",
        maxLength: 4096,
        description:
          'The working directory: a folder of the workspace, or of the project, as in "project" or "project/src". In the project it has no network',
      },
      background: {
        type: "boolean",
        description:
          "For a server or long work: answer at once with a job for effector_job",
      },
    },
  },
};

export const SCRIPT_OR_CODE: ToolDefinition = {
  ...SCRIPT,
  inputSchema: {
    type: "object",
    properties: {
      ...SCRIPT.inputSchema.properties,
      code: {
        type: "string",
        description:
          "Your own code, in place of script. It can import the skill's modules and packages, finds the skill's folder in SKILL_DIR, and has no network unless the operator granted it the skill's",
      },
      language: {
        type: "string",
        enum: ["python", "bash", "javascript"],
        description: "The language of code",
      },
      skills: {
        type: "array",
        items: { type: "string" },
        maxItems: LIMITS.runSkills,
        description:
          "For code: the skills that it uses, beside or in place of skill. skill://NAME in args becomes that one's folder",
      },
    },
  },
};

export const SCRIPT_OR_CODE_WITH_PACKAGES: ToolDefinition = {
  ...SCRIPT,
  inputSchema: {
    type: "object",
    properties: {
      ...SCRIPT_OR_CODE.inputSchema.properties,
      packages: {
        type: "array",
        items: { type: "string" },
        maxItems: LIMITS.requestedPackages,
        description:
          'For code: packages to install first, such as ["geopandas", "npm:three"]',
      },
    },
  },
};

export const JOB: ToolDefinition = {
  name: "effector_job",
  description:
    "Get a background job's status, files and new output, or stop it. With no job, list yours.",
  inputSchema: {
    type: "object",
    properties: {
      job: { type: "string", description: "From effector_script" },
      wait: {
        type: "number",
        minimum: 0,
        description: "Seconds to wait for its end, up to 50",
      },
      stop: { type: "boolean", description: "End it" },
    },
  },
  annotations: {
    readOnlyHint: false,
    destructiveHint: false,
    openWorldHint: false,
  },
};

export const SAVE: ToolDefinition = {
  name: "effector_save",
  description:
    "Copy files from the workspace into the user's project, at the same paths. A file that came by inputs goes back where it came from. To replace a file, or to write a path with a dot-name, name that very file: a folder brings only new files.",
  inputSchema: {
    type: "object",
    properties: {
      paths: {
        ...INPUTS,
        minItems: 1,
        description: "Files or folders of the workspace",
      },
      to: {
        type: "string",
        maxLength: 4096,
        description: "A folder of a project, below which they go instead",
      },
    },
    required: ["paths"],
  },
  annotations: {
    readOnlyHint: false,
    destructiveHint: true,
    openWorldHint: false,
  },
};

/** The built-in tools that a server with these settings has. */
export function builtInDefinitions(
  { settings, scripts, access }: Pick<
    CallContext,
    "settings" | "scripts" | "access"
  >,
): ToolDefinition[] {
  if (!settings.scripts) {
    return [DISCOVER, COMPOSE, INSPECT, RUN, VALIDATE, READ];
  }
  const withCode = settings.install || settings.commonPackages === "on-demand"
    ? SCRIPT_OR_CODE_WITH_PACKAGES
    : SCRIPT_OR_CODE;
  const script = settings.scripts === "any" ? withCode : SCRIPT;
  const projects = scripts?.projectsOf(access.caller) ?? [];
  const always = [
    DISCOVER,
    COMPOSE,
    INSPECT,
    RUN_WITH_INPUTS,
    VALIDATE,
    READ_OR_WORKSPACE,
  ];
  if (projects.length === 0) return [...always, script, JOB];
  const description = `${script.description} ${howToUseProjects(projects)}`;
  return [...always, { ...script, description }, JOB, SAVE];
}
