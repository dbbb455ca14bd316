import { basename, dirname } from "node:path";
import type { Catalog, DataType, TypeContract } from "../types/catalog.ts";
import type { JsonObject } from "../util/json.ts";
import type { Diagnostic } from "./diagnostic.ts";
import { isDocumentName } from "./file_names.ts";
import type { Permissions } from "./permissions/declaration.ts";
import type { GrantTable } from "./permissions/grant_table.ts";

/** A skill's interface and its own types, as written. */
export interface Contract extends TypeContract {
  readonly context: readonly string[];
  /** The other keys of the interface, such as `idempotent`. */
  readonly extras: JsonObject;
}

/** What a skill says about itself. */
export interface SkillFacts {
  /** Its own name, which need not be a valid tool name. */
  readonly title: string;
  readonly description: string;
  readonly version?: string;
  readonly tags: readonly string[];
  readonly contract?: Contract;
  readonly permissions?: Permissions;
  readonly metadata?: JsonObject;
  /** It has neither an input type nor code, and has a place such as `$ARGUMENTS`. */
  readonly takesArguments?: boolean;
}

/**
 * Where a skill is. Paths are absolute, and only the `real` ones have links resolved. A
 * reload keeps this very object until the skill's code or manifest changes.
 */
export interface SkillLocation {
  /** The served folder that the skill was found under. */
  readonly root: string;
  readonly folder: string;
  readonly realFolder: string;
  /** The path from the served folder: it tells skills of one name apart. */
  readonly key: string;
  readonly document?: string;
  readonly realDocument?: string;
  readonly manifest?: string;
  readonly realManifest?: string;
  /** Where `agents/openai.yaml` would be, if the skill has an `agents` folder. */
  readonly openaiYaml?: string;
  /** A single Markdown file, which does not own the folder it is in. */
  readonly isSingleFile: boolean;
  /** The URL of the repository whose checkout `root` is. */
  readonly source?: string;
  readonly commit?: string;
  /** Its author is still writing it, so the lock does not pin its files. */
  readonly isEditable?: boolean;
}

/**
 * A skill as read from its own files, before it has a tool name or its types
 * are resolved.
 */
export interface ParsedSkill extends SkillFacts {
  readonly location: SkillLocation;
  /** The module of a code skill, relative to its folder. */
  readonly entry?: string;
  /** The file with a workflow's steps, relative to its folder. */
  readonly pipeline?: string;
  readonly forModel: boolean;
  readonly forUser: boolean;
  /** The permissions that the manifest mentions, whether it turns them on or off. */
  readonly mentionedPermissions?: readonly string[];
  /** What its front matter asks for in words that could not be understood. */
  readonly unknownPermissions?: readonly string[];
  /**
   * What the skill declared before a reload in which it went missing. The file
   * may be half written, so this can block the skill. Code never runs with it.
   */
  readonly withdrawn?: Permissions;
  /** Set by a reloader, so that it can tell when a file is added or removed. */
  readonly fileNames?: string;
}

/** What discover, compose and inspect need of a skill. */
export interface SkillSummary extends SkillFacts {
  /** The tool name. */
  readonly name: string;
  /** What `tools/list` calls it, if `name` is too long for some clients. */
  readonly shortName?: string;
  /** Other names that lead to it, such as those of its identical copies. */
  readonly aliases?: readonly string[];
  readonly input?: DataType;
  readonly output?: DataType;
  /** An embedder may set this, and it then replaces the input type's schema. */
  readonly inputSchema?: JsonObject;
}

/** A served skill. Its `permissions` include those of the operator's table. */
export interface Skill extends SkillSummary, ParsedSkill {
  /** The operator's table for this skill, whose permissions it alone is granted. */
  readonly table?: SkillTable;
  /** What the skill's own manifest declares, without the table. */
  readonly declared?: Permissions;
  /** This is what callers see in place of a skill that the lock blocks. */
  readonly isStub?: boolean;
  /** Set on a workflow once it has passed its check. */
  readonly workflow?: {
    /** The names of the skills that it could use, at any depth. */
    readonly reaches: readonly string[];
    /** The same, without those of which it only runs a script. */
    readonly calls: readonly string[];
  };
}

