import { lineFinder, type Notes } from "./evidence.ts";

/** A quick test that spares most files the slower ones. */
const SUSPECT =
  /[\u202b\u202d\u202e\u2067\udb40]|[\u200b-\u200d\u2060-\u2064\ufe00-\ufe0f\ufeff]{4}/;

/** Emoji, Persian and Indic text use these characters too, but never like this. */
const MISUSES: [pattern: RegExp, message: string][] = [
  [
    /[\u{e0020}-\u{e007e}]/u,
    "has invisible tag characters, which spell text that a model can read",
  ],
  [
    /[\ufe00-\ufe0f\u{e0100}-\u{e01ef}]{4}/u,
    "has a run of variation selectors, which can carry hidden text",
  ],
  [
    /[\u200b-\u200d\u2060-\u2064\ufeff]{8}/u,
    "has a run of zero-width characters, which can carry hidden text",
  ],
  [
    /[\u202d\u202e]|^(?!.*[\p{Script=Arabic}\p{Script=Hebrew}]).*[\u202b\u2067]/mu,
    "has characters that change the order in which text is shown",
  ],
];

/** The flags of England, Scotland and Wales are written with tag characters. */
const FLAG = /\u{1f3f4}\u{e0067}\u{e0062}[\u{e0061}-\u{e007a}]{3}\u{e007f}/gu;

/** Notes the first place where each kind of hidden text appears in a file. */
export function findInvisibleCharacters(
  file: string,
  text: string,
  notes: Notes,
): void {
  if (!SUSPECT.test(text)) return;
  const plain = text.replace(FLAG, "");
  for (const [pattern, message] of MISUSES) {
    const offset = plain.search(pattern);
    if (offset >= 0) {
      notes.find("invisible-characters", message, {
        file,
        line: lineFinder(plain)(offset),
      });
    }
  }
}
