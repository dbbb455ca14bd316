// What each system is told, as data.
import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { bwrapArguments } from "../../lib/sandbox/linux/bwrap_arguments.ts";
import { remedyFor } from "../../lib/sandbox/linux/remedy_for.ts";
import { settleMounts } from "../../lib/sandbox/mounts.ts";
import { WINDOWS } from "../support/processes.ts";
import assert from "node:assert/strict";

const test = (name: string, fn: () => void) =>
  Deno.test({ name, fn, ignore: WINDOWS });

const mounts = settleMounts([
  { path: "/usr", mode: "read", source: "/usr" },
  { path: "/usr/local/skills", mode: "closed" },
  { path: "/usr/local/skills/data", mode: "read" },
  { path: "/nowhere", mode: "closed" },
  { path: "/nowhere/.git", mode: "guarded" },
  { path: "/work", mode: "write" },
  { path: "/work/in", mode: "read" },
  { path: "/work/repo/.git", mode: "guarded" },
]);

test("bubblewrap gets each mount that has an effect, outermost first", () => {
  const args = bwrapArguments(
    {
      mounts,
      cwd: "/work",
      argv: [],
      env: { A: "b" },
      memoryBytes: 1,
      waitsForAll: false,
    },
    { hand: (item) => `<${Object.values(item)}>`, kindOf: () => "folder" },
  );
  assert.equal(
    args.join(" "),
    [
      "--unshare-user --disable-userns --cap-drop ALL",
      "--unshare-pid --as-pid-1 --die-with-parent --new-session",
      "--unshare-ipc --unshare-uts --hostname sandbox",
      "--ro-bind /usr /usr",
      "--bind-fd </work> /work",
      "--bind-fd </work/repo> /work/repo",
      "--ro-bind-fd </work/repo/.git> /work/repo/.git",
      "--tmpfs /usr/local/skills",
      "--ro-bind-fd </usr/local/skills/data> /usr/local/skills/data",
      "--proc /proc --dev /dev --size 1 --tmpfs /dev/shm",
      "--remount-ro /proc --remount-ro /dev --remount-ro /",
      "--remount-ro /usr/local/skills",
      "--chdir /work --clearenv --setenv A b",
    ].join(" "),
  );
});

test("Seatbelt's profile opens what was granted, and lets a script listen", () => {
  const profile = wrapCommandWithSandboxMacOS({
    ...seatbeltSettings(mounts, 3128),
    command: "true",
  });
  const rules = (start: string) =>
    profile.split(/\n(?=\()/).filter((rule) => rule.startsWith(start)).join(
      "\n",
    );
  const readable = rules("(allow file-read*\n");
  for (const path of ["/work", "/usr", "/dev/urandom", "/dev/fd"]) {
    assert.ok(readable.includes(`(subpath "${path}")`), path);
  }
  for (const link of ["/et[c]", "/va[r]", "/tm[p]"]) {
    assert.ok(readable.includes(`(regex "^${link}$")`), link);
  }
  assert.doesNotMatch(readable, /subpath "(\/private)?\/(etc|var|tmp)"/);
  const lastDenial = rules("(deny file-read*\n").split("(deny").at(-1)!;
  assert.match(
    lastDenial,
    /require-all \(subpath "\/usr\/local\/skills"\) \(require-not \(subpath "\/usr\/local\/skills\/data"\)/,
  );
  assert.match(rules("(allow file-write*"), /subpath "\/work"/);
  assert.match(rules("(deny file-write*"), /\/work\/repo\/\.git/);
  assert.match(profile, /allow network-bind \(local ip "\*:\*"\)/);
  assert.doesNotMatch(profile, /\(allow network\*\)/);
});

test("the remedy fits the system", () => {
  const remedy = (cause: string, release: string, inContainer = false) =>
    remedyFor(cause, { release, inContainer, programs: ["/usr/bin/bwrap"] });
  const denied = "bwrap: setting up uid map: Permission denied";
  assert.match(
    remedy("bwrap is not on PATH", "ID=fedora"),
    /dnf install bubblewrap/,
  );
  assert.match(
    remedy("bwrap is not on PATH", "ID=manjaro\nID_LIKE=arch"),
    /pacman/,
  );
  assert.match(
    remedy("bwrap: Unknown option --disable-userns", "ID=ubuntu"),
    /0\.10 or later/,
  );
  assert.match(
    remedy(denied, "ID=ubuntu"),
    /"\/usr\/bin\/bwrap" .*userns,[^]*sysctl/,
  );
  assert.match(remedy(denied, "ID=ubuntu", true), /seccomp=unconfined/);
  assert.doesNotMatch(remedy(denied, "ID=debian"), /apparmor/i);
});
