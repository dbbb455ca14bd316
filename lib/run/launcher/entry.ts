/**
 * The launcher is a trusted child of the server with all of Deno's permissions,
 * which the sandbox needs. This module is its entry, in the source and in a
 * bundle, where it is a chunk of its own because it is only imported late.
 */

export const ENTRY_URL: string = import.meta.url;

if (Deno.mainModule === ENTRY_URL) {
  void import("./serve_requests.ts").then(({ serveRequests }) =>
    serveRequests(ENTRY_URL)
  );
}