/** What the operator's file says about one skill, under `[skills.NAME]`. */
export interface SkillTable extends GrantTable {
  readonly name: string;
  /** The URL of the repository that the skill must come from. */
  readonly source?: string;
  /** The skill's folder, where two claim the name: absolute, or within `source`. */
  readonly path?: string;
  /** Python requirements, for `prepare`. */
  readonly packages?: readonly string[];
  /** The types of a skill that declares none. */
  readonly contract?: Contract;
  readonly file: string;
  readonly line?: number;
}

/** The skills that one of the operator's sources asks for. */
export interface SkillChoice {
  /** One of the folders to load. */
  readonly root: string;
  /** What `root` is a checkout of. */
  readonly pin?: { readonly url: string; readonly commit: string };
  /** In a checkout that has only a part of its commit, the folders that are whole. */
  readonly fetched?: readonly string[];
  readonly editable?: boolean;
  /** The skills lie here, in `root`. */
  readonly folder: string;
  /** Names, or paths from `folder` that start with a dot. Default: all. */
  readonly skills?: readonly string[];
}

/** Which skills to load. */
export interface LoadOptions {
  readonly folders: readonly string[];
  /** With these, a skill is served only if one of them asks for it. */
  readonly choices?: readonly SkillChoice[];
  /** Globs on a skill's path or name. With none, every skill is included. */
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  readonly tables?: readonly SkillTable[];
  /** The operator's file. */
  readonly config?: string;
  /** Its callers and groups, whose globs on skills' names are checked. */
  readonly team?: {
    readonly callers: readonly { name: string; skills: readonly string[] }[];
    readonly groups: ReadonlyMap<string, readonly string[]>;
  };
  /** Scripts write here, so it is searched only where a served folder lies in it. */
  readonly workspace?: string;
}

/** Skills that a model may use, by name, and the types they share. */
export interface SkillDirectory<T extends SkillSummary = SkillSummary> {
  readonly tools: readonly T[];
  readonly catalog: Catalog;
  /** Finds a tool by its name, or by another spelling that fits it alone. */
  findTool(name: string): T | undefined;
}

/** Everything loaded from the served folders. A reload makes a new one. */
export interface Library extends SkillDirectory<Skill> {
  /** Every served skill, by name: the tools, and those only a user may invoke. */
  readonly skills: readonly Skill[];
  readonly diagnostics: readonly Diagnostic[];
  findSkill(name: string): Skill | undefined;
  /** The library that this is a caller's view of, or else this library. */
  readonly whole: Library;
  /** The real paths of the documents that were found and are not served. */
  readonly unserved: ReadonlySet<string>;
}

/** The path that belongs to the skill: its folder, or the file of a skill that has none. */
export function skillPath(
  { isSingleFile, document, folder }: SkillLocation,
): string {
  return isSingleFile && document ? document : folder;
}

/** What an update leaves the same, and no other source's skill can come to have. */
export function identityOf(location: SkillLocation): string {
  const { source, key } = location;
  return source === undefined ? skillPath(location) : `${source} ${key || "/"}`;
}

/** `skillPath`, with links resolved. */
export function realSkillPath(location: SkillLocation): string {
  return location.isSingleFile
    ? location.realDocument ?? skillPath(location)
    : location.realFolder;
}

/**
 * The folder of the real SKILL.md, where that is not the skill's own. Nix, Stow
 * and Kubernetes install a skill as links into such a folder.
 */
export function linkedFolderOf(
  { realDocument, realFolder }: SkillLocation,
): string | undefined {
  if (!realDocument || !isDocumentName(basename(realDocument))) {
    return undefined;
  }
  const folder = dirname(realDocument);
  return folder === realFolder ? undefined : folder;
}

/** The file that diagnostics about the skill as a whole point to. */
export function mainFile(
  { manifest, document, folder }: SkillLocation,
): string {
  return manifest ?? document ?? folder;
}
