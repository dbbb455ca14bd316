// What each system is told, as data.
import { bwrapArguments } from "../../lib/sandbox/linux/bwrap_arguments.ts";
import { remedyFor } from "../../lib/sandbox/linux/open_linux.ts";
import { settleMounts } from "../../lib/sandbox/mounts.ts";
import { WINDOWS } from "../support/processes.ts";
import assert from "node:assert/strict";
import { seatbeltProfile } from "../../lib/sandbox/macos/seatbelt_profile.ts";
import { seccompFilter } from "../../lib/sandbox/linux/seccomp.ts";
import { isWindowsFolder } from "../../lib/sandbox/find_system.ts";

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
    { hand: (item) => `<${item.open ?? "filter"}>`, kindOf: () => "folder" },
  );
  assert.equal(
    args.join(" "),
    [
      "--unshare-user --cap-drop ALL --seccomp <filter>",
      "--unshare-pid --as-pid-1 --die-with-parent --new-session",
      "--unshare-ipc --unshare-uts --hostname sandbox",
      "--ro-bind /usr /usr",
      "--bind-fd </work> /work",
      "--bind-fd </work/repo> /work/repo",
      "--ro-bind-fd </work/repo/.git> /work/repo/.git",
      "--tmpfs /usr/local/skills",
      "--ro-bind-fd </usr/local/skills/data> /usr/local/skills/data",
      "--proc /proc --dev /dev --tmpfs /dev/shm",
      "--remount-ro /proc --remount-ro /dev --remount-ro /",
      "--remount-ro /usr/local/skills",
      "--chdir /work --clearenv --setenv A b",
    ].join(" "),
  );
});

test("Seatbelt's profile has each mount, outermost first, and only loopback", () => {
  const moved = { path: "/work/skill", mode: "read", source: '/copy "of"' };
  const lines = seatbeltProfile([...mounts.values(), moved], 3128, "/t").split(
    "\n",
  );
  assert.deepEqual(
    lines.filter((line) => /subpath "\/(usr|work|copy)/.test(line)),
    [
      '(allow file-read* (subpath "/usr"))',
      '(deny file-write* (subpath "/usr"))',
      '(allow file-read* file-write* (subpath "/work"))',
      '(allow file-read* file-write* (subpath "/work/repo"))',
      '(allow file-read* (subpath "/copy \\"of\\""))',
      '(deny file-write* (subpath "/copy \\"of\\""))',
      '(deny file-read* file-write* (subpath "/work/skill"))',
      '(allow file-read* (subpath "/work/repo/.git"))',
      '(deny file-write* (subpath "/work/repo/.git"))',
      '(deny file-read* file-write* (subpath "/usr/local/skills"))',
      '(allow file-read* (subpath "/usr/local/skills/data"))',
      '(deny file-write* (subpath "/usr/local/skills/data"))',
    ],
  );
  assert.deepEqual(lines.filter((line) => line.includes("network")), [
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:3128"))',
    '(allow network-bind network-inbound network-outbound (subpath "/t"))',
  ]);
  for (
    const line of [
      "(deny default)",
      "(deny process-info*)",
      '(deny file-write-unlink (literal "/work/repo"))',
    ]
  ) {
    assert.ok(lines.includes(line), line);
  }
});

/** Runs a filter as the kernel would, and gives the errno, or 0. */
function errnoOf(filter: Uint8Array, arch: number, call: number, first = 0) {
  const view = new DataView(filter.buffer);
  for (let at = 0, value = 0;; at += 8) {
    const [code, operand] = [
      view.getUint16(at, true),
      view.getUint32(at + 4, true),
    ];
    if (code === 0x06) return operand === 0x7fff0000 ? 0 : operand - 0x50000;
    if (code === 0x20) value = { 0: call, 4: arch, 16: first }[operand];
    else {
      const holds = {
        0x15: value === operand,
        0x35: value >= operand,
        0x45: value & operand,
      }[code];
      at += 8 * view.getUint8(at + (holds ? 2 : 3));
    }
  }
}

test("the seccomp filter refuses the same calls on both architectures", () => {
  const [X86, ARM, NEWUSER] = [0xc000003e, 0xc00000b7, 0x10000000];
  // deno-fmt-ignore
  const calls = [
    ["read", 0, 63, 0, 0], ["clone", 56, 220, 0x11, 0], ["clone", 56, 220, NEWUSER | 0x11, 1],
    ["unshare", 272, 97, NEWUSER, 1], ["clone3", 435, 435, 0, 38], ["socket", 41, 198, 2, 0],
    ["socket", 41, 198, 40, 97], ["io_uring_setup", 425, 425, 0, 38], ["ptrace", 101, 117, 0, 0],
    ["ptrace", 101, 117, 16, 1], ["ptrace", 101, 117, 0x4206, 1], ["keyctl", 250, 219, 0, 38],
    ["add_key", 248, 217, 0, 38], ["memfd_create", 319, 279, 0, 38], ["fallocate", 285, 47, 0, 95],
  ];
  for (const [name, onX86, onArm, first, errno] of calls) {
    assert.equal(
      errnoOf(seccompFilter("x86_64"), X86, onX86, first),
      errno,
      name,
    );
    assert.equal(
      errnoOf(seccompFilter("aarch64"), ARM, onArm, first),
      errno,
      name,
    );
  }
  assert.equal(errnoOf(seccompFilter("x86_64"), 0x40000003, 3), 38);
  assert.equal(errnoOf(seccompFilter("x86_64"), X86, 0x40000000), 38);
});

test("the remedy fits the system", () => {
  const denied = "bwrap: setting up uid map: Permission denied";
  assert.match(
    remedyFor("bwrap is not on PATH", "ID=fedora", false),
    /dnf install bubblewrap/,
  );
  assert.match(
    remedyFor("bwrap is not on PATH", "ID=manjaro,ID_LIKE=arch", false),
    /pacman/,
  );
  assert.match(remedyFor(denied, "ID=ubuntu", false), /bwrap-userns-restrict/);
  assert.match(
    remedyFor(denied, "ID=ubuntu", true),
    /seccomp=FILE[^]*containerd/,
  );
  assert.doesNotMatch(remedyFor(denied, "ID=debian", false), /apparmor/i);
  assert.equal(
    remedyFor("No space left on device", "ID=ubuntu", true),
    undefined,
  );
});

test("under WSL, Windows' folders are left off PATH", () => {
  const wsl = "5.15.1-microsoft-standard-WSL2";
  assert.ok(isWindowsFolder("/mnt/c/Users/me/bin", wsl));
  assert.ok(!isWindowsFolder("/mnt/tools/bin", wsl));
  assert.ok(!isWindowsFolder("/mnt/c/bin", "6.1.0-amd64"));
});
