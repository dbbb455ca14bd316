import { validate } from "../../types/validate.ts";
import { pace } from "../../util/pace.ts";
import type { Core } from "./core.ts";

import "./methods.ts";

const WARMED_TYPES = 12;

/** Compiles the checks that a first call is likely to need. No skill is read or run. */
export async function warmUp({ library }: Core): Promise<void> {
  const types = new Set(library.tools.flatMap(({ input }) => input ?? []));
  for (const type of types.values().take(WARMED_TYPES)) {
    await pace();
    validate(type, {});
  }
}
