import { basename, join } from "node:path";
import {
  asObject,
  isString,
  type JsonObject,
  textsIn,
  without,
} from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { copyOfText, quote, truncate } from "../../util/text.ts";
import {
  type Diagnostic,
  isError,
  type Report,
  reportTo,
} from "../diagnostic.ts";
import { parseContract, type Reject } from "../format/contract.ts";
import {
  lineOfField,
  parseFrontMatter,
  splitDocument,
} from "../format/front_matter.ts";
import { permissionsInFrontMatter } from "../format/front_matter_permissions.ts";
import { type Manifest, parseManifest } from "../format/manifest.ts";
import { isLinkText, readText, warnOfLinkText } from "../format/text.ts";
import { tomlLines } from "../format/toml.ts";
import { parseYaml } from "../format/yaml.ts";
import { mainFile, type ParsedSkill, type SkillLocation } from "../skill.ts";

/** The outcome of reading one location. With an error there is no skill. */
export interface ParseResult {
  readonly location: SkillLocation;
  readonly skill?: ParsedSkill;
  readonly diagnostics: Diagnostic[];
}

interface Document {
  readonly fields: JsonObject;
  readonly body: string;
  readonly reject: Reject;
}

const NO_DOCUMENT: Document = { fields: {}, body: "", reject() {} };

/** Reads one skill's files. Bodies are not kept. */
export function parseSkill(location: SkillLocation): ParseResult {
  const diagnostics: Diagnostic[] = [];
  const about = (file: string): Report => reportTo(diagnostics, file);
  const document = location.document === undefined ? NO_DOCUMENT : readDocument(
    location.document,
    location.isSingleFile,
    about(location.document),
  );
  const manifest = location.manifest === undefined
    ? undefined
    : readManifest(location.manifest, about(location.manifest));
  if (!document || (location.manifest && !manifest)) {
    return { location, diagnostics };
  }

  const skill = combine(location, document, manifest, about);
  if (manifest?.entry && !isFile(join(location.folder, manifest.entry))) {
    about(mainFile(location)).error(
      `The entry ${quote(manifest.entry)} is not a file in the skill's folder`,
      "Create it, or correct entry under [runtime.generic].",
    );
  }
  return diagnostics.some(isError)
    ? { location, diagnostics }
    : { location, skill, diagnostics };
}

function readDocument(
  path: string,
  isSingleFile: boolean,
  report: Report,
): Document | undefined {
  const text = readText(path, LIMITS.skillFileBytes, report);
  if (text === undefined) return undefined;
  if (isLinkText(text) && (!isSingleFile || /skill\.md/i.test(text))) {
    return warnOfLinkText(report);
  }
  const sections = splitDocument(text);
  // A Markdown file at the top is a skill only if it has a name. Otherwise it
  // is someone's notes.
  if (isSingleFile && lineOfField(sections, "name") === undefined) {
    return undefined;
  }
  const fields = parseFrontMatter(sections, report);
  if (!fields) return undefined;
  return {
    fields,
    body: sections.body,
    reject: ([key], cause, fix) =>
      report.error(
        cause,
        fix,
        lineOfField(sections, key) ?? lineOfField(sections, "metadata"),
      ),
  };
}

function readManifest(path: string, report: Report): Manifest | undefined {
  const text = readText(path, LIMITS.manifestBytes, report);
  return text === undefined ? undefined : parseManifest(text, report);
}

/** Joins the two files into one skill. Where both set a field, the manifest wins. */
function combine(
  location: SkillLocation,
  document: Document,
  manifest: Manifest | undefined,
  about: (file: string) => Report,
): ParsedSkill {
  const { openaiYaml } = location;
  const report = about(location.document ?? mainFile(location));
  const metadata = Object.assign(
    without(document.fields, ["name", "description"]),
    manifest && without(manifest.fields, ["name", "description"]),
  );
  const nested = asObject(document.fields.metadata);
  const field = (key: string): string | undefined =>
    textOf(manifest?.fields[key]) ?? textOf(document.fields[key]);

  let title = field("name");
  if (title === undefined) {
    title = (location.isSingleFile
      ? basename(mainFile(location)).slice(0, -3)
      : basename(location.folder)).normalize();
    report.warn(
      `There is no name, so the skill is called ${quote(title)}`,
      "Add name to the front matter or the manifest.",
      1,
    );
  }
  let description = field("description");
  if (description === undefined) {
    description = firstParagraph(document.body) ?? title;
    report.warn(
      "There is no description, so the first paragraph is used",
      "Add a description that says when to use the skill.",
      1,
    );
  }
  const when = textsIn(metadata.when_to_use).join(" ").trim();
  if (when && !description.includes(when)) description += ` ${when}`;
  const requires = metadata.requires ??
    [nested, ...Object.values(nested)].map((table) => asObject(table).requires)
      .find(Boolean);
  if (requires) metadata.requires = requires;

  const inFrontMatter = asObject(nested.openclaw).interface ?? undefined;
  const contract = manifest &&
      (manifest.tables.interface !== undefined || inFrontMatter === undefined)
    ? parseContract(title, manifest.tables, manifest.reject)
    : parseContract(
      title,
      { ...manifest?.tables, interface: inFrontMatter },
      document.reject,
    );

  const { input } = asObject(manifest?.tables.interface ?? inFrontMatter);
  if (asObject(input).required === false) {
    const { file, line } = positionsIn(location)(["interface", "input"]);
    about(file).warn(
      "required = false is not read, so the input type's required fields are still checked",
      "Give the skill a type of its own, with no required fields.",
      line,
    );
  }

  const asked = permissionsInFrontMatter(document.fields);
  const declared = manifest?.declaration?.permissions;
  const isUnclear = !declared && asked.unclear.length > 0;

  const flag = (key: string): boolean | undefined =>
    flagOf(
      key,
      metadata[key],
      key in (manifest?.fields ?? {}) && manifest
        ? manifest.reject
        : document.reject,
    );
  return {
    location,
    title,
    description,
    version: field("version") ?? textOf(nested.version),
    tags: textsIn(metadata.tags ?? nested.tags),
    contract,
    permissions: asked.permissions
      ? { ...asked.permissions, ...declared }
      : declared,
    unknownPermissions: isUnclear ? asked.unclear : undefined,
    mentionedPermissions: manifest?.declaration?.settled,
    metadata,
    takesArguments: !contract?.input && !manifest?.entry &&
      hasPlaceForArguments(metadata, document.body),
    entry: manifest?.entry,
    pipeline: manifest?.pipeline,
    forModel: flag("disable-model-invocation") !== true &&
      (!openaiYaml || allowsModel(openaiYaml, about(openaiYaml))),
    forUser: flag("user-invocable") !== false,
  };
}

