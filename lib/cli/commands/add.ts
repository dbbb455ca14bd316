import { resolve } from "node:path";
import { NEW_FILE, withFolders } from "../../install/sources/addition_text.ts";
import { inDraftCheckout } from "../../install/sources/fetch_checkout.ts";
import { fetchSource } from "../../install/sources/fetch_source.ts";
import { openFiles } from "../../install/sources/open_files.ts";
import { planAddition } from "../../install/sources/plan_addition.ts";
import {
  readAddress,
  type SourceAddress,
} from "../../install/sources/read_address.ts";
import { setKey } from "../../policy/config/edit_file.ts";
import { readOperatorFile } from "../../policy/config/operator_file.ts";
import { AUTO_PROJECT } from "../../policy/config/options.ts";
import { loadLibrary } from "../../skills/load/load_library.ts";
import { log } from "../../util/log.ts";
import { infoOf } from "../../util/paths.ts";
import { count, printable, shellWord, truncate } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { applyPlan } from "../apply_plan.ts";
import type { Arguments } from "../arguments.ts";
import { canAsk, takesFindings } from "../ask.ts";
import { askForGrants } from "../give_grants.ts";
import { operatorFileOf, settingsFrom } from "../open_core.ts";
import {
  additionLines,
  elsewhereLines,
  folderLines,
  leftOutLines,
} from "../output/addition.ts";
import { logErrors } from "../output/summary.ts";
import { placeOf, print, table } from "../output/terminal.ts";
import { printMissing } from "../readiness.ts";

export async function run(args: Arguments): Promise<number> {
  if (args.positionals.length !== 1) {
    throw new UsageError(
      "add takes one source: owner/repo, a URL or a folder. Choose skills with --skill=NAME,NAME.",
    );
  }
  const chosen = args.uses("skill").join().split(/[\s,]+/).filter(Boolean);
  if (args.has("skill") && chosen.length === 0) {
    throw new UsageError("--skill needs a name.");
  }

  const typed = await readAddress(args.positionals[0], args.value("ref"));
  const names = [...typed.skills ?? [], ...chosen].filter((name) =>
    name !== "*"
  );
  const address = {
    ...typed,
    skills: names.length > 0 ? names : undefined,
    editable: args.has("editable") || undefined,
  };
  if (address.editable && address.url) {
    throw new UsageError("--editable goes only with a folder.");
  }
  if (args.has("list")) return await list(address);
  if (address.withLogin) {
    log(
      "The login in the URL is not stored. For sync, give it to git's credential helper.",
    );
  }

  const files = openFiles(operatorFileOf(args));
  const isNew = !infoOf(files.config);
  const settingsFor = (draft?: string) => settingsFrom(args, [], draft);
  const known = await settingsFor(isNew ? NEW_FILE : undefined);
  const stored = isNew ? NEW_FILE : Deno.readTextFileSync(files.config);
  const { workspace, project = isNew ? [AUTO_PROJECT] : [] } = known.given;
  let text = withFolders(stored, { workspace, project }, files.config);
  if (address.editable) text = asEditable(text, files.config, address.path);

  const source = await fetchSource(
    address,
    known.sources,
    files.lock?.sources ?? [],
  );
  const { entry, choice, leftOut } = source;
  print(
    printable(
      choice.pin
        ? `${entry.url} at ${choice.pin.commit.slice(0, 7)}`
        : entry.path,
    ),
  );
  leftOutLines(leftOut).forEach(print);
  if (names.length === 0) elsewhereLines(choice.root, entry.url).forEach(print);

  const plan = await planAddition({ source, names, files, text, settingsFor });
  logErrors(plan.errors);
  additionLines(plan, args.has("verbose")).forEach(print);
  if (text !== stored) folderLines({ workspace, project }).forEach(print);

  const taken = plan.candidates.filter(({ skill, audit }) =>
    takesFindings(skill.name, audit, args)
  );
  const draft = await plan.draft(taken);
  let hasFailed = false;
  if (draft.skills.length === 0 || taken.length === 0 && text === stored) {
    print("There is nothing to add.");
  } else {
    const added = `${count(taken.length, "skill")} to ${
      placeOf({ file: files.config })
    }`;
    hasFailed = await applyPlan({
      ...draft,
      areNamed: names.length > 0,
      question: `Add ${added}?`,
      save: (lock) =>
        void files.save(lock, draft.text === stored ? undefined : draft.text),
    }, args);
    print(`\nAdded ${added}.`);
    if (canAsk(args)) {
      await askForGrants(
        args,
        taken.map(({ skill }) => skill.name),
      );
    }
  }
  if (draft.skills.length === 0) return Number(plan.unserved.length === 0);

  await printMissing(args, draft.skills);
  const flag = args.has("config")
    ? ` ${shellWord(`--config=${files.config}`)}`
    : "";
  print(
    printable(
      `A running server needs no restart. To connect a client: claude mcp add skills -- effector-serve${flag}`,
    ),
  );
  return Number(
    hasFailed || names.length > 0 && taken.length < plan.candidates.length,
  );
}

async function list({ url, path, ...address }: SourceAddress): Promise<number> {
  async function listIn(root: string, folder: string): Promise<number> {
    const { skills, diagnostics } = await loadLibrary({
      folders: [root],
      choices: [{ root, folder }],
    });
    logErrors(diagnostics);
    const rows = skills.map((
      { name, description },
    ) => [name, printable(truncate(description, 200))]);
    print(rows.length > 0 ? table(rows) : "It has no skill there.");
    elsewhereLines(root, url).forEach(print);
    return Number(rows.length === 0);
  }
  if (url === undefined) return await listIn(path, path);
  return await inDraftCheckout(
    { ...address, url, wanted: [{ path }] },
    ({ folder }) => listIn(folder, resolve(folder, path)),
  );
}

/** A folder that is a source already changes in place. */
function asEditable(text: string, config: string, folder: string): string {
  return readOperatorFile(config, text).sources.reduce(
    (text, { url, path }, index) =>
      !url && path === folder
        ? setKey(text, ["sources", index, "editable"], true)
        : text,
    text,
  );
}
