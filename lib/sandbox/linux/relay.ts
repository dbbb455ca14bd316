/** Each line of the relay's input replaces the one before. */
export interface RelayOrder {
  /** The proxy's socket. */
  readonly path: string;
  /** Each port to listen on and, but for the proxy's own, the `host:port` to ask it for. */
  readonly ports: readonly (readonly [number, string?])[];
}

/**
 * Runs inside a sandbox's network, which lasts as long as it does, and carries
 * connections from its loopback to the proxy. It is also that network's DNS
 * server: a name that the proxy allows gets a loopback address of its own, so
 * programs that ignore `HTTPS_PROXY` work too.
 *
 * It answers each order with its process id. It is started from its own source
 * text, so it can use nothing outside this function.
 */
export async function relay(): Promise<never> {
  const { createSocket } = await import("node:dgram");
  const MAX_NAMES = 256;
  const [A, AAAA] = [1, 28];
  const [NO_ERROR, NO_SUCH_NAME, NOT_IMPLEMENTED] = [0, 3, 4];
  let path = "";
  let ordered = new AsyncDisposableStack();
  /** The least recently resolved comes first. */
  const names = new Map<string, { ip: number[]; open: AsyncDisposableStack }>();
  let lastAddress = 0x7f010000;

  /** @returns The head of the proxy's response, if that is a success. */
  async function ask(proxy: Deno.Conn, request: string): Promise<string> {
    await proxy.write(new TextEncoder().encode(`${request} HTTP/1.1\r\n\r\n`));
    let head = "";
    for (const byte = new Uint8Array(1); !head.endsWith("\r\n\r\n");) {
      if (!await proxy.read(byte)) return "";
      head += String.fromCharCode(byte[0]);
    }
    return head.startsWith("HTTP/1.1 200") ? head : "";
  }

  async function copy(from: Deno.Conn, to: Deno.Conn): Promise<void> {
    const buffer = new Uint8Array(1 << 17);
    for (let length; (length = await from.read(buffer));) {
      for (let at = 0; at < length;) {
        at += await to.write(buffer.subarray(at, length));
      }
    }
    await to.closeWrite();
  }

  async function carry(client: Deno.TcpConn, target?: string): Promise<void> {
    using near = client;
    near.setNoDelay(true);
    using far = await Deno.connect({ transport: "unix", path });
    if (target && !await ask(far, `CONNECT ${target}`)) return;
    await Promise.all([copy(near, far), copy(far, near)]);
  }

  async function accept(
    listener: Deno.TcpListener,
    target?: string,
  ): Promise<void> {
    for await (const client of listener) carry(client, target).catch(() => {});
  }

  function listen(
    hostname: string,
    ports: RelayOrder["ports"],
  ): AsyncDisposableStack {
    const open = new AsyncDisposableStack();
    for (const [port, target] of ports) {
      try {
        const listener = Deno.listen({ hostname, port });
        // A port is free only once the wait for its next connection has ended.
        const accepting = accept(listener, target).catch(() => {});
        open.defer(() => accepting);
        open.use(listener);
      } catch {
        /* AppArmor may deny a port below 1024, or a run may have it. */
      }
    }
    return open;
  }

  async function resolve(name: string): Promise<number[] | undefined> {
    const order = ordered;
    using proxy = await Deno.connect({ transport: "unix", path });
    const ports = /^ports: (.+)/m.exec(await ask(proxy, `GET /${name}`))?.[1];
    if (!ports || order.disposed) return undefined;
    const entry = names.getOrInsertComputed(name, () => {
      lastAddress++;
      const ip = [24, 16, 8, 0].map((shift) => lastAddress >> shift & 255);
      const targets = ports.split(",").map((port) =>
        [Number(port), `${name}:${port}`] as const
      );
      return { ip, open: listen(ip.join("."), targets) };
    });
    names.delete(name);
    names.set(name, entry);
    await forgetNames(MAX_NAMES);
    return entry.ip;
  }

  async function forgetNames(kept: number): Promise<void> {
    for (const [name, { open }] of names) {
      if (names.size <= kept) return;
      names.delete(name);
      await open.disposeAsync();
    }
  }

  /** Answers a DNS query (RFC 1035). A name has one IPv4 address, and no other record is known. */
  async function answer(query: Uint8Array): Promise<Uint8Array> {
    const labels: string[] = [];
    let at = 12;
    for (; query[at]; at += query[at] + 1) {
      labels.push(
        String.fromCharCode(...query.subarray(at + 1, at + 1 + query[at])),
      );
    }
    const name = labels.join(".").toLowerCase();
    const type = query[at + 1] << 8 | query[at + 2];
    const ip = type === A && /^[\w.-]+$/.test(name) && await resolve(name);
    const failure = type === A ? NO_SUCH_NAME : NOT_IMPLEMENTED;
    const code = ip || type === AAAA ? NO_ERROR : failure;
    const header = [
      query[0],
      query[1],
      0x81,
      0x80 | code,
      0,
      1,
      0,
      ip ? 1 : 0,
      0,
      0,
      0,
      0,
    ];
    // It points to the question's name, and may not be cached.
    const record = ip ? [0xc0, 12, 0, A, 0, 1, 0, 0, 0, 0, 0, 4, ...ip] : [];
    return Uint8Array.of(...header, ...query.subarray(12, at + 5), ...record);
  }

  /** Each order has its own socket, so that no query waits for the next sandbox's proxy. */
  async function serveDns(): Promise<void> {
    const dns = ordered.use(createSocket("udp4", (query, { port, address }) => {
      answer(query).then((reply) => dns.send(reply, port, address)).catch(
        () => {},
      );
    }));
    await new Promise<unknown>((done) =>
      dns.on("error", done).on("listening", done).bind(53, "127.0.0.1")
    );
  }

  let input = "";
  for await (
    const text of Deno.stdin.readable.pipeThrough(new TextDecoderStream())
  ) {
    if (!(input += text).endsWith("\n")) continue;
    const order: RelayOrder = JSON.parse(input);
    input = "";
    await ordered.disposeAsync();
    await forgetNames(0);
    path = order.path;
    ordered = listen("127.0.0.1", order.ports);
    await serveDns();
    console.log(Deno.pid);
  }
  Deno.exit(0);
}
