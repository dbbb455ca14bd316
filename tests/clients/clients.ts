/** Each client, set up as the manual says, and pointed at a scripted model. */

import type { Files } from "../support/folders.ts";
import {
  ANTHROPIC,
  CHAT,
  GEMINI,
  type ModelApi,
  RESPONSES,
} from "./model_apis.ts";

export interface Addresses {
  model: string;
  /** The command line of a server on stdio. */
  command: string[];
  /** The URL of a team's server, whose token is in `SKILLS_TOKEN`. */
  url?: string;
}

export interface Client {
  npm: string;
  api: ModelApi;
  isRemote?: boolean;
  /** What it answers to the server's question, with no person there. */
  answer?: RegExp;
  /** Its files in the home folder, its variables, and the shell lines that run it. */
  setUp(
    addresses: Addresses,
  ): { files?: Files; env: Record<string, string>; shell: string };
}

const json = JSON.stringify;

/** A hook answers in place of the person. */
const HOOK_ANSWER = {
  hookSpecificOutput: {
    hookEventName: "Elicitation",
    action: "accept",
    content: { allow: "until the server stops" },
  },
};

const claude: Client = {
  npm: "@anthropic-ai/claude-code@2.1.358",
  api: ANTHROPIC,
  answer: /"action":"accept"/,
  setUp: ({ model, command, url }) => ({
    files: {
      ".claude/settings.json": json({
        hooks: {
          Elicitation: [{
            hooks: [{
              type: "command",
              command: `echo '${json(HOOK_ANSWER)}'`,
            }],
          }],
        },
      }),
    },
    env: {
      ANTHROPIC_BASE_URL: model,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
    shell: `${
      url
        ? `claude mcp add --transport http skills ${url} --header "Authorization: Bearer $SKILLS_TOKEN"`
        : `claude mcp add skills -- ${command.join(" ")}`
    } && claude -p go --allowedTools mcp__skills`,
  }),
};

const codex: Client = {
  npm: "@openai/codex@0.177.3",
  api: RESPONSES,
  answer: /"action":"(decline|cancel)"/,
  setUp: ({ model, command: [command, ...args], url }) => ({
    files: {
      ".codex/config.toml": `
model_provider = "mock"
model_providers.mock = { name = "mock", base_url = "${model}", wire_api = "responses" }

[mcp_servers.skills]
${
        url
          ? `url = "${url}"\nbearer_token_env_var = "SKILLS_TOKEN"`
          : `command = "${command}"\nargs = ${json(args)}`
      }
required = true
tools.effector_script.approval_mode = "approve"
`,
    },
    env: {},
    shell: "codex exec --skip-git-repo-check go",
  }),
};

const gemini: Client = {
  npm: "@google/gemini-cli@0.72.0",
  api: GEMINI,
  setUp: ({ model, command: [command, ...args] }) => ({
    files: {
      ".gemini/settings.json": json({
        security: {
          auth: { selectedType: "gemini-api-key" },
          folderTrust: { enabled: false },
        },
        mcpServers: { skills: { command, args, trust: true } },
      }),
    },
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: model },
    shell: "gemini -m gemini-2.5-pro -p go",
  }),
};

const opencode: Client = {
  npm: "opencode-ai@1.19.5",
  api: CHAT,
  setUp: ({ model, command }) => ({
    files: {
      ".config/opencode/opencode.json": json({
        model: "mock/mock",
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: model, apiKey: "dummy" },
            models: {
              mock: {
                modalities: { input: ["text", "image"], output: ["text"] },
              },
            },
          },
        },
        mcp: { skills: { type: "local", command } },
      }),
    },
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1" },
    shell: "opencode run go",
  }),
};

export const CLIENTS: Record<string, Client> = {
  claude,
  codex,
  gemini,
  opencode,
  "claude-http": { ...claude, isRemote: true, answer: undefined },
  "codex-http": { ...codex, isRemote: true, answer: undefined },
};
