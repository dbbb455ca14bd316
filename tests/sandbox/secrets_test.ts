import assert from "node:assert/strict";
import {
  hideSecret,
  revealSecrets,
  scrubText,
} from "../../lib/sandbox/proxy/placeholders.ts";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { createAuthority } from "../../lib/sandbox/proxy/authority.ts";
import { refusal, textOf } from "../support/clients.ts";
import { type Files, folder, skill } from "../support/folders.ts";
import { KEY, keyedHost, PRIVATE_CA } from "../support/keyed_host.ts";
import { installed, run, withEnv, withNames } from "../support/processes.ts";
import { sandboxTest, scriptClient } from "../support/scripts.ts";

const list = (...items: string[]) => JSON.stringify(items);

/** Serves `api`, whose script runs what it is given, under a table with these lines. */
async function serve(
  table: string,
  files: Files[] = [],
  env = {},
  flags = ["--scripts=any"],
) {
  const dir = folder(
    skill("lib/api"),
    skill("lib/other"),
    {
      "lib/api/run.sh": `eval "$1"`,
      "etc/serve.toml": `folders = ["../lib"]\n[skills.api]\n${table}`,
      "etc/ca.pem": `${PRIVATE_CA.issue("a").key}${PRIVATE_CA.certificate}\n`,
    },
    ...files,
  );
  const server = await scriptClient(withEnv(
    withNames(
      installed(`--config=${dir.at("etc/serve.toml")}`, ...flags),
      "inner.test",
      "rebound.test",
    ),
    { KEY: `${KEY}\r\n`, SSL_CERT_FILE: dir.at("etc/ca.pem"), ...env },
  ));
  return {
    ...server,
    sh: (line: string, rest = {}) =>
      server.script("api", "run.sh", { args: [line], ...rest }),
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      dir[Symbol.dispose]();
    },
  };
}

const CURL = `curl -sS -H "Authorization: Bearer $KEY"`;

sandboxTest(
  "a secret goes in headers, Basic auth and a named parameter, and its echo is scrubbed",
  async () => {
    await using host = keyedHost();
    await using s = await serve(
      `secrets = { KEY = ${list(`${host.host}?key`)} }`,
    );
    const placeholder = (await s.sh(`printf %s "$KEY"`)).stdout;
    assert.match(placeholder, /^standin\w+$/);

    const sent = await s.sh(
      `${CURL} -i "${host.url}/echo?key=$KEY&q=$KEY" -H "Host: elsewhere.test"
    curl -sS -u "me:$KEY" ${host.url}/gzip -d "key=$KEY"`,
    );
    const [first, second] = host.seen;
    assert.equal(first.headers.authorization, `Bearer ${KEY}`);
    assert.equal(first.headers.host, host.host);
    assert.deepEqual([...first.url.searchParams.values()], [KEY, placeholder]);
    assert.equal(second.headers.authorization, `Basic ${btoa(`me:${KEY}`)}`);
    assert.ok(sent.stdout.includes(`"authorization":"Bearer ${placeholder}"`));
    assert.ok(
      sent.stdout.includes(
        `"authorization":"Basic ${btoa(`me:${placeholder}`)}"`,
      ),
    );
    assert.doesNotMatch(textOf(sent.result), /0123456789abc/);
    assert.match(
      sent.notes.join("\n"),
      /"HOST\?NAME".*\n.*KEY was sent in a request's body/,
    );
  },
  "curl",
);

sandboxTest(
  "a secret reaches no other host, no plain HTTP and no host that is not verified",
  async () => {
    await using host = keyedHost();
    await using granted = keyedHost();
    await using plain = keyedHost({ tls: false });
    await using misnamed = keyedHost({ certifiedAs: "other.test" });
    await using unknown = keyedHost({ authority: createAuthority() });
    await using s = await serve(
      `secrets = { KEY = ${
        list(host.host, plain.host, misnamed.host, unknown.host)
      } }
    permissions = { network-hosts = ${list(granted.host)} }`,
      [],
      { NODE_TLS_REJECT_UNAUTHORIZED: "0" },
    );
    await s.sh(
      `${CURL} --location-trusted ${host.url}/redirect/${
        encodeURIComponent(granted.url)
      }
    ${CURL} ${plain.url}; ${CURL} --noproxy "" ${plain.url}`,
    );
    assert.deepEqual(
      [...host.seen, ...granted.seen, ...plain.seen].map(({ headers }) =>
        headers.authorization.slice(0, 11)
      ),
      ["Bearer real", "Bearer stan", "Bearer stan", "Bearer stan"],
    );
    for (const { url, seen } of [misnamed, unknown]) {
      assert.match(
        (await s.sh(`${CURL} -k ${url}`)).notes.join(),
        /could not reach.*certificate/i,
      );
      assert.deepEqual(seen, []);
    }
  },
  "curl",
);

