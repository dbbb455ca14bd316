import { resolve } from "node:path";
import type { PinnedSource } from "../lock/lock.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import type { SkillChoice } from "../../skills/skill.ts";
import { UserError } from "../../util/user_error.ts";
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
  { withLogin, ...address }: SourceAddress,
  entries: readonly SourceEntry[],
  pins: readonly PinnedSource[],
  undo: DisposableStack,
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
  const fetch = (what?: string) => fetchCheckout(url, what, undo, withLogin);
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
