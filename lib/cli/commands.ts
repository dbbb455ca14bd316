import {
  type Arguments,
  type Flags,
  flagsOf,
  JSON_FLAG,
  pickFlags,
} from "./arguments.ts";

export interface Command {
  readonly usage: string;
  readonly summary: string;
  readonly flags: Flags;
  /** Only the command in use is loaded. Its `run` resolves with the exit code. */
  load(): Promise<{ run(args: Arguments): number | Promise<number> }>;
}

const GRANT_FLAGS: Flags = {
  "host": {
    value: "HOST",
    help: "A host or host:port that its scripts may reach",
  },
  "private-host": {
    value: "HOST",
    help: "The same, even at a private address",
  },
  "secret": {
    value: "NAME:HOST",
    help: "A key that it may send to a host, and never sees",
  },
  "env": {
    value: "NAME",
    help: "One of the server's variables, or with NAME=VALUE a setting",
  },
  "read": { value: "PATH", help: "A file or folder to read" },
  "write": { value: "PATH", help: "A file or folder to read and write" },
  "package": {
    value: "NAME",
    help: "A package, such as geopy or npm:three. With no skill, for all",
  },
  "project": {
    value: "read|write",
    help: "The project and its network together",
  },
  "agent-code": { help: "Its hosts and secrets, for the agent's own code too" },
  "run": { value: "PROGRAM", help: "A program that its manifest declares" },
  "sys": {
    value: "KIND",
    help: "System information that its manifest declares",
  },
};

export const SERVE: Command = {
  usage: "[dir...]",
  summary: "Serve the skills under some folders over MCP",
  flags: flagsOf("call", "serve"),
  load: () => import("./commands/serve.ts"),
};

export const COMMANDS: ReadonlyMap<string, Command> = new Map(
  Object.entries<Command>({
    add: {
      usage: "add <source>",
      summary: "Fetch skills, show what they need, install packages and pin",
      flags: {
        skill: { value: "NAME,...", help: "Add only these skills" },
        ref: { value: "REF", help: "The branch, tag or commit to take" },
        list: { help: "Show the source's skills, and change nothing" },
        editable: {
          help: "Serve a folder of your own without pinning its files",
        },
        verbose: { help: "Show all that each skill's files need" },
        ...pickFlags("project", "workspace"),
        yes: {
          alias: "y",
          help: "Ask nothing, and grant no variable, secret or path",
        },
      },
      load: () => import("./commands/add.ts"),
    },
    allow: {
      usage: "allow <skill>",
      summary: "Grant a skill something, or show what it has and lacks",
      flags: GRANT_FLAGS,
      load: () => import("./commands/allow.ts"),
    },
    revoke: {
      usage: "revoke <skill>",
      summary: "Take a grant back",
      flags: GRANT_FLAGS,
      load: () => import("./commands/revoke.ts"),
    },
    remove: {
      usage: "remove <skill|source>...",
      summary: "Take out a skill or a source, with its grants and secrets",
      flags: {
        yes: { alias: "y", help: "Delete its home folder without asking" },
      },
      load: () => import("./commands/remove.ts"),
    },
    clean: {
      usage: "clean",
      summary: "Delete the checkouts and packages that are not used",
      flags: {
        data: {
          help:
            "Also old workspaces, and the folders of skills and callers that are gone",
        },
        verbose: { help: "Name each folder of packages" },
        yes: { alias: "y", help: "Delete without asking" },
      },
      load: () => import("./commands/clean.ts"),
    },
    run: {
      usage: "run <skill> <script> [-- args]",
      summary: "Run one script in the sandbox",
      flags: {
        cwd: { value: "DIR", help: "A folder of the workspace, or project" },
        input: {
          value: "PATH",
          help: "Copy this from the project into the workspace first",
        },
        ...pickFlags("timeout", "max-memory"),
      },
      load: () => import("./commands/run.ts"),
    },
    sync: {
      usage: "sync",
      summary: "Fetch the pinned skills and packages, or update them",
      flags: {
        update: {
          value: "[NAME]",
          help: "Fetch what is new, of every source or of one",
        },
        yes: {
          alias: "y",
          help: "Ask nothing, and take no update that has a finding",
        },
      },
      load: () => import("./commands/sync.ts"),
    },
    undo: {
      usage: "undo",
      summary: "Take back the last save in the project",
      flags: {
        list: { help: "Show the saves, and change nothing" },
        ...pickFlags("project"),
      },
      load: () => import("./commands/undo.ts"),
    },
    doctor: {
      usage: "doctor [dir...]",
      summary: "Say what the machine and each skill still lack",
      flags: JSON_FLAG,
      load: () => import("./commands/doctor.ts"),
    },
    check: {
      usage: "check [dir...]",
      summary: "Report what is wrong with each skill",
      flags: { strict: { help: "Exit 1 on warnings too" }, ...JSON_FLAG },
      load: () => import("./commands/check.ts"),
    },
    list: {
      usage: "list [dir...]",
      summary: "Show each skill's types and permissions",
      flags: JSON_FLAG,
      load: () => import("./commands/list.ts"),
    },
    audit: {
      usage: "audit [dir...] [skill...]",
      summary: "Show what each skill's files need, without running them",
      flags: {
        strict: { help: "Exit 1 on an undeclared need or a finding" },
        propose: { help: "Print an operator's file that grants the needs" },
        ...JSON_FLAG,
      },
      load: () => import("./commands/audit.ts"),
    },
    lock: {
      usage: "lock",
      summary: "Pin each skill's files in effector.lock",
      flags: {
        check: { help: "Write nothing, and exit 1 if a skill has changed" },
        update: { value: "NAME", help: "Accept one skill as it is now" },
        ...JSON_FLAG,
      },
      load: () => import("./commands/lock.ts"),
    },
    call: {
      usage: "call [dir] <tool> [JSON]",
      summary: "Call one tool, with JSON given here or on stdin",
      flags: { ...flagsOf("call"), ...JSON_FLAG },
      load: () => import("./commands/call.ts"),
    },
    graph: {
      usage: "graph [dir...]",
      summary: "Draw the types and the skills between them",
      flags: {
        format: { value: "mermaid|svg", help: "What to print (mermaid)" },
        from: { value: "TYPE", help: "With --to, highlight the best chain" },
        to: { value: "TYPE", help: "The type that the chain must reach" },
        workflow: { value: "NAME", help: "Draw this workflow's steps instead" },
        ...JSON_FLAG,
      },
      load: () => import("./commands/graph.ts"),
    },
    prepare: {
      usage: "prepare [dir...] [skill...]",
      summary: "Install the Python and npm packages that skills need",
      flags: {
        upgrade: {
          help: "Choose the newest versions, whatever the lock holds",
        },
        ...JSON_FLAG,
      },
      load: () => import("./commands/prepare.ts"),
    },
    init: {
      usage: "init <skill-dir>",
      summary: "Start a skill, or a manifest for an existing one",
      flags: {
        code: {
          value: "[python]",
          help: "Make it a code skill, in TypeScript or Python",
        },
        ...JSON_FLAG,
      },
      load: () => import("./commands/init.ts"),
    },
    token: {
      usage: "token [NAME]",
      summary: "Make a token, and the table that lets its caller in",
      flags: JSON_FLAG,
      load: () => import("./commands/token.ts"),
    },
  }),
);
