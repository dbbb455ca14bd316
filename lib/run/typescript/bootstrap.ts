/**
 * The trusted code in a child process. Each function is sent there as source
 * text, so neither may use anything from outside its own body.
 */

/** The first line on the child's stdin. Calls follow, one on each line. */
export interface ChildSetup {
  /** The URL of the skill's thread. It comes here, as a command line may be short. */
  readonly host: string;
  /** Its URL. In the sandbox, this is relative to `SKILL_DIR`. */
  readonly entry: string;
  readonly permissions: Deno.PermissionOptionsObject;
  /** The child's private DENO_DIR. In the sandbox it has none. */
  readonly cache?: string;
  /** In the sandbox: the folder from which the skill's relative paths start. */
  readonly cwd?: string;
  /** In the sandbox: the skill may read and write the folder that holds the call's inputs. */
  readonly hasInputs?: boolean;
  /** Starts each reply line, to tell it from anything else on stdout. */
  readonly marker: string;
  readonly maxOutput: number;
}

/** Without `input` this only asks whether the skill's thread still responds. */
export interface ChildCall {
  readonly id: number;
  readonly input?: unknown;
}

/** Without `id`, the error ends the child and every call in it. */
export interface ChildReply {
  readonly id?: number;
  readonly json?: string;
  readonly error?: string;
  readonly tooLarge?: boolean;
}

/**
 * The child's main thread. It runs no skill code, so it sees the end of stdin
 * even while the skill spins: no child outlives the server.
 */
async function relay(): Promise<void> {
  const encoder = new TextEncoder();
  let setup: ChildSetup | undefined;
  let worker: Worker | undefined;

  // The server may have no right to write, so the child clears up for itself.
  function removeCache(): void {
    try {
      if (setup?.cache) Deno.removeSync(setup.cache, { recursive: true });
    } catch { /* Gone already. */ }
  }

  function exit(): never {
    removeCache();
    Deno.exit(0);
  }

  function reply(message: ChildReply): void {
    const bytes = encoder.encode(
      `\n${setup?.marker}${JSON.stringify(message)}\n`,
    );
    try {
      for (let sent = 0; sent < bytes.length;) {
        sent += Deno.stdout.writeSync(bytes.subarray(sent));
      }
    } catch {
      exit();
    }
    if (message.id === undefined) exit();
  }

  /** Only the launcher knows where the skill's copy lies, and where the proxy listens. */
  function inSandbox(given: ChildSetup): ChildSetup {
    const inputs = given.hasInputs ? [Deno.cwd(), "/workspace"] : [];
    try {
      if (given.cwd) Deno.chdir(given.cwd);
    } catch { /* No declared path starts there. */ }
    const folder = Deno.env.get("SKILL_DIR")!;
    const url = `file://${
      folder.split("/").map(encodeURIComponent).join("/")
    }/`;
    const { read, write, net } = given.permissions as Record<string, string[]>;
    const proxy = new URL(Deno.env.get("HTTP_PROXY")!).host;
    return {
      ...given,
      entry: new URL(given.entry, url).href,
      permissions: {
        ...given.permissions,
        read: [folder, ...inputs, ...read || []],
        write: given.hasInputs ? [...inputs, ...write || []] : write,
        net: Array.isArray(net) ? [proxy, ...net] : net,
      },
    };
  }

  function start({ host, permissions }: ChildSetup): Worker {
    // Not inline: `deno` is missing from the stable type of these options.
    const options = { type: "module", deno: { permissions } } as const;
    const started = new Worker(host, options);
    started.onmessage = ({ data }) =>
      data === "tidy" ? removeCache() : reply(Object(data));
    started.onerror = (event) => {
      event.preventDefault();
      reply({ error: event.message });
    };
    started.postMessage(JSON.stringify(setup));
    // A skill that never finishes loading never asks for this.
    setTimeout(removeCache, 200);
    return started;
  }

  let partial = "";
  const decoder = new TextDecoder();
  try {
    for await (const chunk of Deno.stdin.readable) {
      const [first, ...rest] = decoder.decode(chunk, { stream: true }).split(
        "\n",
      );
      const lines = [partial + first, ...rest];
      partial = lines.pop() ?? "";
      for (const line of lines) {
        if (setup) (worker ??= start(setup)).postMessage(line);
        else {
          const given: ChildSetup = JSON.parse(line);
          setup = given.cache ? given : inSandbox(given);
        }
      }
    }
  } catch (error) {
    reply({ error: String(error) });
  }
  exit();
}

