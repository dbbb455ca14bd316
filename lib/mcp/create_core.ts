/** Puts the server together. A new runner, check or observer is listed here. */

import { OPERATOR } from "../policy/caller.ts";
import type { FollowedSettings } from "../policy/config/follow_settings.ts";
import {
  inventoryContextOf,
  isReloading,
  ownHosts,
  protectedFiles,
  type Settings,
} from "../policy/config/settings.ts";
import { denoGrant } from "../policy/permissions/deno_grant.ts";
import {
  createEnforcer,
  type EnforcerOptions,
} from "../policy/permissions/enforcer.ts";
import {
  type Check,
  createAccess,
  type Served,
  unknownPermissionsCheck,
} from "../run/access/access.ts";
import type { CallContext, Granting } from "../run/context.ts";
import {
  createTelemetry,
  recordTelemetry,
} from "../run/observers/telemetry.ts";
import type { Runner } from "../run/runner.ts";
import { createScheduler } from "../run/scheduler.ts";
import type { Scripts } from "../run/script/open_scripts.ts";
import { isPythonName } from "../skills/file_names.ts";
import { loadLibrary } from "../skills/load/load_library.ts";
import type { Library } from "../skills/skill.ts";
import { log } from "../util/log.ts";
import { memoize } from "../util/memoize.ts";
import { stampOf } from "../util/paths.ts";
import { SandboxError } from "../util/user_error.ts";
import { changedLists, type Changes } from "./protocol/changed_lists.ts";
import type { Core } from "./protocol/core.ts";

export interface CoreOptions
  extends Pick<EnforcerOptions, "policy" | "revoked"> {
  /** Leaves the lock unread, for the command that writes it. */
  readonly ignoreLock?: boolean;
  /** No skill will be called, so nothing is opened or started. */
  readonly onlyLooks?: boolean;
}

