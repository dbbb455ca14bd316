import type { Wire } from "../support/clients.ts";
import type { ModelApi, Move } from "./model_apis.ts";

/** What reached the model after a call. */
export interface Seen {
  text: string;
  /** As base64. */
  pictures: string[];
}

/** Yields each call to make, and is given what came of it. It throws if that is wrong. */
export type Script = Generator<[tool: string, args: object], void, Seen>;

/** A model on loopback that follows a script. Declare it with `await using`. */
export function scriptedModel(api: ModelApi, script: Script) {
  let verdict: unknown = "The client stopped before the job was done.";
  let step: ReturnType<Script["next"]> | undefined;
  let moves = 0;
  let firstRequest = "";
  let isLoading = false;

  function moveFor(request: Wire): Move {
    const id = `call_${moves++}`;
    const canLoad = request.tools?.some(({ name }: Wire) =>
      name === "ToolSearch"
    );
    // A request without the tools is the client's own, for a title or the like.
    if (!canLoad && !api.nameOf(request, "effector_read")) return undefined;
    firstRequest ||= JSON.stringify(request);
    if (!isLoading) step = script.next(seenIn(api.news(request)));
    if (step?.done !== false) return verdict = undefined;
    const [tool, args] = step.value;
    const name = api.nameOf(request, tool);
    // Claude Code holds a tool back until the model asks for it.
    isLoading = !name && canLoad && !isLoading;
    if (name) return { id, name, args };
    if (!isLoading) throw new Error(`${tool} was not offered to the model.`);
    const query = `select:mcp__skills__${tool}`;
    return { id, name: "ToolSearch", args: { query } };
  }

  let hasFailed = false;
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      if (!api.path.test(new URL(request.url).pathname)) {
        return new Response(null, { status: 404 });
      }
      let move: Move;
      try {
        const body = await request.json();
        if (!hasFailed) move = moveFor(body);
      } catch (error) {
        [verdict, hasFailed] = [error, true];
      }
      const events = api.events(move).map((event) =>
        `${event.type ? `event: ${event.type}\n` : ""}data: ${
          JSON.stringify(event)
        }\n\n`
      );
      return new Response(events.join(""), {
        headers: { "content-type": "text/event-stream" },
      });
    },
  );
  return {
    url: `http://127.0.0.1:${server.addr.port}`,
    /** What went wrong, if the script has not run to its end. */
    fault: () => verdict,
    firstRequest: () => firstRequest,
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}

/** Each API nests its parts in its own way, but all name them alike. */
function seenIn(news: Wire[]): Seen {
  const seen: Seen = { text: "", pictures: [] };
  JSON.stringify(news, (key, value) => {
    if (typeof value !== "string") return value;
    if (/^(text|content|output|error)$/.test(key)) seen.text += `${value}\n`;
    if (/^(data|url|image_url)$/.test(key)) {
      seen.pictures.push(value.replace(/^data:image\/png;base64,/, ""));
    }
  });
  return seen;
}
