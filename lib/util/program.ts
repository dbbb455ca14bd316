/** How the server introduces itself. A test keeps it equal to deno.json. */
export const SERVER_INFO = {
  name: "effector-serve",
  version: "0.1.0",
} as const;

// A compiled binary cannot hand a module to `deno run`, so it starts its own
// helper processes by running itself with one of these arguments.
export const LAUNCHER_ARGUMENT = "--script-launcher";
export const RELAY_ARGUMENT = "--script-relay";

export const PROBE_ARGUMENT = "--script-probe";

/** The command that runs a function which uses nothing outside itself. A binary knows it by the argument. */
export function ownProgram(main: () => unknown, argument: string): string[] {
  return [
    Deno.execPath(),
    ...Deno.build.standalone
      ? [argument]
      : ["eval", "--no-config", `(${main})()`],
  ];
}
