/** The system calls that a run is refused, and the classic BPF program that refuses them. */

const [EPERM, ENOSYS, EOPNOTSUPP, EAFNOSUPPORT] = [1, 38, 95, 97];
const CLONE_NEWUSER = 0x10000000;
const AF_VSOCK = 40;
const [PTRACE_ATTACH, PTRACE_SEIZE] = [16, 0x4206];

interface Refusal {
  readonly x86_64: number;
  readonly aarch64: number;
  readonly errno: number;
  /** It is refused only if its first argument has this bit, or one of these values. */
  readonly bit?: number;
  readonly values?: readonly number[];
}

// deno-fmt-ignore
const REFUSALS: Readonly<Record<string, Refusal>> = {
  // A new user namespace has every capability, which opens much of the kernel.
  clone: { x86_64: 56, aarch64: 220, errno: EPERM, bit: CLONE_NEWUSER },
  unshare: { x86_64: 272, aarch64: 97, errno: EPERM, bit: CLONE_NEWUSER },
  // A filter cannot read its flags. On ENOSYS, the C library uses clone.
  clone3: { x86_64: 435, aarch64: 435, errno: ENOSYS },
  // No network namespace covers the sockets to a virtual machine's host.
  socket: { x86_64: 41, aarch64: 198, errno: EAFNOSUPPORT, values: [AF_VSOCK] },
  // It makes system calls that no filter sees.
  io_uring_setup: { x86_64: 425, aarch64: 425, errno: ENOSYS },
  // A debugger can still start a child of its own.
  ptrace: { x86_64: 101, aarch64: 117, errno: EPERM, values: [PTRACE_ATTACH, PTRACE_SEIZE] },
  process_vm_readv: { x86_64: 310, aarch64: 270, errno: EPERM },
  process_vm_writev: { x86_64: 311, aarch64: 271, errno: EPERM },
  pidfd_getfd: { x86_64: 438, aarch64: 438, errno: EPERM },
  // A run inherits the keyrings of the user's session.
  add_key: { x86_64: 248, aarch64: 217, errno: ENOSYS },
  request_key: { x86_64: 249, aarch64: 218, errno: ENOSYS },
  keyctl: { x86_64: 250, aarch64: 219, errno: ENOSYS },
  // These take memory and disk that cannot be traced to a run. Programs fall back to files and writes.
  memfd_create: { x86_64: 319, aarch64: 279, errno: ENOSYS },
  memfd_secret: { x86_64: 447, aarch64: 447, errno: ENOSYS },
  fallocate: { x86_64: 285, aarch64: 47, errno: EOPNOTSUPP },
};

const AUDIT_ARCH = { x86_64: 0xc000003e, aarch64: 0xc00000b7 };
/** Calls of the x32 interface have other numbers, from here up. */
const X32_BIT = 0x40000000;

/** An operation, its operand, and how many instructions to skip if its test holds, and if not. */
type Instruction = readonly [
  code: number,
  operand: number,
  ifTrue?: number,
  ifFalse?: number,
];

const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_BIT, RETURN] = [
  0x20,
  0x15,
  0x35,
  0x45,
  0x06,
];
/** Offsets in the kernel's `seccomp_data`. */
const [NUMBER, ARCH, FIRST_ARGUMENT] = [0, 4, 16];

const ALLOW: Instruction = [RETURN, 0x7fff0000];
const fail = (errno: number): Instruction => [RETURN, 0x00050000 | errno];

function verdictOf({ errno, bit, values }: Refusal): Instruction[] {
  if (!bit && !values) return [fail(errno)];
  const tests: Instruction[] =
    values?.map((value) => [IF_EQUAL, value, 0, 1]) ?? [[IF_BIT, bit!, 0, 1]];
  return [
    [LOAD, FIRST_ARGUMENT],
    ...tests.flatMap((test) => [test, fail(errno)]),
    ALLOW,
  ];
}

/** The bytes for bubblewrap's `--seccomp`. Every call of another architecture is refused. */
export function seccompFilter(arch: keyof typeof AUDIT_ARCH): Uint8Array {
  const program: Instruction[] = [
    [LOAD, ARCH],
    [IF_EQUAL, AUDIT_ARCH[arch], 1, 0],
    fail(ENOSYS),
    [LOAD, NUMBER],
    [IF_AT_LEAST, X32_BIT, 0, 1],
    fail(ENOSYS),
  ];
  for (const refusal of Object.values(REFUSALS)) {
    const verdict = verdictOf(refusal);
    program.push([IF_EQUAL, refusal[arch], 0, verdict.length], ...verdict);
  }
  program.push(ALLOW);

  const bytes = new DataView(new ArrayBuffer(8 * program.length));
  program.forEach(([code, operand, ifTrue = 0, ifFalse = 0], index) => {
    bytes.setUint16(8 * index, code, true);
    bytes.setUint8(8 * index + 2, ifTrue);
    bytes.setUint8(8 * index + 3, ifFalse);
    bytes.setUint32(8 * index + 4, operand, true);
  });
  return new Uint8Array(bytes.buffer);
}
