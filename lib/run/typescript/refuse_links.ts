import { dirname, resolve } from "node:path";
import { type Need, pathsOf } from "../../policy/permissions/needs.ts";
import { pace } from "../../util/pace.ts";
import { childPath, infoOf, isWithin, mayRead } from "../../util/paths.ts";
import { messageOf, quote } from "../../util/text.ts";
import { RunError } from "../runner.ts";

/**
 * Deno follows a link wherever it leads, so without a sandbox the declared paths
 * are searched. A link with `..` could be moved, and then lead elsewhere.
 *
 * @throws {RunError} for a link that may lead out of them.
 */
export async function refuseLinks(needs: readonly Need[]): Promise<void> {
  const movable = pathsOf(needs, "write");

  function staysWithin(link: string, granted: readonly string[]): boolean {
    const target = Deno.readLinkSync(link);
    const isInside = (paths: readonly string[], path: string): boolean =>
      paths.some((folder) => isWithin(folder, path));
    // Each further link on the way lies in these paths, and so is checked too.
    return isInside(granted, resolve(dirname(link), target)) &&
      !(target.split(/[/\\]/).includes("..") && (isInside(movable, link) ||
        /[^./\\].*[/\\]\.\.($|[/\\])/.test(target)));
  }

  async function search(
    path: string,
    { isDirectory, isSymlink }: Omit<Deno.DirEntry, "name">,
    granted: readonly string[],
  ): Promise<void> {
    await pace();
    if (isSymlink && !staysWithin(path, granted)) {
      throw new RunError(
        `the link ${
          quote(path)
        } may lead out of its declared paths, and no sandbox can start to hold it in. Remove the link, or see \`effector-serve doctor\``,
      );
    }
    for (const entry of isDirectory ? [...Deno.readDirSync(path)] : []) {
      await search(childPath(path, entry.name), entry, granted);
    }
  }

  for (const { permission, scope } of needs) {
    if (permission !== "filesystem" || scope === true) continue;
    for (const path of scope) {
      if (!mayRead(path)) {
        throw new RunError(
          `${
            quote(path)
          } must be searched for links, since no sandbox can start. Add it to Deno's --allow-read`,
        );
      }
      const info = infoOf(path);
      await (info && search(path, info, scope))?.catch((error) => {
        throw new RunError(messageOf(error));
      });
    }
  }
}
