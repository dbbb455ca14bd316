import { type JsonObject, mapValues } from "../util/json.ts";

/** One of the 40 types that every Effector tool knows by name. */
export interface StandardType {
  readonly schema: JsonObject;
  readonly aliases?: readonly string[];
  readonly subtypeOf?: string;
}

type Fields = Record<string, JsonObject>;

const of = (type: string | string[]) => (description: string): JsonObject => ({
  type,
  description,
});
const text = of("string");
const integer = of("integer");
const number = of("number");
const boolean = of("boolean");
const map = of("object");

function choice(description: string, ...values: string[]): JsonObject {
  return { type: "string", enum: values, description };
}

function list(description: string, items: JsonObject): JsonObject {
  return { type: "array", items, description };
}

function record(
  description: string,
  required: Fields,
  optional: Fields = {},
): JsonObject {
  const properties = { ...required, ...optional };
  return {
    type: "object",
    description,
    properties,
    required: Object.keys(required),
  };
}

const ANY = {};
const TEXT = { type: "string" };
const MAP = { type: "object" };

const severity = choice(
  "How serious it is",
  "critical",
  "high",
  "medium",
  "low",
  "info",
);
const provider = text("Hosting service, such as github");
const repo = text("Repository, as owner/name");
const url = text("Web address");
const baseBranch = text("Branch the change goes into");
const headBranch = text("Branch that holds the change");
const confidence = number("How sure the producer is, from 0 to 1");
const tokenEnvVar = text("Name of the variable that holds the token");
const title = text("Title");
const line = integer("Line number, from 1");

// Callers often leave fields out of these inner parts, so each part requires
// only its first field.
const fileDiff = record("The changes to one file", {
  path: text("Path after the change"),
}, {
  hunks: text("The changed lines, as unified diff hunks"),
  status: choice(
    "What happened to the file",
    "added",
    "modified",
    "deleted",
    "renamed",
  ),
  oldPath: text("Path before a rename"),
});
const patch = record("An edit to one file", { path: text("File to edit") }, {
  content: text("New content"),
  operation: choice("What to do to the file", "create", "modify", "delete"),
});
const finding = record("One observation", { message: text("What is wrong") }, {
  severity,
  location: record("Where it is", { path: text("File") }, { line }),
  suggestion: text("How to put it right"),
});
const vulnerability = record("One weakness", { title }, {
  id: text("Identifier, such as a CVE"),
  severity,
  cwe: text("Weakness class, such as CWE-798"),
  description: text("What it allows"),
  remediation: text("How to close it"),
});
const lintIssue = record(
  "One broken rule",
  { message: text("What is wrong") },
  {
    rule: text("Name of the rule"),
    severity,
    file: text("File"),
    line,
    column: integer("Column, from 1"),
  },
);
const testFailure = record("One failed test", {
  test: text("Name of the test"),
}, {
  message: text("Why it failed"),
  stack: text("Stack trace"),
});

const review = {
  findings: list("What the review found", finding),
  severity,
  summary: text("The verdict in a few sentences"),
};
const score = number("Overall mark");
const message = text("What to tell the reader");