/** The skill's thread, which holds only the declared permissions. */
function host(scope: Pick<Worker, "postMessage" | "addEventListener">): void {
  const post = scope.postMessage.bind(scope);
  const describe = (error: unknown): string =>
    (error instanceof Error
      ? `${error.name}: ${error.message}${
        // `fetch` says only that it failed, and keeps the reason here.
        error.cause instanceof Error ? ` (${error.cause.message})` : ""}`
      : typeof error === "string"
      ? error
      : Deno.inspect(error)).slice(0, 2000);

  Object.assign(console, {
    log: console.error,
    info: console.error,
    debug: console.error,
  });
  // In a worker these would end the thread and tell nobody.
  const leave = (name: string) => (code?: unknown): never => {
    post({ error: `it called ${name}(${code ?? ""})` });
    throw new Error(`${name} is not available`);
  };
  Object.defineProperty(Deno, "exit", { value: leave("Deno.exit") });
  Object.defineProperty(scope, "close", { value: leave("close") });
  // The Cache API writes to disk and asks for no permission.
  Reflect.deleteProperty(scope, "caches");
  post("tidy");

  let setup: ChildSetup | undefined;
  let loaded: Promise<Record<string, unknown>> | undefined;

  /** The entry's exports, be it an ES module or a CommonJS one. */
  async function load(entry: string): Promise<Record<string, unknown>> {
    try {
      // Deno checks permissions on a computed import, and on all that it imports.
      const module = await import(entry);
      return module.execute ? module : Object(module.default);
    } catch (error) {
      // With no package.json to say otherwise, Deno takes a .js file for an ES module.
      const isCommonJs =
        /^ReferenceError: (module|exports|require) is not defined/.test(
          describe(error),
        );
      if (!isCommonJs || !entry.endsWith(".js")) throw error;
      const [{ createRequire }, { fileURLToPath }] = await Promise.all([
        import("node:module"),
        import("node:url"),
      ]);
      return Object(createRequire(entry)(fileURLToPath(entry)));
    }
  }

  async function answer(
    { id, input }: ChildCall,
    { entry, maxOutput }: ChildSetup,
  ): Promise<ChildReply> {
    if (input === undefined) return { id };
    const { execute, validate } =
      await (loaded ??= load(entry).finally(() => post("tidy")));
    if (typeof execute !== "function") {
      return { error: "its entry module exports no function named execute" };
    }
    try {
      const verdict = typeof validate === "function"
        ? await validate(input)
        : true;
      if (verdict === false || verdict?.valid === false) {
        const errors = verdict.errors
          ? `: ${describe(JSON.stringify(verdict.errors))}`
          : "";
        return {
          id,
          error: `its validate function refused the input${errors}`,
        };
      }
      const json = JSON.stringify(await execute(input)) ?? "null";
      return json.length > maxOutput ? { id, tooLarge: true } : { id, json };
    } catch (error) {
      // Where it was thrown goes to the log: the caller may be remote.
      const frames = String(Object(error).stack).match(/^ +at .*file:.*/gm);
      if (frames) console.error([describe(error), ...frames].join("\n"));
      // Reading a stack makes Deno create its cache again.
      post("tidy");
      return { id, error: describe(error) };
    }
  }

  scope.addEventListener("message", ({ data }: MessageEvent) => {
    if (!setup) return void (setup = JSON.parse(data));
    answer(JSON.parse(data), setup).then(
      post,
      (error) => post({ error: `it did not load: ${describe(error)}` }),
    );
  });
}

/** Escapes only what a URL would lose or misread, to keep it short. */
const moduleUrl = (source: string): string =>
  `data:text/javascript,${
    source.replace(/^\s+(\/\/.*\n|\/\*\*.*?\*\/)?/gm, "").replace(
      /[^\w.,:;=(){}[\]/*+-]/gu,
      (character) =>
        `%${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
    )
  }`;

/** The child's main module. A `data:` URL works from JSR and from a binary. */
export function relayUrl(): string {
  return moduleUrl(`await (${relay})()`);
}

export function hostUrl(): string {
  return moduleUrl(`(${host})(self)`);
}
