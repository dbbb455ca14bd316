// Puts two replicas behind nginx, sends mixed requests from 50 callers, and
// restarts one replica on the way, as docs/teams.md describes. It fails
// unless every request gets its right answer and every use is logged once,
// and unless each caller's job is found again through the proxy.
import assert from "node:assert/strict";
import type { Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { installed, start, until } from "../support/processes.ts";
import { bearer, callerTable, skillsIn } from "../transport/team.ts";
import { call, modern, post, request } from "../transport/wire.ts";
import { seededRandom } from "./generate.ts";
import { freePort } from "./driver.ts";

const REQUESTS = Number(Deno.args[0] ?? 30_000);
const CALLERS = Array.from({ length: 50 }, (_, i) => `caller-${i}`);
/** Each caller has a process of its own for a code skill, so only these have one. */
const CODERS = CALLERS.slice(0, 8);

const ECHO = `export async function execute({ n, ms }) {
  if (ms) await new Promise((resolve) => setTimeout(resolve, ms));
  return { n };
}`;

using dir = folder(
  ...CALLERS.map((name) => skill(`skills/of-${name}`)),
  skill("skills/echo", { code: ECHO }),
  {
    ...Object.fromEntries(
      CALLERS.map((name) => [`skills/of-${name}/say.sh`, "echo done"]),
    ),
    "serve.toml": CALLERS.map((name) =>
      callerTable(name, [
        `of-${name}`,
        ...CODERS.includes(name) ? ["echo"] : [],
      ])
    ).join(""),
  },
);
const [front, ...ports] = [freePort(), freePort(), freePort()];
const url = `http://127.0.0.1:${front}/mcp`;
const logOf = (port: number) => dir.at(`calls-${port}.jsonl`);
await using processes = new AsyncDisposableStack();

async function startReplica(port: number) {
  const replica = processes.use(start(installed(
    dir.at("skills"),
    `--config=${dir.at("serve.toml")}`,
    `--http=${port}`,
    `--call-log=${logOf(port)}`,
    "--allow-run=deno",
    "--scripts",
    `--workspace=${dir.at("work")}`,
  )));
  await replica.url();
  return replica;
}

async function stopReplica({ child, ended, log }: Wire): Promise<void> {
  child.kill("SIGTERM");
  assert.equal((await ended).code, 0, log.join("\n"));
}

function configure(down?: number): void {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  dir.write({
    "nginx.conf": `
      daemon off; pid nginx.pid; error_log stderr notice; events {}
      http {
        access_log off;
        ${temporary.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
        upstream effector {
    hash $http_authorization consistent;
          ${
      ports.map((port) =>
        `server 127.0.0.1:${port}${port === down ? " down" : ""};`
      ).join(" ")
    }
        }
        server {
          listen 127.0.0.1:${front};
          keepalive_timeout 0;
          location / {
            proxy_pass http://effector;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_buffering off;
            proxy_read_timeout 60s;
            client_max_body_size 10m;
            proxy_next_upstream error timeout;
          }
        }
      }`,
  });
}

const replicas = await Promise.all(ports.map(startReplica));
configure();
const nginx = start({
  command: "nginx",
  args: ["-p", dir.path, "-e", "stderr", "-c", "nginx.conf"],
  env: {},
});
// Only SIGTERM makes nginx end its workers too.
processes.defer(async () => {
  nginx.child.kill("SIGTERM");
  await nginx.ended;
});
await until(() => post(url).catch(() => {}), "nginx");

async function reloadNginx(down?: number): Promise<void> {
  configure(down);
  nginx.log.length = 0;
  nginx.child.kill("SIGHUP");
  await until(() => nginx.log.join().includes("gracefully shutting down"));
  await new Promise((resolve) => setTimeout(resolve, 1000));
}

/** Two slow calls go straight to the replica, so that its drain has work to do. */
async function restart(): Promise<void> {
  const slow = CODERS.slice(0, 2).map((caller, i) =>
    send(
      caller,
      REQUESTS + 1 + i,
      echo(3000),
      `http://127.0.0.1:${ports[0]}/mcp`,
    )
  );
  await reloadNginx(ports[0]);
  await stopReplica(replicas[0]);
  replicas[0] = await startReplica(ports[0]);
  await reloadNginx();
  await Promise.all(slow);
}

/** A request, whether a reply to it is right, and the outcome that the log must have. */
type Kind = (
  caller: string,
  n: number,
) => [Wire, (reply: Wire) => boolean, string?];

const has = (text: string) => ({ result }: Wire) =>
  JSON.stringify(result).includes(text);
const isUnknown = ({ error }: Wire) => error.code === -32602;
const echo = (ms: number): Kind => (caller, n) =>
  CODERS.includes(caller)
    ? [
      call(n, "echo", { n, ms }),
      ({ result }) => result.structuredContent.n === n,
      "ok",
    ]
    : [call(n, "echo"), isUnknown, "invalid"];
const KINDS: Kind[] = [
  (
    caller,
    n,
  ) => [call(n, `of-${caller}`), has(`Body of of-${caller}`), "instructions"],
  (
    caller,
    n,
  ) => [
    request(n, "prompts/get", { name: `of-${caller}` }),
    has("Body of"),
    "ok",
  ],
  (
    caller,
    n,
  ) => [
    request(n, "resources/read", { uri: `skill://of-${caller}/SKILL.md` }),
    has("Body of"),
    "ok",
  ],
  (
    caller,
    n,
  ) => [
    call(n, "effector_discover", { query: "caller" }),
    has(`of-${caller}`),
    "ok",
  ],
  (
    caller,
    n,
  ) => [
    request(n, "tools/list"),
    ({ result }) => skillsIn(result.tools).at(-1) === `of-${caller}`,
  ],
  echo(0),
  echo(20),
];

const expected: string[] = [];
const wrong: string[] = [];

async function send(caller: string, n: number, kind: Kind, to = url) {
  const [message, isRight, outcome] = kind(caller, n);
  const traceId = String(n).padStart(32, "0");
  if (outcome) expected.push(`${traceId} ${caller} ${outcome}`);
  try {
    const { status, body, reply } = await post(
      to,
      n % 2 ? modern(message) : message,
      {
        ...bearer(caller),
        traceparent: `00-${traceId}-00f067aa0ba902b7-01`,
      },
    );
    assert.ok(reply?.id === n && isRight(reply), `${status} ${body}`);
  } catch (error) {
    wrong.push(`${n}: ${error}`);
  }
}

/** A job is found through the proxy, and the other replica says where it is not. */
async function followJob(caller: string): Promise<void> {
  async function use(to: string, tool: string, args: object) {
    const { reply } = await post(to, call(1, tool, args), bearer(caller));
    return JSON.parse(reply.result.content[0].text);
  }
  const { job } = await use(url, "effector_script", {
    skill: `of-${caller}`,
    script: "say.sh",
    background: true,
  });
  assert.equal(
    (await use(url, "effector_job", { job, wait: 20 })).stdout,
    "done\n",
  );
  const direct = await Promise.all(
    ports.map((port) =>
      use(`http://127.0.0.1:${port}/mcp`, "effector_job", { job })
    ),
  );
  assert.equal(direct.filter(({ error }) => /replica/.test(error)).length, 1);
}
for (const caller of CALLERS.slice(0, 10)) await followJob(caller);

const random = seededRandom(7);
const since = performance.now();
let sent = 0;
let restarted: Promise<void> | undefined;
await Promise.all(CALLERS.map(async (caller) => {
  while (sent < REQUESTS) {
    if (++sent > REQUESTS / 4) restarted ??= restart();
    await send(caller, sent, KINDS[random(KINDS.length)]);
  }
}));
await restarted;
await Promise.all(replicas.map(stopReplica));

const logs = ports.map((port) =>
  Deno.readTextFileSync(logOf(port)).split("\n").slice(0, -1).map((line) => {
    const { traceId, caller, outcome } = JSON.parse(line);
    return traceId && `${traceId} ${caller} ${outcome}`;
  }).filter(Boolean)
);
console.log({
  seconds: Math.round((performance.now() - since) / 1000),
  requests: sent,
  wrong: wrong.length,
  uses: expected.length,
  linesByReplica: logs.map(({ length }) => length),
});
assert.deepEqual(wrong.slice(0, 5), []);
const [logged, due] = [logs.flat().sort(), expected.sort()];
assert.equal(logged.length, due.length);
due.forEach((line, index) => assert.equal(logged[index], line));
