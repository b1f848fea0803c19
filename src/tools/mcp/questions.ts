import {
  type ElicitRequestParams,
  type ElicitResult,
  type JsonSchemaType,
  isSpecType,
  specTypeSchemas,
} from "@modelcontextprotocol/client";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import { isRecord } from "../../protocol/json.ts";

/** What a call shows while the server waits for input: a form to fill in, or a page to visit. */
export type McpQuestion = ElicitRequestParams & {
  /** Why the previous answer was refused, when the question is asked again. */
  error?: string;
};

/** A question, under the key by which the server expects its answer. */
export interface KeyedQuestion {
  key: string;
  question: McpQuestion;
}

export const LEGACY_INPUT_ERROR: string =
  "The tool asked for input, which MCP 2025-11-25 delivers only over a connection that a restart would lose. " +
  "Questions need a server that speaks MCP 2026-07-28.";

export const UNSUPPORTED_INPUT_ERROR: string =
  "The tool asked for sampling or roots, which this client does not offer. Only elicitation is supported.";

/** The server's input requests as questions, or `undefined` if one of them is not for a person to answer. */
export function questionsIn(requests: Record<string, unknown> = {}): KeyedQuestion[] | undefined {
  const asked: KeyedQuestion[] = [];
  for (const [key, request] of Object.entries(requests)) {
    if (!isSpecType.ElicitRequest(request)) return undefined;
    asked.push({ key, question: request.params });
  }
  return asked;
}

/** The reply that an answer stands for, or the question again with what was wrong. */
export function readAnswer(
  { key, question }: KeyedQuestion,
  answer: unknown,
): { reply: ElicitResult } | { again: KeyedQuestion } {
  const again = (error: string): { again: KeyedQuestion } => ({ again: { key, question: { ...question, error } } });
  const form = question.mode === "url" ? undefined : question.requestedSchema;
  const parsed = specTypeSchemas.ElicitResult["~standard"].validate(asReply(answer, form?.properties));
  if (parsed.issues) {
    return again('Answer with the form\'s fields, or with { action: "accept" | "decline" | "cancel", content? }.');
  }
  const { action, content = {} } = parsed.value;
  if (action !== "accept" || !form) return { reply: { action } };
  const check = new CfWorkerJsonSchemaValidator().getValidator(form as JsonSchemaType)(content);
  return check.valid ? { reply: { action: "accept", content } } : again(check.errorMessage);
}

/** Besides MCP's own `{ action, content }`, an answer may be the form's fields, or the value of its only field. */
function asReply(answer: unknown, fields: Record<string, { type: string }> = {}): unknown {
  if (isRecord(answer) && !Array.isArray(answer)) {
    const isReply = "action" in answer && (!("action" in fields) || "content" in answer);
    return isReply ? answer : { action: "accept", content: answer };
  }
  const [only, ...others] = Object.entries(fields);
  if (!only || others.length > 0) return undefined;
  const [name, { type }] = only;
  return { action: "accept", content: { [name]: typeof answer === "string" ? fromText(answer, type) : answer } };
}

/** Converts text to the field's type, since a chat box can send nothing else. */
function fromText(text: string, type: string): unknown {
  if (type === "boolean" && /^\s*(yes|true|no|false)\s*$/i.test(text)) return /yes|true/i.test(text);
  if ((type === "number" || type === "integer") && /^\s*-?\d+(\.\d+)?\s*$/.test(text)) return Number(text);
  return text;
}
