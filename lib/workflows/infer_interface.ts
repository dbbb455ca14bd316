import { resolveContract } from "../skills/library.ts";
import type { Skill } from "../skills/skill.ts";
import { assignability } from "../types/assignability.ts";
import {
  createCatalog,
  STANDARD_NAMES,
  type TypeUse,
} from "../types/catalog.ts";
import { mergeShapes, SchemaError } from "../types/shape.ts";
import { type JsonObject, weigh } from "../util/json.ts";
import type { Checked } from "./check_steps.ts";

type Interface = Pick<Skill, "contract" | "input" | "output">;

/** Branches share their shapes, so a few steps can stand for a huge schema. */
const MAX_WEIGHT = 50_000;

/** Fills in the sides that a workflow does not declare, unless they would pass a schema's limits. */
export function inferInterface(
  workflow: Skill,
  checked: Checked,
): Interface | undefined {
  try {
    return infer(workflow, checked);
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
  }
}

function infer(workflow: Skill, { taker, fields, output }: Checked): Interface {
  const { name: title, contract: declared } = workflow;
  const types = new Map(declared?.types);

  /** A step's type as the workflow would have written it, with `more` fields. */
  function borrow(
    side: "input" | "output",
    step: Skill | undefined,
    more?: JsonObject,
  ): TypeUse | undefined {
    const [type, use] = [step?.[side], step?.contract?.[side]];
    const ownName = `${title}:${side}`;
    if (!type || !use || (more && !type.shape)) {
      return more && { name: ownName, schema: more };
    }
    const [base, ...refinements] = type.schemas;
    // A name that skills disagree on would mean something else here.
    const name = type.identity === undefined && base ? ownName : type.name;
    if (base && !STANDARD_NAMES.includes(name)) types.set(name, base);
    const schemas = [...refinements, ...more ? [more] : []];
    const schema = schemas.length > 0 ? schemas.reduce(mergeShapes) : undefined;
    return { ...use, name, schema };
  }

  const read = fields.size === 0 ? undefined : {
    type: "object",
    properties: Object.fromEntries(
      fields.entries().map(([name, { shape }]) => [name, standalone(shape)]),
    ),
    required: [...fields].flatMap(([name, { needed }]) => needed ? name : []),
  };
  const widest = output.find(({ type: wanted }) =>
    wanted &&
    output.every(({ type }) => type && assignability(type, wanted) > 0)
  );
  const made = output.length === 1 && !output[0].type && output[0].shape;
  const sides = {
    input: declared?.input ?? borrow("input", taker, read),
    output: declared?.output ??
      borrow("output", widest?.skill, made ? standalone(made) : undefined),
  };
  if (!sides.input && !sides.output) return {};
  const contract = { context: [], extras: {}, ...declared, ...sides, types };
  const inferred = resolveContract(contract, createCatalog([contract]));
  // A step's own type knows its supertypes, which one contract alone does not.
  return {
    contract,
    input: workflow.input ?? (read ? inferred.input : taker?.input),
    output: workflow.output ?? widest?.type ?? inferred.output,
  };
}

/** A part of a schema, without the references that pointed outside it. */
function standalone(shape: JsonObject): JsonObject {
  if (weigh(shape, MAX_WEIGHT) > MAX_WEIGHT) throw new SchemaError("too large");
  return JSON.parse(
    JSON.stringify(
      shape,
      (key, value) =>
        key === "$ref" && typeof value === "string" ? undefined : value,
    ),
  );
}