for (const key of ["short1", KEY]) {
  sandboxTest(`a host's links keep working with the key ${key}`, async () => {
    await using host = keyedHost();
    await using s = await serve(
      `secrets = { KEY = ${list(`${host.host}?key`)} }`,
      [],
      { KEY: key },
    );
    await s.sh(
      `curl -sSL "${host.url}/moved?key=$KEY"
      curl -sS "$(curl -sS "${host.url}/next?key=$KEY")"`,
    );
    assert.deepEqual(
      host.seen.map(({ url }) => url.searchParams.get("key")),
      Array(4).fill(key),
    );
  }, "curl");
}

sandboxTest(
  "requests and answers with no body, and a header's bytes, pass unchanged",
  async () => {
    await using host = keyedHost();
    const byAddress = host.host.replace("localhost", "127.0.0.1");
    await using s = await serve(
      `secrets = { KEY = ${list(byAddress, host.host)} }`,
    );
    const { stdout, stderr } = await s.sh(
      `${CURL} -X POST -D - ${host.url}/named
      ${CURL} -I -w 'connects=%{num_connects} ' ${host.url}/gzip ${host.url}/gzip
      ${CURL} https://${byAddress}/`,
    );
    assert.equal(stderr, "");
    assert.equal(host.seen[0].headers["content-length"], "0");
    assert.match(stdout, /x-name: résumé\r/);
    assert.match(stdout, /connects=1 [^]*connects=0 ok$/);
  },
  "curl",
);

sandboxTest(
  "plain HTTP carries a secret to a host named with http://, by URL and in a tunnel",
  async () => {
    await using host = keyedHost({ tls: false });
    await using s = await serve(`secrets = { KEY = ${list(host.url)} }`);
    const { stdout } = await s.sh(
      `for way in "" "--noproxy a.test" "--noproxy a.test -p" --http2; do ${CURL} $way ${host.url} ${host.url}; done`,
    );
    assert.equal(stdout, "ok".repeat(8));
    assert.deepEqual(
      new Set(host.seen.map(({ headers }) => headers.authorization)),
      new Set([`Bearer ${KEY}`]),
    );
  },
  "curl",
);

sandboxTest(
  "a secret works on a kept connection, with a large upload, and in a stream",
  async () => {
    await using host = keyedHost();
    await using s = await serve(
      `secrets = { KEY = ${list(host.host)} }\nenv = { URL = "${host.url}" }`,
      [{
        "lib/api/use.py": `
import http.client, os, ssl, urllib.request
url, key = os.environ["URL"], {"Authorization": os.environ["KEY"]}
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
kept = http.client.HTTPSConnection(url[8:], context=strict)
for size in [9, 0, 300_000] * 50 + [20_000_000]:
    kept.request("POST", "/", b"x" * size, key)
    assert kept.getresponse().read() == b"ok"
events = urllib.request.urlopen(urllib.request.Request(url + "/events", headers=key))
assert events.readline() == b"first\\n"
urllib.request.urlopen(url + "/go")
assert events.read().decode() == os.environ["KEY"] + "\\n"`,
        "lib/api/use.mjs": `const { URL, KEY } = process.env;
      for (let i = 0; i < 20; i++) await (await fetch(URL, { headers: { authorization: KEY } })).text();`,
      }],
    );
    for (const script of ["use.py", "use.mjs"]) {
      const { exitCode, stderr } = await s.script("api", script);
      assert.deepEqual([exitCode, stderr], [0, ""]);
    }
    assert.equal(host.seen[150].bytes, 20_000_000);
    assert.equal(
      host.seen.filter(({ headers }) => headers.authorization === KEY).length,
      172,
    );
  },
);

