/**
 * The form that Python, JavaScript and shell are all read into. It keeps which
 * values can reach which calls, and drops order and control flow.
 */

import type { FileLine } from "../evidence.ts";
import { LIMITS } from "../../util/limits.ts";

export type SourceLanguage = "python" | "javascript" | "shell";

/** A script, or a piece of code inside another file. */
export interface Source {
  readonly language: SourceLanguage;
  readonly text: string;
  /** The place of the first line. */
  readonly start: FileLine;
  /** Shell from the instructions: examples for an agent, which the server never runs. */
  readonly isExample?: boolean;
}

/** A position in a source. Its line is worked out only if it becomes evidence. */
export interface Site {
  readonly source: Source;
  readonly offset: number;
}

export type Expression =
  | TextExpression
  | Member
  | CallExpression
  | Import
  | Collection
  | Routine
  | { readonly kind: "name"; readonly name: string; readonly scope: NameScope }
  | { readonly kind: "either"; readonly options: readonly Expression[] }
  /** What a loop over `of` gives. */
  | { readonly kind: "item"; readonly of: Expression };

/** Text: a literal, an interpolation or a concatenation. */
export interface TextExpression extends Site {
  readonly kind: "template";
  readonly parts: readonly (string | Expression)[];
}

export interface Member extends Site {
  readonly kind: "member";
  readonly object: Expression;
  /** A string stands for `object.key`, and an expression for `object[key]`. */
  readonly key: string | Expression;
}

export interface CallExpression extends Site {
  readonly kind: "call";
  readonly callee: Expression;
  readonly args: readonly Expression[];
  readonly named: readonly KeyValue[];
}

export interface Import extends Site {
  readonly kind: "import";
  readonly module: string;
}

export type KeyValue = readonly [key: string, value: Expression];

export type Collection =
  | { readonly kind: "list"; readonly items: readonly Expression[] }
  | Site & { readonly kind: "table"; readonly entries: readonly KeyValue[] };

export interface Routine {
  readonly kind: "routine";
  readonly scope: NameScope;
  readonly parameters: string[];
  /** The parameter that takes the remaining arguments as a list. */
  rest?: string;
  readonly returns: Expression[];
}

/** A command line of a shell. */
export interface CommandLine extends Site {
  readonly words: readonly Expression[];
  readonly stdin?: Expression;
  /** The files that it is redirected from and to. */
  readonly reads: readonly Expression[];
  readonly writes: readonly Expression[];
}

/** Each name, with everything that is ever assigned to it. */
export interface NameScope {
  readonly names: Map<string, Expression[]>;
  readonly parent?: NameScope;
}

/** All the code of one skill. */
export interface Program {
  readonly calls: CallExpression[];
  /** The members that are read, rather than assigned or called. */
  readonly reads: Member[];
  readonly imports: Import[];
  readonly commands: CommandLine[];
  /** Each file's top level. */
  readonly modules: NameScope[];
  /** Attributes and methods by name, whichever object has them. */
  readonly fields: NameScope;
  /** Names that a shell script reads from its environment. */
  readonly variables: Expression[];
  /** When the skill's time is up, on the clock of `performance.now`. */
  readonly deadline: number;
}

/** The placeholder, in text, for a part that is known only when the code runs. */
export const HOLE = "\0";
/** A hole that a download fills. */
export const DOWNLOAD = "\0\uffff";

export const UNKNOWN: Expression = { kind: "either", options: [] };

export function newProgram(deadline: number): Program {
  return {
    deadline,
    calls: [],
    reads: [],
    imports: [],
    commands: [],
    modules: [],
    fields: newScope(),
    variables: [],
  };
}

export function newScope(parent?: NameScope): NameScope {
  return { names: new Map(), parent };
}

export function newRoutine(parent?: NameScope): Routine {
  return {
    kind: "routine",
    scope: newScope(parent),
    parameters: [],
    returns: [],
  };
}

export function bind(scope: NameScope, name: string, value: Expression): void {
  const values = scope.names.get(name);
  if (values) values.push(value);
  else scope.names.set(name, [value]);
}

export function either(...options: Expression[]): Expression {
  return { kind: "either", options };
}

/** Code that passes a limit. The message says which. */
export class TooComplex extends Error {}

export function checkDepth(depth: number): void {
  if (depth > LIMITS.auditNesting) {
    throw new TooComplex(
      `it passes the limit of ${LIMITS.auditNesting} levels of nesting`,
    );
  }
}

/** Some short inputs keep a parser busy for minutes, so size alone is no bound. */
export function checkTime({ deadline }: Program): void {
  if (performance.now() > deadline) {
    throw new TooComplex(
      `the skill passes the limit of ${LIMITS.auditSeconds} seconds`,
    );
  }
}
