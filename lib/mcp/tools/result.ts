import type { JsonObject } from "../../util/json.ts";

/** Text in a tool's reply. */
export interface TextContent {
  /** Always `"text"`. */
  type: "text";
  /** The text. */
  text: string;
}

/** A tool's reply. */
export interface ToolResult<Content = TextContent> {
  /** What the model reads. */
  content: Content[];
  /** A code skill's output. Errors never carry it. */
  structuredContent?: Record<string, unknown>;
  /** Whether the call failed. */
  isError?: boolean;
  /** The data of a validation or permission error. */
  _meta?: Record<string, unknown>;
}

/** What `effector_read` and `effector_script` may also return. */
export type AnyContent =
  | TextContent
  | { type: "image"; data: string; mimeType: string }
  | { type: "resource"; resource: JsonObject }
  | {
    type: "resource_link";
    uri: string;
    name: string;
    mimeType: string;
    size: number;
  };

export function text(text: string): TextContent {
  return { type: "text", text };
}

export function jsonResult(value: JsonObject): ToolResult {
  return { content: [text(JSON.stringify(value))] };
}

/** The reply to a bad argument, for the model to correct. */
export function errorResult(error: string, details?: JsonObject): ToolResult {
  return { ...jsonResult({ error, ...details }), isError: true };
}