sandboxTest(
  "a secret is in nothing that a run can read, and no env-read gets it",
  async () => {
    await using s = await serve(
      `secrets = { KEY = ["a.test"], UNSET = ["a.test"] }
    [skills.all]\npermissions = { env-read = ["*"] }`,
      [
        skill("lib/all"),
        skill("lib/named", { permissions: `env-read = ["KEY"]` }),
        { "lib/all/env.sh": "env", "lib/named/env.sh": "env" },
      ],
      { PLAIN: "shown" },
      ["--scripts=any", "--allow-env"],
    );
    const own = await s.sh(
      `env; cat /proc/[0-9]*/{environ,cmdline} | tr '\\0' '\\n'
    # Programs on PATH may be mounted under /tmp, and hold both texts.
    find -H ~ /tmp . "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS" -xdev -type f \\
      -exec grep -l -e 012345678[9]abc -e "PRIVAT[E] KEY" {} + >&2`,
    );
    assert.match(own.stdout, /^KEY=standin/m);
    assert.equal(own.stderr, "");
    assert.match(
      own.notes.join(),
      /UNSET has no value.*allow api --secret=UNSET:a.test/,
    );
    const all = await s.script("all", "env.sh");
    assert.match(all.stdout, /^PLAIN=shown$/m);
    assert.doesNotMatch(
      own.stdout + all.stdout + s.log.join(),
      /0123456789abc/,
    );
    assert.match(
      (await refusal(s.script("named", "env.sh"))).message,
      /keeps KEY secret/,
    );
  },
);

sandboxTest(
  "agent-code lends a skill's hosts, secrets and env, in a sandbox of its own",
  async () => {
    await using host = keyedHost();
    using data = folder({ "private": "mine" });
    const grants = `secrets = { KEY = ${
      list(host.host)
    } }\nenv = { URL = "${host.url}" }`;
    await using s = await serve(
      `${grants}\nagent-code = true
    permissions = { env-read = ["OWN"], filesystem-paths = ${list(data.path)} }
    [skills.other]\n${grants}`,
      [],
      { OWN: "own" },
    );
    const ask = `${CURL} ${host.url}; echo "|$URL|$OWN|"; cat ${
      data.at("private")
    } ~/mark /tmp/mark 2>/dev/null`;
    assert.equal(
      (await s.sh(`${ask}; echo skill > ~/mark; echo skill > /tmp/mark`))
        .stdout,
      `ok|${host.url}|own|\nmine`,
    );
    const lent = await s.code(
      "api",
      "bash",
      `${ask}; echo lent > ~/mark; echo lent > /tmp/mark`,
    );
    assert.equal(lent.stdout, `ok|${host.url}||\n`);
    assert.match(
      textOf(
        await s.call("effector_read", { skill: "api", path: "/tmp/mark" }),
      ),
      /lent/,
    );

    const unlent = await s.code("other", "bash", ask);
    assert.equal(unlent.stdout, "|||\n");
    assert.match(
      unlent.notes.join(),
      /allow other --agent-code/,
    );
    assert.deepEqual(host.seen.map(({ headers }) => headers.authorization), [
      `Bearer ${KEY}`,
      `Bearer ${KEY}`,
    ]);
  },
  "curl",
);

