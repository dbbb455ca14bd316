/** How the server introduces itself. A test keeps it equal to deno.json. */
export const SERVER_INFO = {
  name: "effector-serve",
  version: "0.1.0",
} as const;
