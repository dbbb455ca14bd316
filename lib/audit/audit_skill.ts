import { basename } from "node:path";
import type { InventoryContext } from "../skills/files/inventory.ts";
import { scopeProblem } from "../skills/permissions/scope.ts";
import type { Library, ParsedSkill } from "../skills/skill.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { compareText, copyOfText } from "../util/text.ts";
import { analyseCode } from "./code/analyse_code.ts";
import { languageOf } from "./code/command_rules.ts";
import type { Source, SourceLanguage } from "./code/program.ts";
import {
  type Audit,
  type Evidence,
  type FileLine,
  type Finding,
  type KeyUses,
  linesFrom,
  type Notes,
} from "./evidence.ts";
import { findInvisibleCharacters } from "./invisible_characters.ts";
import { keyUses } from "./key_uses.ts";
import {
  isPackageList,
  noteDeclaredPackages,
  noteNamedPackages,
} from "./packages/package_files.ts";
import { requiresOf } from "./requires.ts";
import { sharedScripts } from "./shared_scripts.ts";
import { shellExamples } from "./shell_examples.ts";
import {
  type AuditedFile,
  type OnUnread,
  readSource,
  skillFiles,
} from "./skill_files.ts";

const EXTENSIONS: [RegExp, SourceLanguage][] = [
  [/\.py$/i, "python"],
  [/\.(sh|bash|zsh)$/i, "shell"],
  [/\.[cm]?[jt]sx?$/i, "javascript"],
];
/** An interpreter or a loader takes these, and no reader here does. */
const OTHER_CODE =
  /\.(py[cdoz]|so|dylib|node|wasm|jar|class|rb|p[lm]|php|r|lua)$/i;
/** Code in these folders is shown or copied. It is not what the skill runs. */
const SAMPLE_FOLDER =
  /(^|\/)(assets|examples?|samples?|demos?|templates?|references?|docs?)([-_][^/]*)?\//i;
const PROSE = /\.(md|markdown|mdx|txt|toml|ya?ml|json)$/i;

/** The sandbox gives every script its own. A code skill has to declare them. */
const GIVEN_TO_SCRIPTS =
  /^(PATH|HOME|USERPROFILE|TMPDIR|TMP|TEMP|LANG|LC_\w+|PWD|USER|SHELL|TERM|(CLAUDE_)?SKILL_DIR|CLAUDE_PLUGIN_ROOT)$/;

/** Reads a skill's files and says what they need. Nothing is run. */
export function auditSkill(
  skill: ParsedSkill,
  surroundings: InventoryContext = {},
): Audit {
  const evidence = new Map<string, Evidence>();
  const findings = new Map<Finding["rule"], Map<string, Finding>>();
  const unread: OnUnread = (file, reason) =>
    notes.find("not-analysed", `was not read: ${reason}`, { file, line: 1 });
  const notes: Notes = {
    need(kind, value, { file, line }, requirement) {
      const key = `${kind} ${value}`;
      if (evidence.has(key) || !isNeed(kind, value)) return;
      evidence.set(key, {
        kind,
        value: copyOfText(
          kind === "package" ? value.replace(/^npm:/, "") : value,
        ),
        file,
        line,
        ...requirement && { requirement: copyOfText(requirement) },
      });
    },
    find(rule, message, { file, line }) {
      const found = findings.getOrInsert(rule, new Map());
      if (found.size >= LIMITS.auditFindings) return;
      found.set(`${file}:${line} ${message}`, {
        rule,
        file,
        line,
        message: copyOfText(message),
      });
    },
  };
  const dependencies = new Set<string>();
  const files = skillFiles(skill.location, {
    ...surroundings,
    onUnread: unread,
    onOther({ name, role }) {
      if (role === "dependency") dependencies.add(name);
      else if (languageByName(name) || OTHER_CODE.test(name)) {
        unread(name, "it is a link that leaves the skill's folder");
      }
    },
  });
  const shared = sharedScripts(skill.location, surroundings, files);
  const ownNames = new Set(files.map(({ name }) => basename(name)));
  const requires = requiresOf(skill);
  const isNeed = (kind: Evidence["kind"], value: string): boolean => {
    if (value.length > 300 || !value.isWellFormed()) return false;
    if (kind === "command") {
      if (requires.commands.includes(value)) return !scopeProblem("run", value);
      return /^\d*[a-z][\w.+-]*$/i.test(value) &&
        !/\.(py|sh|js|mjs|ts|md|json)$/.test(value) && !ownNames.has(value);
    }
    if (kind === "env") {
      return /^[a-z_]\w*$/i.test(value) &&
        (skill.entry !== undefined || !GIVEN_TO_SCRIPTS.test(value));
    }
    return kind !== "path" || !scopeProblem("read", value);
  };

  const { document } = skill.location;
  const instructions = document === undefined ? undefined : basename(document);

  const [work, tests]: Source[][] = [[], []];
  const admit = budget(unread);
  let text = "";
  // The loop also visits the shared files that are added on the way.
  for (const file of files) {
    const language = languageByName(file.name) ?? languageByStart(file);
    if (language === "other") {
      unread(file.name, "it is code of a kind that the audit cannot read");
      continue;
    }
    const matters = language !== undefined || file.name === instructions ||
      isPackageList(file.name) || file.name.endsWith(".md");
    if (!matters && !PROSE.test(file.name)) continue;
    const content = readSource(file, matters ? unread : undefined) ?? "";
    findInvisibleCharacters(file.name, content, notes);
    if (file.name === instructions) text = content;
    const isWork = !file.isFixture || file.name === skill.entry;
    if (isWork && (language || file.name === instructions)) {
      files.push(...shared.namedIn(content));
    }
    if (language && admit(file.name, content)) {
      const start = { file: file.name, line: 1 };
      (isWork ? work : tests).push({ language, text: content, start });
    }
  }

  const names = files.map(({ name }) => name);
  const deadline = performance.now() + LIMITS.auditSeconds * 1000;
  const around = { files: names, notes, deadline };
  // The first evidence of a need is kept, so the strongest kind goes first.
  const unparsed = noteDeclaredPackages(
    files.filter(({ isFixture }) => !isFixture),
    work,
    notes,
  );
  noteNamedPackages({ file: instructions ?? "", text }, work, names, notes);
  const { samples = [], scripts = [] } = Object.groupBy(
    work,
    ({ start: { file } }) =>
      SAMPLE_FOLDER.test(file) && file !== skill.entry ? "samples" : "scripts",
  );
  analyseCode(scripts, around);
  analyseCode(tests, { ...around, notes: { ...notes, need() {} } });
  const lineOf = linesFrom(text, text.search(/requires|primaryEnv/));
  const listed = (name: string): FileLine => ({
    file: instructions ?? "effector.toml",
    line: lineOf(name),
  });
  for (const name of requires.env.slice(0, 1000)) {
    notes.need("env", name, listed(name));
  }
  for (const name of requires.commands.slice(0, 1000)) {
    notes.need("command", name, listed(name));
  }
  const examples = shellExamples(instructions ?? "", text);
  const certain = evidence.size;
  analyseCode(samples, around);
  analyseCode(examples, around);

  const summary = summarise(
    keyUses([...work, ...examples], [...evidence.values()]),
    [...evidence.values()].map((one, index) =>
      index < certain ? one : { ...one, isExample: true }
    ),
    [
      ...[...findings.values()].flatMap((found) => [...found.values()]),
      ...unparsed.slice(0, LIMITS.auditFindings),
      ...[...dependencies].slice(0, LIMITS.auditFindings)
        .map((folder) => notAnalysed(folder, "it holds installed packages")),
      ...[shared.rest() ?? []].flat().map((plugin) =>
        notAnalysed(plugin, "the skill can load its plugin's other code")
      ),
    ],
  );
  return { ...summary, hasScripts: scripts.length > 0 };
}

