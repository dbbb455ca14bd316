/** A request that carries a secret, against one that is only tunnelled. */

import { folder, skill } from "../support/folders.ts";
import { KEY, keyedHost, PRIVATE_CA } from "../support/keyed_host.ts";
import { underDeno, withEnv, withNames } from "../support/processes.ts";
import { launcherOf, processesWith, scriptClient } from "../support/scripts.ts";
import { race, report } from "./measure.ts";

/** Prints the median milliseconds of one request. The host leaves Nagle's algorithm on. */
const ASK = `
import http.client, os, ssl, sys, time
host, path, connections, requests = sys.argv[1:]
context = ssl.create_default_context()
times = []
for _ in range(int(connections)):
    start = time.perf_counter()
    connection = http.client.HTTPSConnection(host, context=context)
    for _ in range(int(requests)):
        connection.request("GET", path, headers={"Authorization": os.environ["KEY"]})
        response = connection.getresponse()
        assert response.status == 200
        while response.read(1 << 20): pass
    connection.close()
    times.append(time.perf_counter() - start)
print(sorted(times)[len(times) // 2] * 1000 / int(requests))`;

export async function benchSecrets(): Promise<void> {
  await using keyed = keyedHost();
  await using open = keyedHost();
  await using plain = keyedHost({ tls: false });
  const named = plain.host.replace("localhost", "named.test");
  using dir = folder(skill("skills/a"), {
    "skills/a/ask.py": ASK,
    "etc/ca.pem": PRIVATE_CA.certificate,
    "etc/serve.toml": `[skills.a]
      secrets = { KEY = ["${keyed.host}"] }
      permissions = { network-hosts = ["${open.host}"] }
      private-hosts = ["${named}"]`,
    "skills/a/get.sh": `curl -fsS -o /dev/null -w '%{time_total}' "$@"`,
  });
  const flags = [
    "--scripts",
    "--timeout=300",
    `--config=${dir.at("etc/serve.toml")}`,
  ];
  await using server = await scriptClient(withEnv(
    withNames(underDeno(["-A"], dir.at("skills"), ...flags), "named.test"),
    { KEY, SSL_CERT_FILE: dir.at("etc/ca.pem") },
  ));
  const ask = (host: string, ...args: (string | number)[]) => async () => {
    const { stdout, stderr } = await server.script("a", "ask.py", {
      args: [host, ...args.map(String)],
    });
    if (stderr) throw new Error(stderr);
    return Number(stdout);
  };
  const compare = (...args: (string | number)[]) =>
    race(3, {
      secret: ask(keyed.host, ...args),
      none: ask(open.host, ...args),
    });

  for (const [name, ...counts] of [["kept", 1, 200], ["new", 101, 1]]) {
    const { secret, none } = await compare("/", ...counts);
    report(
      `A secret, on a ${name} connection`,
      secret,
      "none",
      none,
      (none + 5) / none,
    );
  }
  const { secret, none } = await compare("/megabytes/50", 1, 1);
  report("A secret, with 50 MB back", secret, "none", none, 3);

  // The first is the bubblewrap that gives the server its names.
  const serverPid = processesWith(dir.at("etc/serve.toml")).at(-1)!;
  const status = `/proc/${launcherOf(serverPid)}/status`;
  const peak = () =>
    Number(/VmHWM:\s*(\d+)/.exec(Deno.readTextFileSync(status))![1]) / 1024;
  const before = peak();
  await ask(keyed.host, "/megabytes/500", 1, 1)();
  report(
    "The proxy's peak after 500 MB",
    peak(),
    "after 50 MB",
    before,
    1.5,
    "MB",
  );

  const download = (...flags: string[]) => async () => {
    const args = [...flags, `http://${named}/megabytes/200`];
    const { stdout, stderr } = await server.script("a", "get.sh", { args });
    if (stderr) throw new Error(stderr);
    return Number(stdout) * 1000;
  };
  const { byName, byProxy } = await race(5, {
    byName: download("--noproxy", "*"),
    byProxy: download("--proxytunnel"),
  });
  report(
    "200 MB from a name that resolves",
    byName,
    "HTTP_PROXY",
    byProxy,
    1.3,
  );
}
