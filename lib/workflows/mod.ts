/** What a server imports once its library has a workflow. */

export { loadWorkflows } from "./load_workflows.ts";
export { stepsCheck } from "./steps_check.ts";
export { workflowRunner } from "./workflow_runner.ts";
