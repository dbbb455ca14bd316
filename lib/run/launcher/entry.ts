/**
 * The launcher is a trusted child of the server with all of Deno's permissions,
 * which the sandbox needs. This module is its entry, in the source and in a
 * bundle, where it is a chunk of its own because it is only imported late.
 */

export const ENTRY_URL: string = import.meta.url;

/** Holds the launcher's own arguments, until it has started again without the server's variables. */
export const COMMAND_VARIABLE = "EFFECTOR_LAUNCHER_ARGUMENTS";

/** What finds programs and folders, and what uv, npm and the proxy need to reach the network. */
const KEPT =
  /^(PATH|HOME|PWD|USER|TMPDIR|TZ|LANG|NETRC|JSR_URL|OTEL_DENO|CLAUDE_PROJECT_DIR|NODE_(AUTH_TOKEN|EXTRA_CA_CERTS)|GIT_SSL_CAINFO|PIP_CERT|GIT_CONFIG_\w+|\w+_(PROXY|CA_BUNDLE)|(XDG|DENO|SSL|UV|NPM|PYENV|ASDF|MISE|VOLTA)_\w+)$/i;

/**
 * A server that may not read its own variables cannot choose which to pass on, and
 * a process shows those that it started with for as long as it lives. So the
 * launcher first replaces itself with one that has only those that it needs.
 */
export async function runLauncher(entryUrl: string): Promise<never> {
  const args = Deno.env.get(COMMAND_VARIABLE);
  if (args === undefined) {
    return await (await import("./serve_requests.ts")).serveRequests(entryUrl);
  }

  const kept = Object.entries(Deno.env.toObject()).filter(([name]) =>
    KEPT.test(name)
  );
  const [argv, env] = [
    [Deno.execPath(), ...JSON.parse(args)],
    kept.map((pair) => pair.join("=")),
  ]
    .map((texts) => texts.map((text) => new TextEncoder().encode(`${text}\0`)));
  const pointersTo = (
    texts: Uint8Array<ArrayBuffer>[],
  ): BigUint64Array<ArrayBuffer> =>
    BigUint64Array.of(
      ...texts.map((text) =>
        Deno.UnsafePointer.value(Deno.UnsafePointer.of(text))
      ),
      0n,
    );
  Deno.dlopen(
    Deno.build.os === "darwin" ? "/usr/lib/libSystem.B.dylib" : "libc.so.6",
    {
      execve: { parameters: ["buffer", "buffer", "buffer"], result: "i32" },
    },
  ).symbols.execve(argv[0], pointersTo(argv), pointersTo(env));
  throw new Error(
    `The launcher could not start again with ${
      argv.length + env.length
    } arguments and variables.`,
  );
}

if (Deno.mainModule === ENTRY_URL) void runLauncher(ENTRY_URL);
