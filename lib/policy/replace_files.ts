import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { denoGrant } from "./permissions/deno_grant.ts";
import { diskReason } from "../skills/diagnostic.ts";
import { infoOf, resolveLinks } from "../util/paths.ts";
import { shellWord } from "../util/text.ts";
import { UserError } from "../util/user_error.ts";

/**
 * Writes every text beside its file, and only then renames each in turn. So a
 * full disk changes no file, and a running server never reads half of one.
 *
 * @throws {UserError} if one cannot be written.
 */
export function replaceFiles(
  texts: readonly [file: string, text: string][],
): void {
  using undo = new DisposableStack();
  const attempt = (file: string, step: () => void): void => {
    try {
      step();
    } catch (error) {
      throw new UserError(`Cannot write ${file}: ${diskReason(error)}.`);
    }
  };
  const drafts = texts.map(([file, text]) => {
    const target = resolveLinks(file);
    const draft = `${target}.${randomUUID()}.tmp`;
    if (denoGrant("write", [draft, target]) !== "granted") {
      const flag = shellWord(`--allow-write=${dirname(target)}`);
      throw new UserError(`To write ${file}, start Deno with ${flag}.`);
    }
    attempt(file, () => {
      if (!infoOf(dirname(target))) {
        Deno.mkdirSync(dirname(target), { recursive: true });
      }
      Deno.writeTextFileSync(draft, "", { createNew: true });
      undo.defer(() => rmSync(draft, { force: true }));
      Deno.writeTextFileSync(draft, text, {
        mode: infoOf(target)?.mode ?? undefined,
      });
      using written = Deno.openSync(draft);
      written.syncSync();
    });
    return { file, draft, target };
  });
  for (const { file, draft, target } of drafts) {
    attempt(file, () => Deno.renameSync(draft, target));
  }
}
