import type { JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import type { SkillSummary } from "../skills/skill.ts";
import { isWildcard, SCORE, scoreByName } from "../types/assignability.ts";
import { type DataType, fingerprint } from "../types/catalog.ts";
import { fitsByShape } from "../types/fits_by_shape.ts";
import { requiredOf } from "../types/keywords.ts";

/**
 * Skills grouped by their types. A value leaves a node through a link, enters
 * a port, and takes one of the port's edges to the next node.
 */
export interface TypeGraph {
  readonly nodes: readonly Node[];
  /** The port of each type that some skill takes. */
  readonly inputs: ReadonlyMap<DataType, Port>;
}

/** A type that some skill produces. */
export interface Node {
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
  readonly feeders: { readonly node: Node; readonly score: number }[];
}

export interface Link {
  readonly port: Port;
  readonly score: number;
}

/** Every skill with one input type and one output type, by name. */
export interface Edge {
  readonly skills: readonly SkillSummary[];
  readonly ports: readonly Port[];
  readonly to: Node;
}

interface ShapePort extends Port {
  readonly shape: JsonObject;
}

const shapeKey = memoize(fingerprint);

export const typeGraphOf: (skills: readonly SkillSummary[]) => TypeGraph =
  memoize(
    (skills) => {
      const nodes = new Map<DataType, Node>();
      const inputs = new Map<DataType, Port>();
      const shapes = new Map<string, ShapePort>();

      for (
        const [input, takers] of Map.groupBy(skills, (skill) => skill.input)
      ) {
        if (!input) continue;
        const { shape } = input;
        const ports = [
          inputs.getOrInsertComputed(input, () => ({ edges: [], feeders: [] })),
        ];
        if (shape) {
          ports.push(
            shapes.getOrInsertComputed(
              shapeKey(shape),
              () => ({ shape, edges: [], feeders: [] }),
            ),
          );
        }
        for (
          const [type, group] of Map.groupBy(takers, (skill) => skill.output)
        ) {
          if (!type) continue;
          const edge = {
            skills: group,
            ports,
            to: nodes.getOrInsertComputed(
              type,
              () => ({ type, incoming: [], links: [] }),
            ),
          };
          edge.to.incoming.push(edge);
          for (const port of ports) port.edges.push(edge);
        }
      }

      const byName = linkerByName(inputs);
      const byShape = linkerByShape([...shapes.values()]);
      for (const node of nodes.values()) {
        for (const link of [...byName(node.type), ...byShape(node.type)]) {
          node.links.push(link);
          link.port.feeders.push({ node, score: link.score });
        }
      }
      return { nodes: [...nodes.values()], inputs };
    },
  );

function linkerByName(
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

/** Files each shape under its rarest required field, which any fit must have. */
function linkerByShape(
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
  return ({ shape }) =>
    shape
      ? known.getOrInsertComputed(shapeKey(shape), () =>
        requiredOf(shape)
          .flatMap((field) => byField.get(field) ?? [])
          .filter((port) => fitsByShape(shape, port.shape))
          .map((port) => ({ port, score: SCORE.shape })))
      : [];
}
