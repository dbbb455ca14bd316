import { existsSync } from "node:fs";
import { join } from "node:path";
import { requiresOf } from "../../audit/requires.ts";
import type { Skill } from "../../skills/skill.ts";
import { quote, shellWord } from "../../util/text.ts";
import type { Job, ScriptResult } from "./messages.ts";

/** Sentences on why a script may have failed, and what the operator can do. */
export function knownCauses(
  skill: Skill,
  { program, folder, packages, env }: Job,
  { exitCode, stdout, stderr, refusedHosts }: ScriptResult,
  declared: boolean,
): string[] {
  const table = `[skills.${skill.name}] in the operator's file (--config)`;
  const grant = (key: string, items: readonly string[]): string =>
    declared
      ? `The operator can add permissions = { ${key} = ${
        JSON.stringify(items)
      } } under ${table}.`
      : "Code that is sent with a call gets none of the skill's permissions.";
  const causes: string[] = [];
  // Many scripts print a failed request and still exit with 0.
  if (refusedHosts.length > 0) {
    const hosts = refusedHosts.map((host) => host.replace(/:(80|443)$/, ""));
    causes.push(
      `The sandbox refused the connection to ${hosts.join(", ")}. ${
        grant("network-hosts", hosts)
      }`,
    );
  }
  if (exitCode === 0) return causes;

  const said = `${stderr}\n${stdout.slice(-2000)}`;
  const found = (pattern: RegExp): string | undefined =>
    pattern.exec(said)?.slice(1).find(Boolean);
  const module = found(/No module named '([\w]+)/);
  // Many scripts catch the ImportError, and print the command instead.
  if (module || /\bpip3? install /.test(said)) {
    const prepare = `\`effector-serve prepare DIR ${shellWord(skill.name)}\``;
    causes.push(
      `${
        module
          ? `The Python module ${module} is not installed`
          : "A Python package may be missing"
      }. The operator can ${
        existsSync(join(folder, ".venv"))
          ? "install it in the skill's .venv."
          : packages.length > 0
          ? `run ${prepare}. If the skill does not declare that package, first add it to packages under ${table}.`
          : `install it for python3, or add its package to packages under ${table} and run ${prepare}.`
      }`,
    );
  }
  const npm = found(/Cannot find (?:module|package) '([@\w][^']{0,200})'/) ??
    found(/npm package not found in cache: "(\S{1,200})"/) ??
    found(/Import "(\S{1,200})" not a dependency/);
  if (npm) {
    causes.push(
      `The package ${
        quote(npm)
      } is not installed. The operator can run \`npm install\` in the skill's folder.`,
    );
  }
  const isCrlf = "file" in program && /\$'[^'\n]*\\r'|\r: /.test(stderr);
  const command = found(/ (\S{1,200}): (?:command )?not found$/m) ??
    found(/in _execute_child\n.*\nFileNotFoundError: .* '(\S{1,200})'$/m) ??
    found(/\bspawn(?:Sync)? (\S{1,200}) ENOENT/);
  if (isCrlf) {
    causes.push(
      "The script has Windows line ends (CRLF), which a shell cannot read. Save it with LF.",
    );
  } else if (command) {
    causes.push(
      `The program ${
        quote(command)
      } was not found. The operator can install it outside the home folder, on the server's PATH.`,
    );
  }
  if (
    refusedHosts.length === 0 &&
    /EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED|failure in name resolution|Network is unreachable/
      .test(said)
  ) {
    const host = found(/getaddrinfo \w+ ([\w.-]+)|ECONNREFUSED ([\d.]+:\d+)/);
    causes.push(
      `A script reaches only its skill's hosts, and only through the proxy in HTTPS_PROXY. ${
        grant("network-hosts", [host ?? "HOST"])
      }`,
    );
  }
  if (said.includes("Read-only file system")) {
    causes.push(
      "A script can write only in the workspace, which is its working directory, and in its skill's declared paths.",
    );
  }
  const withheld = requiresOf(skill).env.filter((name) =>
    !Object.hasOwn(env, name)
  );
  if (withheld.length > 0) {
    causes.push(
      `The skill requires ${
        withheld.join(", ")
      }, which the script was not given: it must be both set for the server and granted. ${
        grant("env-read", withheld)
      }`,
    );
  }
  return causes;
}
