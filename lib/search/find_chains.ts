/**
 * The best chains between two types, without enumerating paths. One backward
 * search gives every type its best way to the goal. Further chains come from
 * Yen's method: each found chain is branched off from at each of its steps.
 */

import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import { acceptsScore, isWildcard } from "../types/assignability.ts";
import { runNow } from "../util/pace.ts";
import { compareText } from "../util/text.ts";
import {
  type Link,
  type Port,
  type TypeGraph,
  typeGraphOf,
  type TypeNode,
} from "./type_graph.ts";

export interface ChainQuery {
  readonly from: string;
  readonly to: string;
  readonly maxDepth: number;
  readonly limit: number;
  isUsable(skill: SkillSummary): boolean;
}

export interface Chain {
  readonly skills: readonly SkillSummary[];
  /** The product of the scores of its links, both ends included. */
  readonly weight: number;
}

/** The rest of a way to the goal. At the goal itself there is no step. */
interface Tail {
  readonly length: number;
  readonly weight: number;
  readonly step?: Step;
}

interface Step {
  readonly skill: SkillSummary;
  readonly to: TypeNode;
  readonly then: Tail;
}

/** The best chain that starts with `fixed` steps and then avoids `tried`. */
interface Candidate extends Chain {
  readonly steps: readonly Step[];
  readonly fixed: number;
  readonly tried: readonly SkillSummary[];
}

export interface Chains {
  /** Shortest first, then heaviest, then by name. No skill is used twice. */
  readonly chains: readonly Chain[];
  /** Whether the work ran out. These are still the best, but there may be more. */
  readonly cut: boolean;
}

/** How many edges a search may look at before it stops looking for more chains. */
export const MAX_WORK = 500_000;

/** What is left of `MAX_WORK`. */
interface Budget {
  left: number;
}

export function findChains(library: SkillDirectory, query: ChainQuery): Chains {
  const graph = runNow(typeGraphOf(library.tools));
  const start = startLinks(library, query.from);
  if (start.length === 0) return { chains: [], cut: false };
  const goals = new Map<TypeNode, Tail>();
  for (const wanted of library.catalog.lookup(query.to)) {
    for (const [node, weight] of graph.nodesFitting(wanted)) {
      if (weight > (goals.get(node)?.weight ?? 0)) {
        goals.set(node, { length: 0, weight });
      }
    }
  }
  // Where many types fit, single steps are enough, and they need no backward search.
  const direct = search(graph, start, goals, { ...query, maxDepth: 1 });
  const isEnough = direct.cut || direct.chains.length === query.limit;
  if (isEnough || query.maxDepth === 1) return direct;
  return search(graph, start, goals, query);
}

function search(
  graph: TypeGraph,
  start: readonly Link[],
  goals: ReadonlyMap<TypeNode, Tail>,
  { maxDepth, limit, isUsable }: ChainQuery,
): Chains {
  const budget = { left: MAX_WORK };
  const tails = findTails(goals, maxDepth - 1, isUsable, budget);

  function bestAfter(
    prefix: readonly Step[],
    tried: readonly SkillSummary[],
  ): Candidate | undefined {
    const used = prefix.map(({ skill }) => skill);
    const isFree = (skill: SkillSummary): boolean =>
      !used.includes(skill) && isUsable(skill);
    const avoided = new Set(tried);
    const mayFollow = (skill: SkillSummary): boolean =>
      !avoided.has(skill) && isFree(skill);
    const links = prefix.at(-1)?.to.links ?? start;
    const room = maxDepth - prefix.length;
    let rest = stepsOf(bestWay(links, tails, room, mayFollow, budget));
    // A shared tail may repeat a skill of this prefix. Only then is the search redone.
    if (rest.some(({ skill }) => used.includes(skill))) {
      const own = findTails(goals, room - 1, isFree, budget);
      rest = stepsOf(bestWay(links, own, room, mayFollow, budget));
    }
    if (rest.length === 0) return undefined;
    const steps = [...prefix, ...rest];
    const weight = steps.reduce(
      (product, step, index) =>
        product * linkScore(steps[index - 1]?.to.links ?? start, step, graph),
      rest[rest.length - 1].then.weight,
    );
    return {
      steps,
      skills: steps.map(({ skill }) => skill),
      weight: rounded(weight),
      fixed: prefix.length,
      tried,
    };
  }

  const chains: Chain[] = [];
  const candidates = [bestAfter([], [])].flatMap((first) => first ?? []);
  while (chains.length < limit) {
    const best = candidates.sort(compareChains).shift();
    if (!best) break;
    const { steps, skills, weight, fixed, tried } = best;
    chains.push({ skills, weight });
    candidates.length = Math.min(candidates.length, limit - chains.length);
    if (chains.length === limit) break;
    for (let kept = fixed; kept <= steps.length && kept < maxDepth; kept++) {
      if (budget.left <= 0) return { chains, cut: true };
      const avoided = skills.slice(kept, kept + 1);
      if (kept === fixed) avoided.push(...tried);
      const next = bestAfter(steps.slice(0, kept), avoided);
      if (next) candidates.push(next);
    }
  }
  return { chains, cut: false };
}

