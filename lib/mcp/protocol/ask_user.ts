/**
 * Asks the user through MCP elicitation, for a grant that a run lacked. Only the
 * client's answer to the server's own question can grant anything.
 */

import { type Grant, grantFlag } from "../../policy/grants.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { outlastsCall } from "../../run/call_script.ts";
import type { CallContext, Granting } from "../../run/context.ts";
import { filesMention } from "../../run/missing/facts.ts";
import type { Lack } from "../../run/missing/lack.ts";
import { RunError } from "../../run/runner.ts";
import { scopeProblem, splitHost } from "../../skills/permissions/scope.ts";
import { identityOf, type Skill } from "../../skills/skill.ts";
import { asObject, type JsonObject, withSortedKeys } from "../../util/json.ts";
import { memoize } from "../../util/memoize.ts";
import { UserError } from "../../util/user_error.ts";
import type { AnyContent, ToolResult } from "../tools/result.ts";
import type { LackingRun, Remark } from "../tools/script.ts";
import { invalidParams } from "./errors.ts";

const CHOICES = ["until the server stops", "always"] as const;

/** A run has ended, and its reply waits for the answer. */
interface Question {
  /** The parameters of `elicitation/create`. */
  readonly params: JsonObject;
  /** Acts on the client's result, whatever that is, and gives the notes for the run's reply. */
  settle(answer: unknown, context: CallContext): Promise<Remark | undefined>;
}

/** What is being asked about, or was refused, since each server started. */
const askedBy = memoize((_: Granting) => new Set<string>());

/** Nobody is asked for a secret, a path, a wildcard or a private address, nor about a host for the agent's code. */
async function questionFor(
  lacks: readonly Lack[],
  context: CallContext,
): Promise<Question | undefined> {
  const { granting, access } = context;
  for (
    const { skill: name, grants, word } of lacks.flatMap(({ offer }) =>
      offer ?? []
    )
  ) {
    const skill = access.library.findSkill(name)!;
    for (const grant of grants) {
      const { kind, value = "" } = grant;
      const key = `${identityOf(skill.location)} ${grantFlag(grant)}`;
      const isHost = kind === "host" && /^[\w.:-]+$/.test(value) &&
        !scopeProblem("net", value) &&
        denoGrant("net", [value]) === "granted";
      if (!isHost && kind !== "package" || askedBy(granting).has(key)) continue;

      const isNamed = await filesMention(skill, word ?? splitHost(value).host);
      if (!isHost && !isNamed) continue;
      askedBy(granting).add(key);
      return {
        params: formFor(
          isHost
            ? aboutHost(skill, value, isNamed)
            : aboutPackage(skill, value),
        ),
        settle: (answer, context) => settle(answer, skill, grant, key, context),
      };
    }
  }
}

function aboutHost(
  { name, permissions }: Skill,
  host: string,
  isNamed: boolean,
): string {
  return [
    `A script of the skill ${name} was refused the host ${host}.`,
    isNamed
      ? "The skill's files name that host."
      : "The skill's files do not name that host.",
    permissions?.network
      ? "If you allow it, the skill can send it the files that a call names."
      : "If you allow it, the skill has network: its scripts then see only the files that a call names, and can send those to that host.",
  ].join(" ");
}

function aboutPackage({ name }: Skill, requirement: string): string {
  return `The skill ${name} lacks the package ${requirement}, which its files name. If you allow it, it is installed from your package index, and its code runs only in the sandbox.`;
}

function formFor(message: string): JsonObject {
  const allow = { type: "string", title: "Allow it", enum: CHOICES };
  return {
    message,
    requestedSchema: {
      type: "object",
      properties: { allow },
      required: ["allow"],
    },
  };
}

async function settle(
  answer: unknown,
  skill: Skill,
  grant: Grant,
  key: string,
  context: CallContext,
): Promise<Remark | undefined> {
  const { action, content } = asObject(answer);
  const choice = CHOICES.find((one) =>
    action === "accept" && one === asObject(content).allow
  );
  if (action === "decline") {
    return {
      note: `The user was asked, and did not allow ${grant.value}.`,
      about: grant,
    };
  }
  // Only a refusal is remembered, and not a form that was closed.
  askedBy(context.granting).delete(key);
  if (!choice) return undefined;
  try {
    const installed = context.granting.give(skill, grant, choice === "always");
    await outlastsCall(installed, context);
    return {
      note: `The user has allowed ${grant.value}. Call again.`,
      about: grant,
      retry: true,
    };
  } catch (error) {
    if (!(error instanceof UserError || error instanceof RunError)) throw error;
    return {
      note:
        `The user has allowed ${grant.value}, but that failed: ${error.message}`,
    };
  }
}

/** The replies that wait for a client to repeat its call, by a random state that serves once. */
const waitingIn = memoize((_: Granting) =>
  new Map<string, { call: string; resume: Resume }>()
);
type Resume = (
  answer: unknown,
  context: CallContext,
) => Promise<ToolResult<AnyContent>>;
const MAX_WAITING = 32;

/**
 * Before 2026-07-28 the question is a request in the middle of the call. From then on
 * it is the call's result, and the answer comes with a repeat of the call.
 */
export async function askThenReply(
  run: LackingRun,
  call: unknown,
  context: CallContext,
): Promise<ToolResult<AnyContent>> {
  const question = await questionFor(run.lacks, context);
  if (!question) return run.replyWith();
  const { params, settle } = question;
  const resume: Resume = async (answer, context) =>
    run.replyWith(await settle(answer, context));

  const { elicit } = context.asking!;
  if (elicit) {
    return await resume(await elicit(params).catch(() => undefined), context);
  }

  const waiting = waitingIn(context.granting);
  if (waiting.size >= MAX_WAITING) waiting.delete(waiting.keys().next().value!);
  const requestState = crypto.randomUUID();
  waiting.set(requestState, {
    call: JSON.stringify(call, withSortedKeys),
    resume,
  });
  const inputRequests = {
    allow: {
      method: "elicitation/create",
      params: { mode: "form", ...params },
    },
  };
  const interim: object = {
    resultType: "input_required",
    inputRequests,
    requestState,
  };
  return interim as ToolResult<AnyContent>;
}

/** @throws {RpcError} for a state that is unknown, used or from another call. Nothing is run again. */
export function resumeCall(
  call: unknown,
  context: CallContext,
): Promise<ToolResult<AnyContent>> {
  const { requestState = "", inputResponses } = context.asking!;
  const waiting = waitingIn(context.granting).get(requestState);
  waitingIn(context.granting).delete(requestState);
  if (waiting?.call !== JSON.stringify(call, withSortedKeys)) {
    throw invalidParams("Invalid or expired requestState");
  }
  return waiting.resume(inputResponses?.allow, context);
}
