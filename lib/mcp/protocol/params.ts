/** Reading a request's parameters. Each function throws -32602 for a wrong one. */

import {
  isObject,
  isString,
  type JsonObject,
  nestsDeeperThan,
} from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { RPC, RpcError } from "./rpc_error.ts";

export function invalidParams(message: string, data?: JsonObject): RpcError {
  return new RpcError(RPC.invalidParams, message, data);
}

export function textParam(params: JsonObject, name: string): string {
  const value = params[name];
  if (isString(value)) return value;
  throw invalidParams(`Invalid params: ${name} must be a string`);
}

export function argumentsParam(params: JsonObject): JsonObject {
  const args = params.arguments ?? {};
  if (!isObject(args)) {
    throw invalidParams("Invalid params: arguments must be an object");
  }
  if (nestsDeeperThan(args, LIMITS.nesting)) {
    throw invalidParams(
      `Invalid params: arguments pass the limit of ${LIMITS.nesting} levels of nesting`,
    );
  }
  return args;
}

/** Where a page ended: a skill's name, which a reload or another replica still knows. */
export interface Cursor {
  readonly skill: string;
  /** How many of that skill's own entries came before. */
  readonly skip: number;
  /** How many pages came before. */
  readonly page: number;
}

export function cursorParam({ cursor }: JsonObject): Cursor | undefined {
  if (cursor === undefined || cursor === null) return undefined;
  const [, skill, skip, page] =
    isString(cursor) && /^([\w-]+)@(\d{1,9})@(\d{1,6})$/.exec(cursor) ||
    [];
  if (skill === undefined) {
    throw invalidParams("Invalid params: unknown cursor");
  }
  return { skill, skip: Number(skip), page: Number(page) };
}
