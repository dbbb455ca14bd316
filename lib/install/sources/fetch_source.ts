import { join, resolve } from "node:path";
import { readSource } from "../../audit/skill_files.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import type { SkillChoice } from "../../skills/skill.ts";
import { asList, asObject, parseJson, textsIn } from "../../util/json.ts";
import { shellWord } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import type { PinnedSource } from "../lock/lock.ts";
import { fetchCheckout } from "./fetch_checkout.ts";
import { isSameRepository, type SourceAddress } from "./read_address.ts";

export interface FetchedSource {
  readonly entry: SourceEntry;
  /** All the skills at the address. */
  readonly choice: SkillChoice;
  /** The lock's pins, with this source's. */
  readonly pins: readonly PinnedSource[];
  readonly leftOut: readonly string[];
}

/**
 * Fetches what is to be added. A repository that is a source already keeps its
 * spelling and its commit, so that adding one skill updates no other.
 */
export async function fetchSource(
  { withLogin, skills, ...address }: SourceAddress,
  entries: readonly SourceEntry[],
  pins: readonly PinnedSource[],
): Promise<FetchedSource> {
  const { url: typed, path } = address;
  if (typed === undefined) {
    return {
      entry: address,
      choice: { root: path, folder: path },
      pins,
      leftOut: [],
    };
  }
  const known = entries.find(({ url }) => url && isSameRepository(url, typed));
  const { url = typed, ref } = known ?? address;
  const pinned = known && pins.find((pin) => pin.url === url);
  const wanted = [
    { path, skills },
    ...entries.filter((entry) => entry.url === url),
  ];
  const fetch = (ref?: string) =>
    fetchCheckout({ url, ref, wanted, withLogin });
  const { commit, folder: root, leftOut } = await fetch(pinned?.commit ?? ref);
  if (
    address.ref !== undefined && address.ref !== ref &&
    (await fetch(address.ref)).commit !== commit
  ) {
    throw new UserError(
      `${url} is a source already, at ${
        ref ?? "its default branch"
      }, and a repository is served at one commit. ` +
        `To add a skill from that commit, give the URL alone with --skill=NAME. To move to ${address.ref}, set ref in the source's entry and run \`effector-serve sync\`.`,
    );
  }
  const pin = pinned ?? { url, ref, commit };
  return {
    entry: { url, ref, path },
    choice: { pin, root, folder: resolve(root, path) },
    pins: [...pins.filter((other) => other.url !== url), pin],
    leftOut,
  };
}

/** The commands that add what a checkout only points to: its submodules, and a marketplace's plugins in other repositories. */
export function skillsElsewhere(root: string, url = ""): string[] {
  const read = (name: string): string =>
    readSource({ name, path: join(root, name) }) ?? "";
  const submodules = [...read(".gitmodules").matchAll(/^\s*url\s*=\s*(\S+)/gm)]
    .map((
      [, address],
    ) => [
      address.startsWith(".") && URL.parse(address, `${url}/`)?.href || address,
    ]);

  const { plugins } = asObject(
    parseJson(read(".claude-plugin/marketplace.json")),
  );
  const listed = asList(plugins).map((plugin) =>
    asObject(asObject(plugin).source)
  )
    .map((
      { repo, url, ref, sha },
    ) => [
      ...textsIn(repo ?? url),
      ...textsIn(sha ?? ref).map((ref) => `--ref=${ref}`),
    ]);
  return [...submodules, ...listed].filter(([address]) =>
    address && !address.startsWith("-")
  )
    .map((words) => `effector-serve add ${words.map(shellWord).join(" ")}`);
}
