import { basename } from "node:path";
import { isOwnSecret } from "../../util/environment.ts";
import {
  covers,
  type Kind,
  splitHost,
} from "../../skills/permissions/scope.ts";

/** What the server holds for itself. No skill is satisfied by a grant of it. */
export interface Reserved {
  readonly deno?: string;
  /** Each as `host:port`. */
  readonly hosts?: readonly string[];
}

export function isReserved(
  kind: Kind,
  item: string,
  { deno = "deno", hosts = [] }: Reserved,
): boolean {
  switch (kind) {
    case "run":
      return ["deno", programOf(deno)].includes(programOf(item));
    case "env":
      return isOwnSecret(item);
    case "net":
      return hosts.some((address) => {
        const own = splitHost(address);
        // Deno reads a grant of 0.0.0.0:80 as port 80 of every host.
        return covers(kind, item, address) ||
          (["0.0.0.0", "[::]"].includes(own.host) &&
            own.port === splitHost(item).port);
      });
    default:
      return false;
  }
}

function programOf(path: string): string {
  return basename(path).toLowerCase().replace(/\.exe$/, "");
}
