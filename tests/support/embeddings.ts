/** A tiny model: each group of words is one direction, and the last is shared by every text. */
const TOPICS = [
  /invoice|rechnung|bill/i,
  /weather|wetter|rain/i,
  /translat|übersetz/i,
  /poem|gedicht/i,
];

/** A `/v1/embeddings` endpoint on loopback. Declare it with `await using`. */
export function embeddingsEndpoint() {
  const endpoint = {
    url: "",
    host: "",
    requests: [] as {
      path: string;
      key: string | null;
      model: string;
      input: string[];
    }[],
    /** More directions, to play another model under the same name. */
    padding: 0,
    /** Answers in the model's place, if it returns something. */
    intercept: (
      _input: string[],
      _request: Request,
    ): Response | Promise<Response> | undefined => undefined,
    texts: () => endpoint.requests.flatMap(({ input }) => input),
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      const { model, input } = await request.json();
      endpoint.requests.push({
        path: new URL(request.url).pathname,
        key: request.headers.get("authorization"),
        model,
        input,
      });
      // The reply is in reverse, and its vectors are not of length 1.
      const data = input.map((text: string, index: number) => ({
        index,
        embedding: [
          ...TOPICS.map((topic) => topic.test(text) ? 7 : 0),
          ...Array(endpoint.padding).fill(0),
          2,
        ],
      })).reverse();
      return endpoint.intercept(input, request) ?? Response.json({ data });
    },
  );
  endpoint.host = `127.0.0.1:${server.addr.port}`;
  endpoint.url = `http://${endpoint.host}`;
  return endpoint;
}
