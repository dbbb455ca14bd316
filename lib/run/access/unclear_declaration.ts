import { quote } from "../../util/text.ts";
import type { Check } from "./access.ts";

/** Blocks a skill that asks for what cannot be checked, until the operator says what it gets. */
export const unclearDeclarationCheck: Check = ({ unclear, table }) =>
  !unclear || table?.permissions ? [] : [{
    permission: "declaration",
    reason: `Its front matter asks for ${
      unclear.map(quote).join(", ")
    }, which cannot be checked. Declare what it needs under [effector.permissions] in an effector.toml, or in its table in the operator's file.`,
  }];
