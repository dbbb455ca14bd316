import { createHash } from "node:crypto";
import type { Wire } from "../support/clients.ts";
import { type Files, folder, skill } from "../support/folders.ts";
import { installed, start, withEnv } from "../support/processes.ts";
import { post, request } from "./wire.ts";

export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

/** The table of a caller whose token is its name. */
export function callerTable(name: string, skills: string[], more = ""): string {
  const digest = createHash("sha256").update(name).digest("hex");
  return `[callers.${
    JSON.stringify(name)
  }]\ntoken-sha256 = "${digest}"\nskills = ${
    JSON.stringify(skills)
  }\n${more}\n`;
}

export const skillsIn = (tools: Wire[]): string[] =>
  tools.map(({ name }) => name).filter((name) => !name.startsWith("effector_"));

/** Three skills over HTTP, under this operator's file. Declare it with `await using`. */
export async function team(
  config: string,
  { flags = [] as string[], env = {}, files = {} as Files } = {},
) {
  const dir = folder(
    ...["review-a", "review-b", "invoice-a"].map((name) =>
      skill(`skills/${name}`)
    ),
    { "serve.toml": config },
    files,
  );
  const server = start(withEnv(
    installed(
      dir.at("skills"),
      `--config=${dir.at("serve.toml")}`,
      "--http=:0",
      ...flags,
    ),
    env,
  ));
  const url = await server.url();
  return {
    url,
    dir,
    server,
    /** Replaces the operator's file in one step. */
    configure(text: string) {
      dir.write({ "next.toml": text });
      Deno.renameSync(dir.at("next.toml"), dir.at("serve.toml"));
    },
    /** The skills that a token sees, or the status that it is refused with. */
    async sees(token?: string): Promise<string[] | number> {
      const list = request(1, "tools/list");
      const { status, reply } = await post(
        url,
        list,
        token ? bearer(token) : {},
      );
      return status === 200 ? skillsIn(reply.result.tools) : status;
    },
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      dir[Symbol.dispose]();
    },
  };
}
