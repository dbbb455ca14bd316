/** The process of one upload or download. It does nothing else, so it may block. */

import { Buffer } from "node:buffer";
import fs from "node:fs";
import { diskAt } from "../../sandbox/watch_run.ts";
import { messageOf } from "../../util/text.ts";
import {
  FRAME_HEADER_BYTES,
  type Located,
  type Stored,
} from "../script/messages.ts";
import { explaining, withPlainFile, writeFile } from "./workspace_files.ts";

const buffer = Buffer.alloc(512 * 1024);

/** @param request A `Located`, as JSON. One that was not `found` is to be written. */
export function serveTransfer(request: string): never {
  const file: Located = JSON.parse(request);
  widenPipe(file.found ? 1 : 0);
  try {
    if (file.found) send(file, file.found.version);
    else writeOut(Buffer.from(JSON.stringify(store(file))));
  } catch { /* The server has hung up, or sees that the file ends short. */ }
  Deno.exit(0);
}

/** With Linux's usual 64 KiB, the two processes spend much of their time waking each other. */
function widenPipe(descriptor: number): void {
  const F_SETPIPE_SZ = 1031;
  try {
    Deno.dlopen("libc.so.6", {
      fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
    }).symbols.fcntl(descriptor, F_SETPIPE_SZ, buffer.length);
  } catch { /* Without glibc, a transfer is only slower. */ }
}

function send({ folder, parts }: Located, version: string): void {
  withPlainFile(folder, parts, (state, descriptor) => {
    if (state.version !== version) return;
    for (let left = state.bytes; left > 0;) {
      const most = Math.min(left, buffer.length);
      const read = fs.readSync(descriptor, buffer, 0, most, null);
      if (read === 0) return;
      writeOut(buffer.subarray(0, read));
      left -= read;
    }
  });
}

function store({ folder, parts }: Located): Stored {
  const path = parts.join("/");
  try {
    return explaining(
      path,
      "written",
      () => writeFile(folder, parts, frames()),
    );
  } catch (error) {
    return { error: messageOf(error) };
  }

  function* frames(): Generator<Uint8Array> {
    for (
      let length;
      (length = readIn(FRAME_HEADER_BYTES).readUInt32LE()) > 0;
    ) {
      const disk = diskAt(folder);
      if (disk && disk.free < disk.floor) {
        throw Object.assign(new Error(), { code: "ENOSPC" });
      }
      yield readIn(length);
    }
  }
}

function readIn(length: number): Buffer {
  for (let at = 0; at < length;) {
    const read = Deno.stdin.readSync(buffer.subarray(at, length));
    if (read === null) throw new Error("The upload broke off");
    at += read;
  }
  return buffer.subarray(0, length);
}

function writeOut(bytes: Uint8Array): void {
  for (let at = 0; at < bytes.length;) {
    at += Deno.stdout.writeSync(bytes.subarray(at));
  }
}
