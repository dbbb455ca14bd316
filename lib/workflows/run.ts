/** The state of a run, and how it ends. */

import type { CallContext } from "../run/context.ts";
import type { Ending, WorkflowRun } from "../run/runner.ts";
import type { Frame } from "./resume.ts";
import type { Step } from "./steps.ts";

export type StepContext = CallContext & { readonly run: WorkflowRun };

export interface Completed {
  readonly skill: string;
  readonly id?: string;
  readonly output: unknown;
}

/** How steps ended. All but `ok` say where. */
export type Stop = Ending & {
  /** The step that failed, or that gave instructions. */
  readonly at?: Step;
  /** The index in `each` of the item that failed. */
  readonly item?: number;
  /** A failure in one sentence, where `message` is a whole reply. */
  readonly cause?: string;
  /** `resume`, or the result that came with it, was refused. The agent may try again. */
  readonly unusable?: boolean;
  readonly pause?: {
    readonly skill: string;
    readonly input: unknown;
    readonly frames: readonly Frame[];
  };
};

export interface Finished {
  readonly ending: Stop;
  /** The number, from 1, of the outermost step that ran last. */
  readonly step: number;
  readonly completed: readonly Completed[];
  readonly notes: readonly string[];
}
