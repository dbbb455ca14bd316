/** The one importer of the CEL library. */

import { type ASTNode, Environment } from "@marcbachmann/cel-js";
import { compilePattern } from "../types/pattern.ts";
import { isObject, isString, type JsonObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { memoize } from "../util/memoize.ts";
import { didYouMean } from "../util/spelling.ts";
import { messageOf, quote, truncate } from "../util/text.ts";
import {
  type Bindings,
  type Budget,
  type Read,
  spend,
  StepError,
} from "./steps.ts";
import { TEXT_FUNCTIONS } from "./text_functions.ts";

export interface CelExpression {
  readonly reads: readonly Read[];
  /** What it stands for, if it does nothing but name a value. */
  readonly path?: Read["path"];
  /** The JSON Schema type of its result, if that is known. */
  readonly type?: string;
  /** The result is plain JSON. @throws {StepError} */
  evaluate(scope: Bindings, budget: Budget): unknown;
}

/** These visit each element of a list. */
const LOOPS = ["all", "exists", "exists_one", "filter", "map"];
/** What these cost grows with the product of two lengths. */
const SEARCHES = ["contains", "indexOf", "join", "lastIndexOf", "split"];
/** The functions whose cost is known. CEL's others are refused. */
// deno-fmt-ignore
const FUNCTIONS = [
  ...LOOPS, ...SEARCHES, "bool", "double", "dyn", "endsWith", "has", "int",
  "lowerAscii", "matches", "size", "startsWith", "string", "substring", "trim",
  "type", "upperAscii",
];
const TYPES = new Map([
  ["bool", "boolean"],
  ["double", "number"],
  ["int", "integer"],
  ["list", "array"],
  ["map", "object"],
  ["string", "string"],
]);
const BOOLEAN = { type: "boolean" };
const COLLECTION = { type: ["array", "object"] };
const CHARACTERS_PER_UNIT = 16;
/** `&&`, `||`, `all` and `exists` may catch an error, and errors are slow to make. */
const CATCH_COST = 200;
const NODE_COST = 5;
const MATCH_COST = 4;
const PATTERN_COST = 25_000;

/** What the running expression draws on. Evaluation is synchronous, so there is only one. */
let current: Budget;
const patternsOf = memoize((_: Budget) =>
  new Map<string, ReturnType<typeof compilePattern>>()
);
const lengthOf = (value: unknown): number =>
  isString(value)
    ? value.length / CHARACTERS_PER_UNIT
    : Array.isArray(value)
    ? value.length
    : value instanceof Map
    ? value.size
    : 0;

const cel = new Environment({
  unlistedVariablesAreDyn: true,
  homogeneousAggregateLiterals: false,
  limits: { maxDepth: LIMITS.nesting },
});
// The library's `text.matches(pattern)` backtracks, so it is rewritten to this.
cel.registerFunction("matches(string, string): bool", (text, source) => {
  const pattern = patternsOf(current).getOrInsertComputed(source, () => {
    spend(current, PATTERN_COST);
    return compilePattern(source);
  });
  spend(current, lengthOf(text) * stepsOf(pattern) * MATCH_COST);
  return pattern.test(text);
});
// A number from JSON is a double, which plain CEL would not add to the int 1.
for (
  const [operator, apply] of Object.entries<(a: number, b: number) => number>({
    "+": (a, b) => a + b,
    "-": (a, b) => a - b,
    "*": (a, b) => a * b,
    "/": (a, b) => a / b,
    "%": (a, b) => a % b,
  })
) {
  const pairs = [["double", "int"], ["int", "double"]];
  if (operator === "%") pairs.push(["double", "double"]);
  for (const [left, right] of pairs) {
    cel.registerOperator(
      `${left} ${operator} ${right}: double`,
      (a, b) => apply(Number(a), Number(b)),
    );
  }
}

/** The library counts no cost, so each expression is rewritten to call these. */
const metered = cel.clone({ limits: { maxDepth: 8 * LIMITS.nesting } });
for (
  const [signature, handler] of Object.entries({
    "__each(dyn, int): dyn"(value: unknown, cost: bigint) {
      spend(current, lengthOf(fieldsOf(value) ?? value) * Number(cost));
      return value;
    },
    "__text(dyn): dyn"(value: unknown) {
      if (isString(value)) spend(current, lengthOf(value));
      return value;
    },
    "__search(dyn, dyn): dyn"(within: unknown, sought: unknown) {
      spend(current, lengthOf(within) * (1 + lengthOf(sought)));
      // Joining copies every piece.
      if (Array.isArray(within)) toJson(within);
      return within;
    },
    // The library takes a list's type from its first element, and JSON is not so regular.
    "__equal(dyn, dyn): bool": areEqual,
    "__in(dyn, dyn): bool"(value: unknown, within: unknown) {
      if (Array.isArray(within)) {
        return within.some((item) => areEqual(item, value));
      }
      const fields = fieldsOf(within);
      if (!fields) throw new StepError("in needs a list or a map on its right");
      return fields.has(String(value));
    },
    "__lists(dyn, dyn): bool": (a: unknown, b: unknown) =>
      Array.isArray(a) && Array.isArray(b),
    "__concat(dyn, dyn): dyn"(a: unknown[], b: unknown[]) {
      spend(current, a.length + b.length);
      return a.concat(b);
    },
  })
) metered.registerFunction(signature, handler, { async: false });

for (const [signature, handler] of Object.entries(TEXT_FUNCTIONS)) {
  metered.registerFunction(signature, handler, { async: false });
}

/** The name under which a function is called, where ours replaces the library's. */
const exact = (name: string): string =>
  Object.keys(TEXT_FUNCTIONS).some((known) => known.includes(`__${name}(`))
    ? `__${name}`
    : name;

/** Whether CEL has a meaning of its own for a name, as it has for `list`. */
export function isBuiltIn(name: string): boolean {
  return cel.hasVariable(name);
}

/** @throws {StepError} if the source is not an expression that may be run. */
export function compileExpression(source: string): CelExpression {
  const failure = (error: unknown, verb: string): StepError => {
    const { summary = messageOf(error) } = error as { summary?: string };
    return new StepError(
      `The expression ${quote(source.trim())} ${verb}: ${
        truncate(summary, 300)
      }`,
    );
  };
  try {
    const parsed = cel.parse(source);
    const reads: Read[] = [];
    const { text, cost } = rewrite(parsed.ast, source, reads);
    const { type, error } = parsed.check();
    if (error) throw error;
    const run = metered.parse(text);
    const names = [...new Set(reads.map(({ path }) => path[0]))];
    return {
      reads,
      path: pathOf(parsed.ast, new Map()),
      type: TYPES.get(type?.replace(/<.*/, "") ?? ""),
      evaluate(scope, budget) {
        current = budget;
        try {
          spend(budget, cost);
          const values = names.map((name) => [name, toCel(scope.get(name))]);
          // This spends too, so a spent budget is noticed even if `||` caught its error.
          return toJson(run(new Map(values as [string, unknown][])));
        } catch (error) {
          throw failure(error, "failed");
        }
      },
    };
  } catch (error) {
    throw failure(error, "is not valid");
  }
}

/** The variables of the loops around a node, and what each stands for if that is known. */
type Bound = ReadonlyMap<string, Read["path"] | undefined>;

function pathOf(node: ASTNode, bound: Bound): Read["path"] | undefined {
  if (node.op === "id") {
    if (bound.has(node.args)) return bound.get(node.args);
    return cel.hasVariable(node.args) ? undefined : [node.args];
  }
  if (node.op !== "." && node.op !== "[]") return undefined;
  const [container, key] = node.args;
  const path = pathOf(container, bound);
  if (isString(key)) return path && [...path, key];
  if (key.op !== "value") return undefined;
  return path && [...path, isString(key.args) ? key.args : Number(key.args)];
}

/** What one side of an operator must be, if a side is a number or a truth value. */
function operandOf(sides: readonly ASTNode[]): JsonObject | undefined {
  const kinds = sides.map(({ op, args }) => op === "value" && typeof args);
  if (kinds.includes("boolean")) return BOOLEAN;
  return kinds.includes("bigint") || kinds.includes("number")
    ? { type: "number" }
    : undefined;
}

/** The same expression with its cost counted. What it reads is added to `reads`. */
function rewrite(
  root: ASTNode,
  source: string,
  reads: Read[],
): { text: string; cost: number } {
  let cost = 0;

  function write(
    node: ASTNode,
    bound: Bound,
    use: Read["use"],
    wanted?: JsonObject,
  ): string {
    cost += NODE_COST;
    const path = pathOf(node, bound);
    if (path) reads.push({ path, use, wanted });
    const child = (node: ASTNode, how = use, wanted?: JsonObject) =>
      write(node, bound, how, wanted);
    const container = (node: ASTNode) =>
      path ? write(node, bound, "passed") : child(node);
    const lazy = use === "needed" ? "optional" : use;
    const paidAs = (node: ASTNode, wanted?: JsonObject) =>
      `__text(${child(node, use, wanted)})`;
    const paid = (node: ASTNode) => paidAs(node);
    const operands = (sides: readonly ASTNode[]) =>
      sides.map((side) => paidAs(side, operandOf(sides)));
    const both = (a: string, b: string, body: string) =>
      `cel.bind(__a, ${a}, cel.bind(__b, ${b}, ${body}))`;

    switch (node.op) {
      case "value":
        if (typeof node.args === "object" && node.args !== null) {
          throw new StepError("JSON has no bytes or unsigned numbers");
        }
        return `(${source.slice(node.start, node.end)})`;
      case "id":
        if (/^__|^cel$|^google$/.test(node.args)) {
          throw new StepError(`the name ${node.args} is reserved`);
        }
        return node.args;
      case ".":
        return `${container(node.args[0])}.${node.args[1]}`;
      case "[]":
        return `${container(node.args[0])}[${paid(node.args[1])}]`;
      case "list":
        return `[${node.args.map((item) => `dyn(${child(item)})`)}]`;
      case "map":
        return `{${
          node.args.map(([key, value]) => `${paid(key)}: dyn(${child(value)})`)
        }}`;
      case "!_":
        return `(!${child(node.args, use, BOOLEAN)})`;
      case "-_":
        return `(-${child(node.args, use, { type: "number" })})`;
      case "?:": {
        const [test, yes, no] = node.args;
        return `(${child(test, use, BOOLEAN)} ? dyn(${
          child(yes, lazy)
        }) : dyn(${child(no, lazy)}))`;
      }
      case "&&":
      case "||":
        cost += CATCH_COST;
        return `(${
          node.args.map((side) => child(side, lazy, BOOLEAN)).join(node.op)
        })`;
      case "==":
      case "!=":
        return `(${node.op === "!=" ? "!" : ""}__equal(${
          node.args.map((side) => child(side, use, operandOf(node.args)))
        }))`;
      case "in":
        return `__in(${paid(node.args[0])},${
          paidAs(node.args[1], COLLECTION)
        })`;
      case "<":
      case "<=":
      case ">":
      case ">=":
        return `(${
          operands(node.args).map((side) => `__sortable(${side})`).join(node.op)
        })`;
      case "+": {
        cost += 3 * NODE_COST;
        const [a, b] = operands(node.args);
        return both(
          a,
          b,
          "__lists(__a, __b) ? __concat(__a, __b) : dyn(__a + __b)",
        );
      }
      case "call":
      case "rcall": {
        const [name, ...rest] = node.args;
        const args = rest.flat();
        if (!FUNCTIONS.includes(name)) {
          throw new StepError(
            `there is no function ${name}.${didYouMean(name, FUNCTIONS)}`
              .replace(/\.$/, ""),
          );
        }
        if (name === "has") {
          // The library wants the path as it was written.
          return `has(${args.map((arg) => child(arg, "tested"))})`;
        }
        if (name === "matches") return `matches(${args.map(paid)})`;
        if (node.op === "call" && (name === "int" || name === "double")) {
          return `${name}(__${name}Source(${args.map(paid)}))`;
        }
        if (node.op === "call") return `${name}(${args.map(paid)})`;
        const [receiver, ...others] = args;
        if (LOOPS.includes(name)) return loop(name, args, bound, use);
        const subject = paidAs(
          receiver,
          name === "join" ? { type: "array" } : undefined,
        );
        const texts = others.map(paid);
        return SEARCHES.includes(name)
          ? both(
            subject,
            texts[0] ?? '""',
            `__search(__a, __b).${exact(name)}(${["__b", ...texts.slice(1)]})`,
          )
          : `${subject}.${exact(name)}(${texts})`;
      }
      default:
        return `(${operands(node.args as ASTNode[]).join(` ${node.op} `)})`;
    }
  }

  /** A loop pays for all of its rounds before the first. */
  function loop(
    name: string,
    [list, variable, ...body]: ASTNode[],
    bound: Bound,
    use: Read["use"],
  ): string {
    const items = write(list, bound, use, COLLECTION);
    const from = pathOf(list, bound);
    const inner = new Map(bound).set(
      String(variable.args),
      from && [...from, null],
    );
    const before = cost;
    const texts = [variable, ...body].map((part) => write(part, inner, use));
    const round = cost - before +
      (name === "all" || name === "exists" ? CATCH_COST : 0);
    return `__each(${items}, ${round}).${name}(${texts})`;
  }

  return { text: write(root, new Map(), "needed"), cost };
}

function stepsOf(pattern: object): number {
  return (pattern as { programSize?(): number }).programSize?.() ?? 1;
}

/** The library tells a value's type by its `constructor`, which JSON may have as a field. */
function toCel(value: unknown): unknown {
  return typeof value === "object" && value !== null ? converted(value) : value;
}
const converted = memoize(function convert(value: object): unknown {
  const inner = (item: unknown): unknown =>
    typeof item === "object" && item !== null ? convert(item) : item;
  return Array.isArray(value) ? value.map(inner) : new Map(
    Object.entries(value).map(([key, item]) => [key, inner(item)]),
  );
});

/** A map from JSON is a `Map`, and one written in an expression is an object. */
function fieldsOf(value: unknown): ReadonlyMap<string, unknown> | undefined {
  if (value instanceof Map) return value;
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype
    ? new Map(Object.entries(value))
    : undefined;
}

function areEqual(a: unknown, b: unknown): boolean {
  spend(current, 1 + (isString(a) ? lengthOf(a) : 0));
  if (typeof a === "bigint" || typeof b === "bigint") {
    return [a, b].every((side) => /number|bigint/.test(typeof side)) && a == b;
  }
  if (a === b || typeof a !== "object") return a === b;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length &&
      a.every((item, index) => areEqual(item, b[index]));
  }
  const [left, right] = [fieldsOf(a), fieldsOf(b)];
  return left !== undefined && left.size === right?.size &&
    left.entries().every(([key, item]) => areEqual(item, right.get(key)));
}

function toJson(value: unknown): unknown {
  spend(current, 1 + lengthOf(value));
  if (value === null || isString(value) || typeof value === "boolean") {
    return value;
  }
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) {
    return Number(value);
  }
  if (Number.isFinite(value)) return value;
  const fields = fieldsOf(value);
  if (!fields) throw new StepError(`JSON cannot hold ${value}`);
  return Object.fromEntries(
    fields.entries().map(([key, item]) => [toJson(key), toJson(item)]),
  );
}
