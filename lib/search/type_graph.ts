import type { SkillSummary } from "../skills/skill.ts";
import { isWildcard, SCORE, scoreByName } from "../types/assignability.ts";
import { type DataType, fingerprint } from "../types/catalog.ts";
import { fitsByShape } from "../types/fits_by_shape.ts";
import { requiredOf } from "../types/keywords.ts";
import type { JsonObject } from "../util/json.ts";
import { memoizeWork } from "../util/memoize.ts";

/**
 * Skills grouped by their types. A value leaves a node through a link, enters
 * a port, and takes one of the port's edges to the next node.
 */
export interface TypeGraph {
  /** The port of each type that some skill takes. */
  readonly inputs: ReadonlyMap<DataType, Port>;
  /** Where a value of this type can go. */
  linksFrom(given: DataType): Link[];
  /** The nodes that fit this type, with their scores. One may come twice. */
  nodesFitting(wanted: DataType): [TypeNode, number][];
}

/** A type that some skill produces. */
export interface TypeNode {
  readonly type: DataType;
  readonly incoming: Edge[];
  readonly links: Link[];
}

/**
 * The edges of one input type, or of all input types with one shape. Sharing
 * a port keeps a thousand look-alike types from needing a million links.
 */
export interface Port {
  readonly edges: Edge[];
  /** The nodes that link to it. */
  readonly sources: { readonly node: TypeNode; readonly score: number }[];
}

export interface Link {
  readonly port: Port;
  readonly score: number;
}

/** Every skill with one input type and one output type, by name. */
export interface Edge {
  readonly skills: readonly SkillSummary[];
  readonly ports: readonly Port[];
  readonly to: TypeNode;
}

interface ShapePort extends Port {
  readonly shape: JsonObject;
}

export const typeGraphOf = memoizeWork(buildTypeGraph);

function* buildTypeGraph(
  skills: readonly SkillSummary[],
): Generator<void, TypeGraph> {
  const nodes = new Map<DataType, TypeNode>();
  const inputs = new Map<DataType, Port>();
  const shapes = new Map<string, ShapePort>();

  for (const [input, consumers] of Map.groupBy(skills, (it) => it.input)) {
    if (!input) continue;
    yield;
    const { shape } = input;
    const ports = [inputs.getOrInsert(input, { edges: [], sources: [] })];
    if (shape) {
      const port = { shape, edges: [], sources: [] };
      ports.push(shapes.getOrInsert(fingerprint(shape), port));
    }
    for (const [type, group] of Map.groupBy(consumers, (it) => it.output)) {
      if (!type) continue;
      yield;
      const to = nodes.getOrInsert(type, { type, incoming: [], links: [] });
      const edge = { skills: group, ports, to };
      to.incoming.push(edge);
      for (const port of ports) port.edges.push(edge);
    }
  }

  const byName = indexInputsByName(inputs);
  yield;
  const byShape = indexInputsByShape([...shapes.values()]);
  const linksFrom = (type: DataType) => [...byName(type), ...byShape(type)];
  for (const node of nodes.values()) {
    yield;
    for (const link of linksFrom(node.type)) {
      node.links.push(link);
      link.port.sources.push({ node, score: link.score });
    }
  }

  const nodesFitting = yield* indexNodes([...nodes.values()]);
  return { inputs, linksFrom, nodesFitting };
}

/** Indexes nodes by their names and supertypes, and by the required fields of their shapes. */
function* indexNodes(
  nodes: readonly TypeNode[],
): Generator<void, TypeGraph["nodesFitting"]> {
  const byName = new Map<string | DataType, TypeNode[]>();
  const byShape = new Map<string, TypeNode[]>();
  const byField = new Map<string, { shape: JsonObject; alike: TypeNode[] }[]>();
  for (const node of nodes) {
    yield;
    const { type, type: { shape } } = node;
    for (const key of [type.identity ?? type, ...type.supertypes()]) {
      byName.getOrInsert(key, []).push(node);
    }
    if (!shape) continue;
    const alike = byShape.getOrInsert(fingerprint(shape), []);
    if (alike.push(node) > 1) continue;
    for (const field of requiredOf(shape)) {
      byField.getOrInsert(field, []).push({ shape, alike });
    }
  }
  return (wanted) => {
    const { name, identity, shape } = wanted;
    const named = isWildcard(name)
      ? nodes
      : byName.get(identity ?? wanted) ?? [];
    const found = named.map((node): [TypeNode, number] => [
      node,
      scoreByName(node.type, wanted),
    ]).filter(([, score]) => score > 0);
    if (!shape) return found;
    const [rarest = []] = requiredOf(shape)
      .map((field) => byField.get(field) ?? [])
      .sort((a, b) => a.length - b.length);
    for (const { shape: given, alike } of rarest) {
      if (!fitsByShape(given, shape)) continue;
      for (const node of alike) found.push([node, SCORE.shape]);
    }
    return found;
  };
}

function indexInputsByName(
  inputs: ReadonlyMap<DataType, Port>,
): (given: DataType) => Link[] {
  const byIdentity = Map.groupBy(inputs.keys(), (type) => type.identity);
  const wildcards = [...inputs.keys()].filter(({ name }) => isWildcard(name));
  return (given) => {
    const named = [given.identity, ...given.supertypes()].flatMap((identity) =>
      identity ? byIdentity.get(identity) ?? [] : []
    );
    return [...new Set([given, ...named, ...wildcards])].flatMap((wanted) => {
      const port = inputs.get(wanted);
      const score = scoreByName(given, wanted);
      return port && score > 0 ? [{ port, score }] : [];
    });
  };
}

/** Indexes each shape by its rarest required field, which any shape that fits must require too. */
function indexInputsByShape(
  ports: readonly ShapePort[],
): (given: DataType) => Link[] {
  const uses = Map.groupBy(
    ports.flatMap(({ shape }) => requiredOf(shape)),
    (field) => field,
  );
  const rarity = (field: string): number => uses.get(field)?.length ?? 0;
  const byField = Map.groupBy(
    ports,
    ({ shape }) =>
      requiredOf(shape).toSorted((a, b) => rarity(a) - rarity(b))[0],
  );
  const known = new Map<string, Link[]>();
  const linksOf = (shape: JsonObject): Link[] =>
    requiredOf(shape).flatMap((field) => byField.get(field) ?? [])
      .filter((port) => fitsByShape(shape, port.shape))
      .map((port) => ({ port, score: SCORE.shape }));
  return ({ shape }) => {
    if (!shape) return [];
    return known.getOrInsertComputed(fingerprint(shape), () => linksOf(shape));
  };
}