/** The names of the types that at most `maxDepth` steps can produce. */
export function reachableTypes(
  library: SkillDirectory,
  { from, maxDepth, isUsable }: ChainQuery,
): string[] {
  const reached = new Set<TypeNode>();
  const entered = new Set<Port>();
  let links = startLinks(library, from);
  for (let depth = 0; depth < maxDepth; depth++) {
    const all = new Set(links.map(({ port }) => port));
    const ports = [...all.difference(entered)];
    const nodes = ports.flatMap(({ edges }) =>
      edges.filter(({ skills }) => skills.some(isUsable)).map(({ to }) => to)
    );
    for (const port of ports) entered.add(port);
    for (const node of nodes) reached.add(node);
    links = [...new Set(nodes)].flatMap((node) => node.links);
  }
  return [...new Set([...reached].map(({ type }) => type.name))];
}

function startLinks({ tools, catalog }: SkillDirectory, from: string): Link[] {
  const { inputs, linksFrom } = runNow(typeGraphOf(tools));
  if (!isWildcard(from)) return catalog.lookup(from).flatMap(linksFrom);
  const accepts = acceptsScore(catalog, from);
  const links = [...inputs].map(([type, port]) => ({
    port,
    score: accepts(type),
  }));
  return links.filter(({ score }) => score > 0);
}

function linkScore(
  links: readonly Link[],
  { skill, to }: Step,
  { inputs }: TypeGraph,
): number {
  const own = skill.input && inputs.get(skill.input);
  const ports = to.incoming.find((edge) => edge.ports[0] === own)?.ports ?? [];
  return links.reduce(
    (best, { port, score }) =>
      ports.includes(port) ? Math.max(best, score) : best,
    0,
  );
}

/** Searches back from the goal, a level at a time. A shortest way repeats nothing. */
function findTails(
  goals: ReadonlyMap<TypeNode, Tail>,
  maxLength: number,
  isUsable: ChainQuery["isUsable"],
  budget: Budget,
): ReadonlyMap<TypeNode, Tail> {
  if (maxLength === 0) return goals;
  const tails = new Map(goals);
  const settled = new Set<Port>();
  let level = new Map(goals);
  for (let length = 1; length <= maxLength && level.size > 0; length++) {
    const fromPort = new Map<Port, Tail>();
    for (const [to, then] of level) {
      budget.left -= to.incoming.length;
      for (const { skills, ports } of to.incoming) {
        for (const port of ports) {
          const skill = settled.has(port) ? undefined : skills.find(isUsable);
          if (skill && beats(length, then.weight, skill, fromPort.get(port))) {
            const step = { skill, to, then };
            fromPort.set(port, { length, weight: then.weight, step });
          }
        }
      }
    }
    level = new Map();
    for (const [port, { weight, step }] of fromPort) {
      settled.add(port);
      budget.left -= port.sources.length;
      for (const { node, score } of port.sources) {
        if (!step || tails.has(node)) continue;
        if (beats(length, weight * score, step.skill, level.get(node))) {
          level.set(node, { length, weight: weight * score, step });
        }
      }
    }
    for (const [node, tail] of level) tails.set(node, tail);
  }
  return tails;
}

/** The best way to the goal that takes at least one step, through `links`. */
function bestWay(
  links: readonly Link[],
  tails: ReadonlyMap<TypeNode, Tail>,
  room: number,
  mayFollow: ChainQuery["isUsable"],
  budget: Budget,
): Tail | undefined {
  let best: Tail | undefined;
  for (const { port, score } of links) {
    budget.left -= port.edges.length;
    for (const { skills, to } of port.edges) {
      const then = tails.get(to);
      if (!then || then.length >= (best?.length ?? room)) continue;
      const length = then.length + 1;
      const weight = score * then.weight;
      // An edge's skills are in order of name, so none does better than the first.
      if (!beats(length, weight, skills[0], best)) continue;
      const skill = skills.find(mayFollow);
      if (skill && beats(length, weight, skill, best)) {
        best = { length, weight, step: { skill, to, then } };
      }
    }
  }
  return best;
}

/** Products of the same scores differ in their last digits by order alone. */
const EPSILON = 1e-12;
const rounded = (weight: number): number => Number(weight.toPrecision(12));

/** The first skill decides a tie, since the best way on from it is unique. */
function beats(
  length: number,
  weight: number,
  first: SkillSummary,
  best: Tail | undefined,
): boolean {
  if (!best?.step) return true;
  if (length !== best.length) return length < best.length;
  return Math.abs(weight - best.weight) > EPSILON
    ? weight > best.weight
    : first.name < best.step.skill.name;
}

function stepsOf(tail: Tail | undefined): Step[] {
  return tail?.step ? [tail.step, ...stepsOf(tail.step.then)] : [];
}

function compareChains(a: Chain, b: Chain): number {
  const longer = a.skills.length - b.skills.length;
  if (longer !== 0) return longer;
  if (Math.abs(a.weight - b.weight) > EPSILON) return b.weight - a.weight;
  const at = a.skills.findIndex((skill, index) => skill !== b.skills[index]);
  return at < 0 ? 0 : compareText(a.skills[at].name, b.skills[at].name);
}