function notAnalysed(file: string, reason: string): Finding {
  const message = `was not analysed: ${reason}`;
  return { rule: "not-analysed", file, line: 1, message, isDependency: true };
}

/** Audits skills of one library, so that a skill does not answer for another that lies inside it. */
export function auditorOf(library: Library): (skill: ParsedSkill) => Audit {
  const surroundings = { library };
  return (skill) => auditSkill(skill, surroundings);
}

/** Says whether one more script fits in what is parsed of a skill, and counts it if so. */
function budget(unread: OnUnread): (file: string, text: string) => boolean {
  let room: number = LIMITS.auditCodeBytes;
  return (file, { length }) => {
    const fits = length <= room;
    if (fits) room -= length;
    else {unread(
        file,
        `the skill's code passes the limit of ${
          formatBytes(LIMITS.auditCodeBytes)
        }`,
      );}
    return fits;
  };
}

function summarise(
  keyUses: KeyUses,
  evidence: Evidence[],
  findings: Finding[],
): Omit<Audit, "hasScripts"> {
  evidence.sort((a, b) =>
    compareText(a.kind, b.kind) || compareText(a.value, b.value)
  );
  findings.sort((a, b) => compareText(a.file, b.file) || a.line - b.line);
  const all = (kind: Evidence["kind"]): string[] =>
    evidence.filter((one) => one.kind === kind).map(({ value }) => value);
  const hosts = all("host");
  return {
    needs: {
      network: hosts.length + all("network").length > 0,
      hosts,
      env: all("env"),
      commands: all("command"),
      packages: [...new Set(all("package"))],
      paths: all("path"),
    },
    evidence,
    findings,
    keyUses,
  };
}

function languageByName(name: string): SourceLanguage | undefined {
  return EXTENSIONS.find(([pattern]) => pattern.test(name))?.[1];
}

/** A `#!` line makes a script of a file, whatever it is called. */
function languageByStart(
  { name, path }: AuditedFile,
): SourceLanguage | "other" | undefined {
  const head = new Uint8Array(200);
  try {
    using file = Deno.openSync(path);
    file.readSync(head);
  } catch { /* Its name decides. */ }
  const start = new TextDecoder().decode(head);
  const line = /^#!(?!\[).*/.exec(start)?.[0];
  const isCode = line || OTHER_CODE.test(name) || start.startsWith("\x7fELF");
  return line?.split(/[\s/!\0]+/).map((word) =>
    languageOf(word === "uv" ? "python" : word)
  ).find(Boolean) ?? (isCode ? "other" : undefined);
}