/** @throws {UserError} if a folder, the lock or the call log cannot be used. */
export async function createCore(
  settings: Settings,
  { ignoreLock, onlyLooks, ...grants }: CoreOptions,
): Promise<Core> {
  const { deno = defaultDeno() } = settings;
  const runsDeno = settings.execute && denoGrant("run", [deno]) === "granted";
  const enforcer = createEnforcer({
    ...grants,
    reserved: { deno, hosts: ownHosts(settings) },
    tables: () => served.settings.tables,
    callersKeys: () =>
      served.settings.team?.callers.flatMap(({ secrets }) =>
        Object.values(secrets)
      ) ?? [],
    runsEntry: (entry) =>
      isPythonName(entry) ? settings.scripts !== false : runsDeno,
  });
  const follow = async (): Promise<FollowedSettings> =>
    (await import("../policy/config/follow_settings.ts")).followSettings(
      settings,
    );
  let followed = settings.config && !onlyLooks ? await follow() : undefined;
  const settingsNow = (): Settings => followed?.now() ?? settings;
  const reloader = settings.watch
    ? (await import("../skills/load/reload.ts")).createReloader()
    : undefined;
  const checks: Check[] = [unknownPermissionsCheck];
  const runners: Runner<CallContext>[] = [];

  /** Checks a library's workflows. A library without any loads none of that code. */
  async function withWorkflows(loaded: Library): Promise<Library> {
    if (!loaded.skills.some(({ pipeline }) => pipeline)) return loaded;
    const workflows = await import("../workflows/mod.ts");
    if (!runners.includes(workflows.workflowRunner)) {
      runners.push(workflows.workflowRunner);
      checks.push(workflows.stepsCheck(settings));
    }
    return await workflows.loadWorkflows(loaded);
  }

  const listeners: ((changes: Changes) => void)[] = [];
  function announce(changes: Changes): void {
    listeners.forEach((listener) => listener(changes));
  }
  const context = inventoryContextOf(settings);
  const applyLock = settings.lock && !ignoreLock
    ? (await import("../install/lock/locked_library.ts")).openLock(
      settings,
      (skills) =>
        announce({ tools: skills, prompts: skills, resources: skills }),
    )
    : undefined;

  const stampOfLock = (): string | undefined =>
    settings.lock && stampOf(settings.lock);
  let loadedLock: string | undefined;

  async function load(): Promise<Served> {
    const [loadedAt, settings, stamp] = [
      Date.now(),
      settingsNow(),
      stampOfLock(),
    ];
    const options = settings.sources.length === 0
      ? settings
      : (await import("../install/sources/checkouts.ts")).pinnedLoadOptions(
        settings,
      );
    const loaded = await (reloader?.load ?? loadLibrary)(options);
    const library = await withWorkflows(loaded);
    const lock = await applyLock?.(library, loadedAt);
    loadedLock = stamp;
    return { settings, library, lock, enforcer, checks, context };
  }

  let served = await load();
  const accessFor: Core["accessFor"] = (caller = OPERATOR, cannotWait) =>
    createAccess(served, caller, cannotWait);

  const scheduler = createScheduler(settings);
  let opened: Promise<Scripts> | undefined;
  /** With scripts off, it opens for the first TypeScript skill that needs it. */
  const sandbox = (): Promise<Scripts> =>
    opened ??= import("../run/script/open_scripts.ts").then((
      { openScripts },
    ) =>
      openScripts({
        settingsNow: () => served.settings,
        deno,
        scheduler,
        enforcer,
        library: served.library,
        accessFor,
      })
    );
  if (runsDeno) {
    const { createDenoRunner } = await import(
      "../run/typescript/deno_runner.ts"
    );
    const { protectedFilesCheck } = await import(
      "../run/typescript/confinement.ts"
    );
    runners.push(
      createDenoRunner({
        deno,
        scheduler,
        enforcer,
        sandbox,
        library: () => served.library,
        settingsNow: () => served.settings,
      }),
    );
    if (settings.config) {
      checks.push(protectedFilesCheck(protectedFiles(settings)));
    }
  }

  let noSandbox: string | undefined;
  const scripts = settings.scripts && !onlyLooks
    ? await sandbox().catch((error) => {
      // Whoever asked for scripts at this very start would rather hear of it now.
      if (!(error instanceof SandboxError) || settings.given.scripts) {
        throw error;
      }
      noSandbox = error.message;
      log(`error: ${noSandbox} Instructions are still served.`);
      return undefined;
    })
    : undefined;
  if (scripts) {
    const python = await import("../run/script/python_runner.ts");
    runners.push(python.createPythonRunner(scripts));
  }

  const telemetry = settings.telemetry ? createTelemetry() : null;
  const callLog = settings.callLog === undefined || onlyLooks
    ? undefined
    : await (await import("../run/observers/call_log.ts")).openCallLog(
      settings.callLog,
    );
  const observers = [
    telemetry && recordTelemetry(telemetry),
    callLog?.observer,
    mayExportTraces() &&
    (await import("../run/observers/tracing.ts")).createTracing(),
  ].flatMap((observer) => observer || []);

  const { embeddings, embeddingsModel } = settings;
  const meaning = embeddings && embeddingsModel && !onlyLooks
    ? (await import("../search/embeddings/semantic_search.ts"))
      .openSemanticSearch(
        embeddings,
        embeddingsModel,
      )
    : undefined;
  meaning?.follow(served.library);

  let watching: Promise<() => void> | undefined;
  let reloading = Promise.resolve();
  let isClosed = false;

  async function loadAndServe(): Promise<void> {
    const next = await load();
    await opened?.then(
      (scripts) => scripts.setProjects(next.settings),
      () => {},
    );
    if (isClosed) return;
    const before = accessFor().library;
    const hasOtherProjects =
      String(next.settings.project) !== String(served.settings.project);
    served = next;
    scheduler.sweep();
    meaning?.follow(next.library);
    const changes = await changedLists(before, accessFor().library);
    // The built-in tools name the projects, and every caller who has a skill has those.
    announce(
      hasOtherProjects
        ? {
          ...changes,
          tools: changes.tools.union(new Set(next.library.skills)),
        }
        : changes,
    );
  }
  const reload = (): Promise<void> =>
    reloading = reloading.then(loadAndServe, loadAndServe);

  async function watch(): Promise<() => void> {
    const { watchLibrary } = await import("../skills/load/watch.ts");
    const isOutdated = (): boolean =>
      settingsNow() !== served.settings || stampOfLock() !== loadedLock;
    return watchLibrary(reload, isOutdated, reloader?.watched);
  }

  const granting: Granting = {
    async give(skill, grant, isForGood) {
      const { editFor, saveEdit, savePins } = await import("./save_grant.ts");
      const edit = editFor(served.settings, skill, grant);
      if (isForGood) saveEdit(served.settings, edit);
      else {(followed ??= await follow()).overlay(
          skill.table?.name ?? skill.name,
          edit,
        );}
      await reload();
      if (grant.kind !== "package") return;

      const pins = await scripts!.installs.ofSkill(
        served.library.findSkill(skill.name)!,
        OPERATOR,
      );
      if (isForGood) savePins(served.settings, pins);
    },
  };

  const servicesFor = memoize((settings: Settings) => ({
    settings,
    granting,
    runners,
    scripts,
    noSandbox,
    observers,
    telemetry,
    rank: meaning?.rank,
  }));

  return {
    get settings() {
      return served.settings;
    },
    get services() {
      return servicesFor(served.settings);
    },
    enforcer,
    get library() {
      return served.library;
    },
    get team() {
      return settingsNow().team;
    },
    accessFor,
    callLog,
    problems: () => [callLog?.problem() ?? []].flat(),
    onReload(listener) {
      listeners.push(listener);
      if (isReloading(settings)) watching ??= watch();
    },
    windDown: () => runners.forEach((runner) => runner.windDown?.()),
    async close() {
      isClosed = true;
      await watching?.then((stop) => stop());
      meaning?.close();
      await scheduler.close();
      await Promise.all(runners.map((runner) => runner.close?.()));
      await opened?.then(({ close }) => close(), () => {});
      await callLog?.close();
    },
  };
}

/** A compiled binary cannot act as `deno`, and `--allow-run=deno` means the one on PATH. */
export function defaultDeno(): string {
  return !Deno.build.standalone &&
      denoGrant("run", [Deno.execPath()]) === "granted"
    ? Deno.execPath()
    : "deno";
}

/** Whether a provider has registered with OpenTelemetry's API, as `OTEL_DENO` makes Deno's do. */
function mayExportTraces(): boolean {
  return Symbol.for("opentelemetry.js.api.1") in globalThis;
}
