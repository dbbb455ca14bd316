/**
 * `deno task image [BUILD ARGUMENTS]` builds the image, and does a whole job in
 * it under the settings that the manual gives. With Podman it also plays the
 * Kubernetes manifests. CONTAINER_ENGINE is `podman` or `docker`.
 * The containers share the host's network, and the Pod takes port 3000.
 */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { digestOf } from "../../lib/policy/config/team.ts";
import { folder, ROOT, skill } from "../support/folders.ts";
import { machine } from "../support/machine.ts";
import { run, until } from "../support/processes.ts";
import { gitServer, repository } from "../support/repositories.ts";
import { scriptClient } from "../support/scripts.ts";
import { call, post } from "../transport/wire.ts";

const ENGINE = Deno.env.get("CONTAINER_ENGINE") ?? "podman";
const IS_PODMAN = basename(ENGINE).startsWith("podman");
const PROFILE = join(ROOT, "deploy/seccomp.json");
const USER = Deno.uid() ? `${Deno.uid()}:${Deno.gid()}` : "1000:1000";

const launch = (...args: string[]) => ({ command: ENGINE, args, env: {} });

async function engine(...args: string[]) {
  const { code, stdout, stderr } = await run(launch(...args));
  assert.equal(code, 0, `${args.join(" ")}\n${stdout}${stderr}`);
  return stdout;
}

const REPORT = `import csv, openpyxl, subprocess
book = openpyxl.Workbook()
for region, amount in csv.reader(open("sales.csv")): book.active.append([region, int(amount)])
book.active.append(["total", "=SUM(B1:B2)"])
book.save("report.xlsx")
subprocess.run("""soffice --headless --convert-to pdf report.xlsx && pdftotext report.pdf - &&
  chromium --headless --screenshot=page.png 'data:text/html,<h1>Sales'""", shell=True, check=True)
`;

async function doJob(): Promise<void> {
  using upstream = repository(skill("report"), { "report/make.py": REPORT });
  await using git = gitServer(upstream.above);
  using project = repository({ "sales.csv": "north,120\nsouth,80\n" });
  await run({ command: "chown", args: ["-R", USER, project.path], env: {} });
  const volume = `effector-${crypto.randomUUID()}`;
  await using _ = {
    [Symbol.asyncDispose]: () => engine("volume", "rm", "--force", volume),
  };

  // deno-fmt-ignore
  const plain = [
    "run", "-i", "--rm", "--network=host", `--user=${USER}`,
    ...IS_PODMAN && Deno.uid() ? ["--userns=keep-id"] : [],
    "--cap-drop=ALL", "--security-opt=no-new-privileges",
    `--volume=${volume}:/data`, `--volume=${project.path}:/project`, "--workdir=/project",
  ];
  const confined = [
    ...plain,
    `--security-opt=seccomp=${PROFILE}`,
    `--security-opt=${IS_PODMAN ? "unmask=ALL" : "systempaths=unconfined"}`,
    "--security-opt=apparmor=unconfined",
    "effector-serve",
  ];
  await engine(...confined, "add", git.url, "--yes");
  assert.equal(
    (await engine(...confined, "doctor")).match(/: held$/gm)?.length,
    6,
  );
  {
    await using server = await scriptClient(launch(...confined));
    const made = await server.script("report", "make.py", {
      inputs: ["sales.csv"],
    });
    assert.match(made.stdout, /\b200\b/, JSON.stringify(made));
    assert.ok(made.result.content.some(({ type }) => type === "image"));
    await server.json("effector_save", { paths: ["report.pdf"] });
    assert.ok(existsSync(join(project.path, "report.pdf")));
  }
  console.log("A job, from add to a saved file: ok");

  await using server = await scriptClient(launch(...plain, "effector-serve"));
  assert.match((await server.call("report")).content[0].text, /Body of report/);
  assert.match(
    (await server.script("report", "make.py")).error,
    /deploy\/seccomp.json/,
  );
  console.log("The engine's defaults give instructions and the remedy: ok");
}

/** The profile may add to Podman's default only the calls of its first rule. */
function compareProfiles(own = "/usr/share/containers/seccomp.json"): void {
  if (!existsSync(own)) return;
  const [ours, theirs] = [PROFILE, own].map((file) =>
    JSON.parse(Deno.readTextFileSync(file)).syscalls
  );
  const allowed = theirs.filter(({ action, includes }) =>
    action === "SCMP_ACT_ALLOW" && !includes?.caps
  ).flatMap(({ names }) => names);
  const ordinary = ours.slice(1).flatMap(({ names }) => names);
  assert.deepEqual(ordinary.filter((name) => !allowed.includes(name)), []);
  console.log("The seccomp profile is within the engine's own: ok");
}

async function playPod(): Promise<void> {
  using upstream = repository(skill("who"), { "who/id.sh": "id -u" });
  await using git = gitServer(upstream.above);
  const token = crypto.randomUUID();
  using home = machine({
    settings: `scripts = true\n[callers.ada]\ntoken-sha256 = "${
      digestOf(token)
    }"\nskills = ["*"]\n`,
  });
  await home.ok("add", git.url, "--yes");
  const [config, lock] = home.files();
  const manifests = Deno.readTextFileSync(join(ROOT, "deploy/kubernetes.yaml"));
  using dir = folder({
    "effector-serve.json": Deno.readTextFileSync(PROFILE),
    // Podman takes the profile from an annotation, and has no user namespace to spare as root.
    "pod.yaml": manifests.replace(
      "  template:\n    metadata:\n",
      "$&      annotations: { seccomp.security.alpha.kubernetes.io/pod: localhost/effector-serve.json }\n",
    ).replace("hostUsers: false", "hostUsers: true"),
    "config.yaml": JSON.stringify({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "effector-serve" },
      data: { "config.toml": config, "effector.lock": lock },
    }),
  });
  await using _ = {
    [Symbol.asyncDispose]: () =>
      run(launch("kube", "down", "--force", dir.at("pod.yaml"))),
  };
  await engine(
    "kube",
    "play",
    "--network=host",
    `--configmap=${dir.at("config.yaml")}`,
    `--seccomp-profile-root=${dir.path}`,
    dir.at("pod.yaml"),
  );
  const message = call(1, "effector_script", { skill: "who", script: "id.sh" });
  const { reply } = await until(() =>
    post("http://127.0.0.1:3000/mcp", message, {
      authorization: `Bearer ${token}`,
    }).catch(() => {})
  );
  assert.match(reply.result.content[0].text, /"stdout":"1000\\n"/);
  await until(async () =>
    /"caller":"ada"/.test(await engine("logs", "effector-serve-pod-server"))
  );
  console.log("The Pod syncs, runs a script and logs the call: ok");
}

const { success } = await new Deno.Command(ENGINE, {
  args: ["build", "--network=host", "--tag=effector-serve", ...Deno.args, ROOT],
}).spawn().status;
assert.ok(success, "The image was not built.");
await doJob();
if (IS_PODMAN) {
  compareProfiles();
  await playPod();
}