const SCHEMAS: Record<string, JsonObject> = {
  String: record("Plain text", { text: text("The text") }, {
    encoding: text("Character encoding"),
  }),
  Markdown: record(
    "A Markdown document",
    { content: text("Markdown source") },
    { title },
  ),
  // `additionalProperties` refuses nothing here, but has `data` advertised as
  // an object.
  JSON: record("Any JSON value", {
    data: { description: "The value", additionalProperties: true },
  }, {
    schema: map("JSON Schema of the value"),
  }),
  StructuredData: record("A JSON object", { data: map("The object") }, {
    schema: map("JSON Schema of the object"),
  }),
  FilePath: record("A place on disk", {
    path: text("Absolute or relative path"),
  }, {
    exists: boolean("Whether anything is there"),
    type: choice("What is there", "file", "directory"),
    mimeType: text("Media type of the file"),
  }),
  URL: record("A web address", { href: text("The whole address") }, {
    protocol: text("Scheme, such as https:"),
  }),
  TextDocument: record("A document in a named format", {
    content: text("Source of the document"),
    format: choice(
      "Markup it uses",
      "plain",
      "markdown",
      "html",
      "rst",
      "latex",
    ),
  }, { title, metadata: map("Facts about the document") }),
  DataTable: record("Rows under column headings", {
    headers: list("Column names", TEXT),
    rows: list("One list of cells per row", { type: "array", items: ANY }),
  }, { types: list("Type of each column", TEXT) }),
  ImageRef: record("An image, by address, path or content", {
    mimeType: text("Media type, such as image/png"),
  }, {
    url,
    path: text("File that holds the image"),
    base64: text("The bytes, in Base64"),
    width: number("Width in pixels"),
    height: number("Height in pixels"),
  }),
  CodeDiff: record("Changes to source files", {
    files: list("The changed files", fileDiff),
  }, { baseBranch, headBranch, repository: repo }),
  CodeSnippet: record("A piece of source code", {
    code: text("The code"),
    language: text("Programming language"),
  }, {
    path: text("File it comes from"),
    startLine: integer("First line, from 1"),
    endLine: integer("Last line"),
  }),
  PatchSet: record("Edits to apply together", {
    patches: list("The edits", patch),
    description: text("What the edits do"),
  }),
  RepositoryRef: record("Points to a repository", {
    owner: text("User or organisation"),
    repo: text("Repository name"),
  }, {
    provider,
    ref: text("Branch, tag or commit"),
    url,
  }),
  IssueRef: record("Points to an issue", {
    id: of(["string", "integer"])("Number or key of the issue"),
  }, { repo, provider, url }),
  PullRequestRef: record("Points to a pull request", {
    number: integer("Number of the pull request"),
  }, { repo, provider, title, headBranch, baseBranch, url }),
  CommitRef: record("Points to a commit", { sha: text("Commit hash") }, {
    repo,
    message: text("Commit message"),
    author: text("Who wrote it"),
    timestamp: text("When it was made"),
  }),
  ReviewReport: record("The result of a review", review, { score }),
  SecurityReport: record("The result of a security review", {
    ...review,
    vulnerabilities: list("Weaknesses found", vulnerability),
    riskLevel: choice(
      "Overall risk",
      "critical",
      "high",
      "medium",
      "low",
      "none",
    ),
  }, { score }),
  LintReport: record("The result of a linter", {
    issues: list("Broken rules", lintIssue),
    total: integer("Number of issues"),
    errorCount: integer("Issues that are errors"),
    warningCount: integer("Issues that are warnings"),
    passedChecks: integer("Checks that found nothing"),
  }),
  Summary: record("A short account of something longer", {
    text: text("The summary"),
    keyPoints: list("The main points", TEXT),
    confidence,
    wordCount: integer("Words in the summary"),
  }),
  TranslatedText: record("A translation", {
    text: text("The translated text"),
    sourceLanguage: text("Language translated from"),
    targetLanguage: text("Language translated into"),
    confidence,
  }),
  Notification: record("A message for people", { message }, {
    channel: text("Where it goes"),
    level: choice("Tone of the message", "info", "success", "warning", "error"),
    attachments: list("Extra material", MAP),
  }),
  SlackMessage: record("A message for Slack", {
    message,
    channel: text("Slack channel"),
    text: text("Text as Slack shows it"),
  }, {
    blocks: list("Block Kit blocks", ANY),
    thread_ts: text("Thread to reply in"),
  }),
  DiscordMessage: record("A message for Discord", {
    message,
    channelId: text("Discord channel"),
    content: text("Text as Discord shows it"),
  }, {
    embeds: list("Rich embeds", ANY),
  }),
  OperationStatus: record("How an action ended", {
    success: boolean("Whether it worked"),
  }, {
    exitCode: integer("Exit code of the process"),
    stdout: text("Standard output"),
    stderr: text("Standard error"),
    duration: number("Time taken"),
    message: text("What happened"),
  }),
  TestResult: record("The result of a test run", {
    passed: integer("Tests that passed"),
    failed: integer("Tests that failed"),
    skipped: integer("Tests that did not run"),
    total: integer("All tests"),
    duration: number("Time taken"),
  }, {
    failures: list("The failed tests", testFailure),
    coverage: number("Share of the code that ran"),
  }),
  DeploymentStatus: record("Where a deployment stands", {
    status: choice(
      "Current state",
      "pending",
      "running",
      "success",
      "failed",
      "cancelled",
      "degraded",
    ),
  }, {
    environment: text("Target, such as staging"),
    version: text("Version deployed"),
    url,
    timestamp: text("When this state was reached"),
    logs: text("Log output"),
  }),

  // Context types: what a skill expects of its surroundings.
  GitHubCredentials: record("Access to GitHub", { tokenEnvVar }, {
    scopes: list("Scopes the token has", TEXT),
  }),
  SlackCredentials: record("Access to Slack", { tokenEnvVar }),
  AWSCredentials: record("Access to AWS", {}, {
    region: text("AWS region"),
    profileEnvVar: text("Name of the variable that holds the profile"),
  }),
  GenericAPIKey: record("A key for some service", {
    service: text("Name of the service"),
    envVar: text("Name of the variable that holds the key"),
  }),
  APICredentials: record("How to sign in to a service", {
    service: text("Name of the service"),
    authMethod: text("Way of signing in, such as oauth"),
  }),
  Docker: record("A Docker set-up", {}, {
    registryUrl: text("Image registry"),
    platform: text("Target, such as linux/amd64"),
  }),
  Kubernetes: record("A Kubernetes cluster", {}, {
    namespace: text("Namespace to work in"),
    contextName: text("Context in the kubeconfig"),
    kubeconfigEnvVar: text(
      "Name of the variable that points to the kubeconfig",
    ),
  }),
  Repository: record("The repository being worked on", { url }, {
    branch: text("Current branch"),
    provider,
    defaultBranch: text("Main branch"),
  }),
  CodingStandards: record("Rules the code follows", {}, {
    rules: list("The rules", MAP),
    linter: text("Linter that enforces them"),
    style: text("Style guide"),
    language: text("Programming language"),
  }),
  ShellEnvironment: record("Where commands run", {}, {
    workingDirectory: text("Folder to run in"),
    env: map("Environment variables"),
    timeout: number("Time allowed"),
  }),
  UserPreferences: record("How the user likes answers", {}, {
    language: text("Human language"),
    timezone: text("Time zone"),
    verbosity: text("How much detail to give"),
  }),
  ConversationHistory: record("What has been said so far", {
    messages: list("Messages, oldest first", MAP),
    tokenCount: integer("Their size in tokens"),
  }),
  PromptContext: record("Values for a prompt template", {
    variables: map("Values by name"),
  }),
};

const RELATIONS: Record<string, Omit<StandardType, "schema">> = {
  String: { aliases: ["PlainText", "TextString"] },
  Markdown: { aliases: ["MarkdownReport", "MarkdownContent"] },
  JSON: { aliases: ["JSONResult", "JSONPayload"] },
  SecurityReport: { subtypeOf: "ReviewReport" },
  SlackMessage: { subtypeOf: "Notification" },
  DiscordMessage: { subtypeOf: "Notification" },
};

export const STANDARD_TYPES: Readonly<Record<string, StandardType>> = mapValues(
  SCHEMAS,
  (schema, name) => ({ schema, ...RELATIONS[name] }),
);
