import * as fc from "fast-check";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { createAuthority } from "../../lib/sandbox/proxy/authority.ts";
import { isPublic } from "../../lib/skills/permissions/addresses.ts";
import { openProxy } from "../../lib/sandbox/proxy/open_proxy.ts";
import { scrubStream } from "../../lib/sandbox/proxy/placeholders.ts";
import { folder } from "../support/folders.ts";
import { listener } from "../support/scripts.ts";

Deno.test("only addresses of the public internet are public", () => {
  const own = [
    { address: "93.184.216.34", cidr: "93.184.216.34/24" },
    { address: "2a00:1:2:3::9", cidr: "2a00:1:2:3::9/64" },
  ];
  const open = "8.8.8.8 172.32.0.1 93.184.216.35 2606:4700::1 64:ff9b::808:808";
  const closed = `0.0.0.0 127.9.9.9 10.0.0.1 172.31.255.255 192.168.1.1
    169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1 255.255.255.255
    :: ::1 ::ffff:7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::
    fd00:ec2::254 fe80::1 ff02::1 93.184.216.34 ::ffff:93.184.216.34 2a00:1:2:3::1`;
  assert.deepEqual(
    `${open} ${closed}`.split(/\s+/).filter((address) =>
      isPublic(address, own)
    ),
    open.split(" "),
  );
});

Deno.test("a proxy on a port wants its login, and then holds to its rules", async () => {
  await using named = listener();
  await using unnamed = listener();
  await using denied = listener();
  using dir = folder();
  const proxy = await openProxy({
    hosts: [named.host, denied.host],
    privateHosts: [named.host, denied.host],
    isPublicOpen: true,
    deniedPorts: [denied.host],
  }, { folder: dir.path });
  await using _closing = { [Symbol.asyncDispose]: proxy.close };
  const refused: string[] = [];
  proxy.onRefusal((host, isPrivate) => refused.push(`${host} ${isPrivate}`));
  const { username, password } = new URL(proxy.env.HTTP_PROXY);

  async function statuses(host: string, login = `${username}:${password}`) {
    const found = [];
    for (const start of [`GET http://${host}/`, `CONNECT ${host}`]) {
      using to = await Deno.connect({
        hostname: "127.0.0.1",
        port: proxy.port!,
      });
      await to.write(
        Buffer.from(
          `${start} HTTP/1.1\r\nProxy-Authorization: Basic ${
            btoa(login)
          }\r\n\r\n`,
        ),
      );
      const head = Buffer.alloc(12);
      await to.read(head);
      found.push(head.toString().slice(9));
    }
    return found.join();
  }
  assert.equal(await statuses(named.host, "sandbox:guess"), "407,407");
  assert.equal(await statuses(named.host), "200,200");
  const { port } = new URL(unnamed.url);
  for (
    const host of [
      denied.host,
      unnamed.host,
      `localhost:${port}`,
      `0x7f.1:${port}`,
    ]
  ) {
    assert.equal(await statuses(host), "403,403");
  }
  assert.deepEqual([...new Set(refused)], [
    `${denied.host} false`,
    `${unnamed.host} true`,
    `localhost:${port} true`,
  ]);
  assert.deepEqual([named, unnamed, denied].map((one) => one.requests()), [
    1,
    0,
    0,
  ]);
});

Deno.test("a secret is scrubbed however the response is cut, and nothing else changes", async () => {
  const parts = fc.array(fc.constantFrom("sk-sk-1", "sk-", "s", "é", "\n"), {
    maxLength: 30,
  });
  await fc.assert(
    fc.asyncProperty(
      parts,
      fc.integer({ min: 1, max: 12 }),
      async (parts, size) => {
        const whole = Buffer.from(parts.join(""));
        const chunks = Array.from(
          { length: Math.ceil(whole.length / size) },
          (_, at) => whole.subarray(at * size, (at + 1) * size),
        );
        assert.equal(
          await text(
            Readable.from(chunks).pipe(scrubStream([["sk-sk-1", "gone"]])),
          ),
          parts.join("").replaceAll("sk-sk-1", "gone"),
        );
      },
    ),
    { seed: 22, numRuns: 300 },
  );
});

Deno.test("the authority certifies names and both kinds of address", () => {
  const { certificate, issue } = createAuthority();
  const issued = ["a.test", "10.0.0.1", "[2001:db8::1]", "[::1]"]
    .map((host) => new X509Certificate(issue(host).cert));
  assert.deepEqual(
    issued.map(({ subjectAltName }) => subjectAltName!.toLowerCase()),
    [
      "dns:a.test",
      "ip address:10.0.0.1",
      "ip address:2001:db8::1",
      "ip address:::1",
    ],
  );
  const { publicKey } = new X509Certificate(certificate);
  assert.ok(issued.every((one) => one.verify(publicKey)));
});
