import { type Audit, ownFindings } from "../audit/evidence.ts";
import { NEWLINE } from "../util/lines.ts";
import { log } from "../util/log.ts";
import { count, printable } from "../util/text.ts";
import { UserError } from "../util/user_error.ts";
import type { Arguments } from "./arguments.ts";
import { print } from "./output/terminal.ts";

/** Whether a person is there to answer. With `--yes`, nobody is asked anything. */
export function canAsk(args: Arguments): boolean {
  return !args.has("yes") && Deno.stdin.isTerminal();
}

const [INTERRUPT, END_OF_INPUT, DELETE] = [3, 4, 127];

/** Asks the person at the terminal for a line. A secret is not shown as it is typed. */
export function askForText(
  question: string,
  { isSecret = false } = {},
): string {
  if (isSecret) Deno.stdin.setRaw(true);
  Deno.stderr.writeSync(new TextEncoder().encode(`${printable(question)} `));
  const bytes: number[] = [];
  try {
    for (const byte = new Uint8Array(1);;) {
      if (
        !Deno.stdin.readSync(byte) || byte[0] === INTERRUPT ||
        byte[0] === END_OF_INPUT
      ) {
        throw new UserError(
          "There was no answer, so nothing more was changed.",
        );
      }
      if (byte[0] === NEWLINE || isSecret && byte[0] === "\r".charCodeAt(0)) {
        break;
      }
      if (byte[0] === DELETE) bytes.pop();
      else bytes.push(byte[0]);
    }
  } finally {
    if (isSecret) {
      Deno.stdin.setRaw(false);
      log("");
    }
  }
  return new TextDecoder().decode(Uint8Array.from(bytes)).trim();
}

/** Only a yes is a yes. */
export function ask(question: string): boolean {
  return /^y(es)?$/i.test(askForText(`${question} [y/N]`));
}

/** @throws {UserError} unless `--yes` or a person agrees to the plan that was shown. */
export function agreeTo(
  question: string,
  args: Arguments,
): void {
  if (args.has("yes") || canAsk(args) && ask(question)) return;
  throw new UserError(
    canAsk(args)
      ? "Nothing was changed."
      : "Nothing was changed. To go ahead, run this in a terminal, or add --yes.",
  );
}

/** Only a person takes a skill that has a finding. */
export function takesFindings(
  name: string,
  audit: Audit,
  args: Arguments,
): boolean {
  const { length } = ownFindings(audit);
  if (length === 0) return true;
  const has = `${name} has ${count(length, "finding")}`;
  if (canAsk(args)) return ask(`${has}. Take it all the same?`);
  print(`${has}, so it is not taken. Only a person at a terminal can take it.`);
  return false;
}
