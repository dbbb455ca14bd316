import { splitDocument } from "../format/front_matter.ts";
import type { Skill } from "../skill.ts";
import { DOCUMENT, type FileAccess, readFile } from "./files.ts";

/** The end of a reply that was cut: the very call that fetches the rest. */
export function howToGoOn(
  args: { skill?: string; path?: string; offset: number },
): string {
  return `Go on with effector_read ${JSON.stringify(args)}`;
}

/**
 * The start of a skill's body, which once filled in has at most `room` characters,
 * and a note that says where in SKILL.md the rest begins.
 */
export function cutBody(
  access: FileAccess,
  skill: Skill,
  room: number,
  fill: (text: string) => string,
): { body: string; note: string } {
  // The offset counts the file's characters as they are saved, as effector_read does.
  const saved = new TextDecoder("utf-8", { ignoreBOM: true }).decode(
    readFile(access, skill, DOCUMENT),
  );
  const plain = (text: string): string => text.replace(/\r\n?/g, "\n");
  const whole = plain(saved);
  const text = splitDocument(whole).body.trimStart();

  let length = Math.min(room, text.length);
  let start: string;
  let body: string;
  do {
    start = text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
    // Ending at a line or a word keeps a placeholder in one piece.
    const end = ["\n", " "].map((gap) => start.lastIndexOf(gap) + 1).find((
      end,
    ) => end > length / 2);
    body = fill(start = start.slice(0, end));
    length >>= 1;
  } while (body.length > room && length > 0);

  let offset = whole.length - text.length + start.length;
  for (const { index } of saved.matchAll(/\r\n/g)) if (index < offset) offset++;
  const goOn = howToGoOn({ skill: skill.name, path: DOCUMENT, offset });
  return { body, note: `The instructions are cut short. ${goOn}` };
}