function hasPlaceForArguments(metadata: JsonObject, body: string): boolean {
  // Few bodies hold a `$`, and looking for one is much quicker than the pattern.
  return Boolean(metadata.arguments ?? metadata["argument-hint"]) ||
    (body.includes("$") && /\$(ARGUMENTS|0\b(?![.,]\d))/.test(body));
}

function textOf(value: unknown): string | undefined {
  return isString(value) && value.trim().normalize() || undefined;
}

function flagOf(
  key: string,
  value: unknown,
  reject: Reject,
): boolean | undefined {
  if (value === undefined || value === null) return undefined;
  const flag = booleanOf(value);
  if (flag !== undefined) return flag;
  reject([key], `${key} is neither true nor false`, "Write true or false.");
}

/** Matches what is not prose: comments, code, headings, rules, and lines of badges or tags. */
const NOT_PROSE =
  /<!--[^]*?(-->|$(?!\n))|^ *(```|~~~)[^]*?(^ *\2|$(?!\n))|^#{1,6}\s.*|^.+\n=+ *$|^ *(\[?!\[.*\)|(<[^>\n]*> ?)+|\|.*\|) *$|^[^\p{L}\p{N}\n]+$/gmu;

function firstParagraph(body: string): string | undefined {
  const text = body.slice(0, 20_000).replace(NOT_PROSE, "\n").split(/\n\s*\n/)
    .map(textOf).find(Boolean);
  return text && copyOfText(truncate(text.replace(/\s+/g, " "), 1024));
}

function isFile(path: string): boolean {
  try {
    return Deno.statSync(path).isFile;
  } catch {
    return false;
  }
}

/** Reads YAML's and people's ways of writing a boolean. */
export function booleanOf(value: unknown): boolean | undefined {
  const word = typeof value === "object"
    ? ""
    : String(value).trim().toLowerCase();
  if (["true", "yes", "on", "1"].includes(word)) return true;
  return ["false", "no", "off", "0"].includes(word) ? false : undefined;
}

/** Whether a skill's `agents/openai.yaml` lets a model invoke it. A doubt means no. */
export function allowsModel(path: string, report: Report): boolean {
  if (!isFile(path)) return true;
  const text = readText(path, LIMITS.manifestBytes);
  if (
    text !== undefined && !/^[^#\n]*allow.?implicit.?invocation/im.test(text)
  ) return true;
  const parsed = parseYaml(text ?? "");
  const { policy } = asObject("value" in parsed && parsed.value);
  const allowed = booleanOf(asObject(policy).allow_implicit_invocation);
  if (allowed === undefined) {
    report.warn(
      "policy.allow_implicit_invocation cannot be read, so only a user may invoke the skill",
      "Make the file valid UTF-8 YAML, with allow_implicit_invocation: true or false under policy.",
    );
  }
  return allowed === true;
}

export interface Position {
  readonly file: string;
  readonly line?: number;
}

/**
 * Finds where a skill sets something, given its path below `[effector]`. The files
 * are read again, so that skills with nothing wrong need not keep their lines.
 */
export function positionsIn(
  location: SkillLocation,
): (path: readonly string[]) => Position {
  const { manifest, document } = location;
  const read = (file: string): string =>
    readText(file, LIMITS.skillFileBytes) ?? "";
  const text = manifest === undefined ? "" : read(manifest);
  const lineOf = tomlLines(text);
  return (path) => {
    if (document === undefined || new RegExp(`\\b${path[0]}\\b`).test(text)) {
      return { file: mainFile(location), line: lineOf(["effector", ...path]) };
    }
    const sections = splitDocument(read(document));
    return {
      file: document,
      line: lineOfField(sections, path[0]) ?? lineOfField(sections, "metadata"),
    };
  };
}
