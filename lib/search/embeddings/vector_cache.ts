/** Vectors on disk, one file each, named by a hash of the model and the text. */

import { createHash } from "node:crypto";
import { join } from "node:path";
import { mayRead } from "../../util/paths.ts";

export interface VectorCache {
  read(text: string): Float32Array | undefined;
  write(text: string, vector: Float32Array): Promise<void>;
}

/** A cache only saves time, so one that cannot be used counts as empty. */
export function openVectorCache(
  folder: string | undefined,
  model: string,
): VectorCache {
  const fileOf = (within: string, text: string): string =>
    join(
      within,
      createHash("sha256").update(JSON.stringify([model, text])).digest("hex"),
    );

  function read(text: string): Float32Array | undefined {
    if (folder === undefined || !mayRead(folder)) return undefined;
    try {
      const bytes = Deno.readFileSync(fileOf(folder, text));
      const vector = new Float32Array(bytes.slice().buffer);
      // A vector was stored with length 1, so a damaged one shows.
      const squares = vector.reduce((sum, x) => sum + x * x, 0);
      return Math.abs(squares - 1) < 1e-5 ? vector : undefined;
    } catch {
      return undefined;
    }
  }

  async function write(text: string, vector: Float32Array): Promise<void> {
    // It asks first, because Deno would prompt on a terminal.
    if (
      folder === undefined ||
      Deno.permissions.querySync({ name: "write", path: folder }).state !==
        "granted"
    ) return;
    try {
      await Deno.mkdir(folder, { recursive: true, mode: 0o700 });
      await Deno.writeFile(fileOf(folder, text), new Uint8Array(vector.buffer));
    } catch {
      // The vector is in memory, and the next start will ask for it again.
    }
  }

  return { read, write };
}
