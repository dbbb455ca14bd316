/** How the server introduces itself. A test keeps it equal to deno.json. */
export const SERVER_INFO = {
  name: "effector-serve",
  version: "0.1.0",
} as const;

// A compiled binary cannot hand a module to `deno run`, so it starts its own
// helper processes by running itself with one of these arguments.
export const LAUNCHER_ARGUMENT = "--script-launcher";
export const RELAY_ARGUMENT = "--script-relay";
