/** Checks what expressions read, and that a value fits where it goes. */

import { assignability } from "../types/assignability.ts";
import type { DataType } from "../types/catalog.ts";
import { isString } from "../util/json.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import {
  type Flow,
  type KnownValue,
  originOf,
  type PlacedRead,
  type StepPosition,
  type Wiring,
} from "./flow.ts";
import { clash, follow } from "./shapes.ts";
import type { KeyPath, Template } from "./steps.ts";

/** Checks what a template reads, and returns what it yields. */
export function checkTemplate(
  wiring: Wiring,
  template: Template,
  at: StepPosition,
): Flow {
  const { input, uses } = wiring;
  for (const read of template.reads) {
    const flow = at.names.get(read.path[0]);
    const origin = originOf(read.path, at);
    if (origin) uses.byExpressions.push([origin, read.wanted ?? {}]);
    if (!flow) reportUnknown(wiring, read, at);
    for (const value of flow ?? []) {
      if (value !== input || wiring.isInputDeclared) {
        checkRead(wiring, value, read);
      } else {
        const use = at.maybe && read.use === "needed" ? "optional" : read.use;
        uses.reads.push({ ...read, use });
      }
    }
  }
  const { path } = template;
  if (path?.length === 1) return at.names.get(path[0]) ?? [];
  const shape = template.shape(([name, ...keys]) => {
    const [value, other] = at.names.get(name) ?? [];
    return value?.shape && !other ? follow(value.shape, keys).shape : {};
  });
  return [{ from: "its params", shape }];
}

function reportUnknown(
  { ids, report }: Wiring,
  { path: [name], place }: PlacedRead,
  { names }: StepPosition,
): void {
  const fix = ids.has(name)
    ? "A step can name only those that are sure to have ended before it."
    : ids.values().some((id) => id.startsWith(`${name}-`))
    ? "CEL reads - as a minus sign, so write the id with _."
    : `Use input, output, the id of an earlier step, or item inside each.${
      didYouMean(name, [...names.keys(), ...ids])
    }`;
  report("error", place, `There is no ${quote(name)} here`, fix);
}

export function checkRead(
  { input, isTested, report }: Wiring,
  value: KnownValue,
  { path, place }: PlacedRead,
): void {
  const { from, type, shape = {} } = value;
  const { lacks, hint = "" } = follow(shape, path.slice(1));
  if (lacks === undefined || isTested(path)) return;
  const written = path.map((key) => key ?? "*").join(".");
  const source = value === input ? from : `the output of ${from}`;
  const container = type ? `${source} (${type.name})` : source;
  const part = isString(lacks) ? `field ${quote(lacks)}` : `element ${lacks}`;
  report(
    "error",
    place,
    `${written} cannot be read: ${container} has no ${part} there`,
    `Read a field that it has, or test for this one with has().${hint}`,
  );
}

/** Checks that each value can go where `wanted` is. `to` is what a message calls that place. */
export function checkLink(
  { input, report }: Wiring,
  flow: Flow,
  wanted: DataType | undefined,
  to: string,
  place: KeyPath,
): void {
  for (const value of flow) {
    const { from, type, shape } = value;
    if (type && wanted && assignability(type, wanted) === 0) {
      const verb = value === input ? "is" : "produces";
      report(
        shape && wanted.shape ? "error" : "warning",
        place,
        `${from} ${verb} ${type.name}, but ${to} ${wanted.name}`,
        "Give the step params, or put a step between them.",
        true,
      );
    } else if (!type && shape && wanted?.shape) {
      const cause = clash(shape, wanted.shape);
      if (!cause) continue;
      report(
        "error",
        place,
        `${to} ${wanted.name}, which cannot come from ${from}: ${cause}`,
        "Write params that fit the type. effector_inspect shows it.",
      );
    } else if (wanted ? !type && !shape : value !== input) {
      report(
        "warning",
        place,
        wanted
          ? `${from} has no type, and ${to} ${wanted.name}, which is checked only in the run`
          : `${to} no declared type, so what comes from ${from} is not checked`,
        "Declare the type under [effector.interface].",
      );
    }
  }
}