sandboxTest(
  "a TypeScript skill uses a secret with scripts off, in fetch and in a WebSocket",
  async () => {
    await using host = keyedHost();
    await using s = await serve(
      `[skills.ts]\nsecrets = { KEY = ${
        list(`${host.host}?key`)
      } }\nenv = { HOST = "${host.host}" }`,
      [skill("lib/ts", {
        permissions: `env-read = ["KEY", "HOST"]`,
        code: `export async function execute() {
      const [key, host] = ["KEY", "HOST"].map((name) => Deno.env.get(name));
      const echo = await fetch("https://" + host + "/echo", { method: "POST", body: key, headers: { authorization: key } });
      const socket = new WebSocket("wss://" + host + "/socket?key=" + key);
      socket.onopen = () => socket.send("hello " + key);
      const { data } = await new Promise((resolve) => socket.onmessage = socket.onerror = resolve);
      socket.close();
      return { key, echoed: (await echo.json()).headers.authorization, data };
    }`,
      })],
      {},
      ["--allow-run=deno"],
    );
    const result = await s.call("ts");
    const { key, ...rest } = result.structuredContent;
    assert.match(key, /^standin/);
    assert.deepEqual(rest, { echoed: key, data: `hello ${key} ${key}` });
    assert.match(result.content[1].text, /sent in a request's body/);
    assert.match(
      result.content.at(-1).text,
      /sent in a WebSocket message.*--env=KEY/,
    );
    assert.deepEqual([
      host.seen[0].headers.authorization,
      host.seen[1].url.searchParams.get("key"),
    ], [KEY, KEY]);
  },
);

sandboxTest(
  "the operator's proxy carries requests, with and without a secret",
  async () => {
    await using keyed = keyedHost({ certifiedAs: "keyed.test" });
    await using open = keyedHost({ certifiedAs: "open.test" });
    await using plain = keyedHost({ tls: false });
    await using local = keyedHost({ tls: false });
    const portOf = ({ url }: { url: string }) => Number(new URL(url).port);
    const asked: string[] = [];
    const note = ({ method, url, headers }) =>
      asked.push(
        `${method} ${url} ${atob(headers["proxy-authorization"].slice(6))}`,
      );
    const upstream = createServer((from, to) => {
      note(from);
      from.pipe(
        request(
          plain.url,
          { headers: from.headers },
          (answer) => answer.pipe(to),
        ),
      );
    }).on("connect", (from, near) => {
      note(from);
      const far = connect(
        portOf(from.url!.startsWith("keyed") ? keyed : open),
        "127.0.0.1",
      );
      near.write("HTTP/1.1 200 OK\r\n\r\n");
      near.on("error", () => {}).pipe(far).on("error", () => {}).pipe(near);
    }).listen(0, "127.0.0.1");
    await once(upstream, "listening");
    using _closing = {
      [Symbol.dispose]: () => void upstream.close(),
    };
    const url = `http://me:p%40ss@127.0.0.1:${upstream.address().port}`;
    await using s = await serve(
      `secrets = { KEY = ["keyed.test", "http://plain.test"] }
    permissions = { network-hosts = ${list("open.test", local.host)} }`,
      [],
      {
        https_proxy: url,
        http_proxy: url,
        DENO_NO_UPDATE_CHECK: "1",
        no_proxy: "10.0.0.0/8,.corp.test",
      },
    );
    const { stdout } = await s.sh(
      `${CURL} https://keyed.test https://open.test http://plain.test/a ${local.url}; env | grep -c p%40ss`,
    );
    assert.equal(stdout, "okokokok0\n");
    assert.deepEqual(asked, [
      "CONNECT keyed.test:443 me:p@ss",
      "CONNECT open.test:443 me:p@ss",
      "GET http://plain.test/a me:p@ss",
    ]);
    assert.deepEqual(
      [keyed, open, plain].map(({ seen }) =>
        seen[0].headers.authorization.slice(0, 11)
      ),
      ["Bearer real", "Bearer stan", "Bearer real"],
    );
  },
  "curl",
);

sandboxTest(
  "a granted name reaches a private address only if private-hosts names it",
  async () => {
    await using host = keyedHost({ tls: false });
    const { port } = new URL(host.url);
    await using s = await serve(
      `private-hosts = ["inner.test"]
      secrets = { KEY = ["http://rebound.test"] }`,
    );
    const { stdout } = await s.sh(
      `${CURL} http://inner.test:${port} http://rebound.test:${port}`,
    );
    assert.equal(
      stdout,
      `okThe sandbox was not granted rebound.test:${port}, which has a private address.\n`,
    );
    assert.equal(host.seen.length, 1);
  },
  "curl",
);

sandboxTest(
  "network = true in a table keeps the hosts of its secrets",
  async () => {
    await using host = keyedHost();
    await using s = await serve(
      `permissions = { network = true }\nsecrets = { KEY = ${
        list(host.host)
      } }`,
    );
    assert.equal((await s.sh(`${CURL} ${host.url}`)).stdout, "ok");
  },
  "curl",
);

sandboxTest(
  "a key keeps its public start and its length, and goes in a path only where the table says",
  async () => {
    await using host = keyedHost();
    const [chat, hook] = ["xoxb-12:real", `${host.url}/hooks/T1/real?sig=1`];
    await using s = await serve(
      `secrets = { KEY = ${list(`${host.host}/bot{}`)}, HOOK = ${
        list(`${host.host}/hooks/{}`)
      } }`,
      [],
      { KEY: chat, HOOK: hook },
    );
    const { stdout, notes } = await s.sh(
      `echo "$KEY $HOOK"; ${CURL} "${host.url}/"{bot$KEY/send,files/bot$KEY} "$HOOK"`,
    );
    const [key, url] = stdout.split(/\s/);
    assert.ok(key.startsWith("xoxb-") && url.startsWith(`${host.url}/hooks/`));
    assert.deepEqual([key.length, url.length], [chat.length, hook.length]);
    assert.doesNotMatch(stdout, /real/);
    assert.deepEqual(host.seen.map(({ url }) => url.href), [
      `${host.url}/bot${chat}/send`,
      `${host.url}/files/bot${key}`,
      hook,
    ]);
    assert.equal(host.seen[0].headers.authorization, `Bearer ${chat}`);
    assert.match(notes.join(), /"HOST\/START\{}" for a key in the path/);
  },
  "curl",
);

sandboxTest("a secret of one letter is refused", async () => {
  await using s = await serve(`secrets = { KEY = ["a.test"] }`, [], {
    KEY: "e",
  });
  assert.match(
    (await refusal(s.sh("true"))).message,
    /KEY is too short to hide/,
  );
});

sandboxTest(
  "long headers, and a host's answer to Expect, pass as through a tunnel",
  async () => {
    await using host = keyedHost();
    const full = createTlsServer(PRIVATE_CA.issue("localhost"), (socket) => {
      socket.on("error", () => {}).once("data", () =>
        socket.write(
          "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
          () => socket.destroy(),
        ));
    }).listen(0, "127.0.0.1");
    await once(full, "listening");
    using _closing = { [Symbol.dispose]: () => void full.close() };
    const refusing = `localhost:${full.address().port}`;
    await using s = await serve(
      `secrets = { KEY = ${list(host.host, refusing)} }`,
    );
    const long = "x".repeat(20_000);
    const { stdout } = await s.sh(
      `head -c 20000000 /dev/zero > /tmp/large
      for url in https://${refusing} ${host.url}; do
        ${CURL} --expect100-timeout 60 -w '%{http_code} %{size_upload} ' --data-binary @/tmp/large $url
      done
      ${CURL} -i -H "x-long: ${long}" ${host.url}/header | grep x-long | wc -c`,
    );
    assert.equal(stdout, "413 0 ok200 20000000 20010\n");
  },
  "curl",
);

sandboxTest(
  "programs that ignore the proxy's variables reach a granted name, with its secret",
  async () => {
    await using host = keyedHost({ certifiedAs: "inner.test" });
    const address = host.host.replace("localhost", "inner.test");
    await using s = await serve(
      `private-hosts = ["inner.test"]\nsecrets = { KEY = ${list(address)} }
      env = { URL = "https://${address}/" }`,
      [{
        "lib/api/get.py": `import http.client, os
host = http.client.HTTPSConnection(os.environ["URL"][8:-1])
host.request("GET", "/", headers={"Authorization": os.environ["KEY"]})
print(host.getresponse().read().decode(), end="")`,
        "lib/api/get.js": `const { URL, KEY } = process.env;
        require("https").get(URL, { headers: { authorization: KEY } }, (it) => it.pipe(process.stdout));`,
        "lib/api/Get.java":
          `class Get { public static void main(String[] a) throws Exception {
          var host = java.net.URI.create(System.getenv("URL")).toURL().openConnection();
          host.setRequestProperty("Authorization", System.getenv("KEY"));
          host.getInputStream().transferTo(System.out);
          System.out.flush();
        } }`,
      }],
    );
    const { stdout, stderr } = await s.sh(
      `unset {http,https}_proxy {HTTP,HTTPS}_PROXY; cd "$SKILL_DIR"
      python3 get.py; node get.js; java Get.java
      env -i curl -sS -H "Authorization: $KEY" $URL`,
    );
    assert.equal(stdout + stderr, "ok".repeat(4));
    assert.deepEqual(
      host.seen.map(({ headers }) => headers.authorization),
      Array(4).fill(KEY),
    );
  },
  "curl",
  "java",
);

sandboxTest(
  "only a granted name resolves, and any other counts as refused",
  async () => {
    await using s = await serve(
      `private-hosts = ["inner.test"]\npermissions = { network-hosts = ["rebound.test"] }
      [skills.other]`,
      [{ "lib/other/run.sh": `eval "$1"` }],
    );
    const lookUp = "getent hosts INNER.test rebound.test unknown.test";
    const { stdout, notes } = await s.sh(lookUp);
    assert.match(stdout, /^127\.[\d.]+ +INNER\.test\n$/);
    assert.match(notes.join(), /rebound\.test/);
    assert.match(notes.join(), /--host=unknown.test/);
    const offline = await s.script("other", "run.sh", { args: [lookUp] });
    assert.equal(offline.stdout, "");
    assert.match(offline.notes.join(), /--host=inner\.test/);
  },
);

sandboxTest(
  "the relay listens for the names that were resolved last",
  async () => {
    await using host = keyedHost({ tls: false });
    const { port } = new URL(host.url);
    const names = Array.from({ length: 300 }, (_, at) => `n${at}.test:${port}`);
    await using s = await serve(
      `private-hosts = ${list(...names, `inner.test:${port}`)}`,
    );
    const get = `curl -sS --noproxy '*' http://inner.test:${port}`;
    const { stdout } = await s.sh(
      `${get}; getent hosts n{0..299}.test | wc -l; ${get}; grep -c ' 0A ' /proc/net/tcp`,
    );
    // One more is the proxy's own port.
    assert.equal(stdout, "ok300\nok257\n");
  },
  "curl",
);

Deno.test("a wrong secret or env names its line, and never shows what was written", async () => {
  for (
    const [lines, message] of [
      [`secrets = { KEY = "sk-typed" }`, /KEY must list the hosts/],
      [`secrets = { KEY = [] }`, /KEY must list the hosts/],
      [`secrets = { KEY = ["*.a.test"] }`, /KEY must list the hosts/],
      [`secrets = { KEY = ["https://a.test/v1"] }`, /without paths/],
      [`secrets = { "$KEY" = ["a.test"] }`, /not a variable's name/],
      [`secrets = { EFFECTOR_TOKEN = ["a.test"] }`, /the server's own/],
      [
        `secrets = { KEY = ["a.test"] }\npermissions = { env-read = ["KEY"] }`,
        /Keep one/,
      ],
      [`private-hosts = ["*.a.test"]`, /private-hosts must be a list of hosts/],
      [`env = { PATH = "/x" }`, /The sandbox sets PATH itself/],
      [`env = { PORT = 80 }`, /PORT must be text in quotes/],
    ] as const
  ) {
    using dir = folder(skill("lib/a"), {
      "serve.toml": `[skills.a]\n${lines}`,
    });
    const { code, stderr } = await run(
      installed("list", dir.at("lib"), `--config=${dir.at("serve.toml")}`),
    );
    assert.equal(code, 2);
    assert.match(stderr, /serve\.toml:2: /);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /sk-typed/);
  }
});

Deno.test("an echo that is escaped for JSON is scrubbed, and keeps its length", () => {
  const value = "first/second+third";
  const secret = hideSecret({
    name: "KEY",
    value,
    recipients: [{ host: "a.example" }],
  });
  const { swaps } = revealSecrets([secret], new URL("https://a.example"), {
    path: "/",
    headers: [],
  });
  for (
    const echo of [value.replace("/", "\\/"), value.replace("+", "\\u002B")]
  ) {
    const scrubbed = scrubText(echo, swaps);
    assert.doesNotMatch(scrubbed, /first|second|third/);
    assert.equal(JSON.parse(`"${scrubbed}"`).length, value.length);
  }
});
