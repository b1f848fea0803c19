import type { ElicitResult, InputRequiredResult } from "@modelcontextprotocol/client";
import type { Json } from "../../protocol/json.ts";
import type { TaskStep } from "../tool.ts";
import { type KeyedQuestion, UNSUPPORTED_INPUT_ERROR, questionsIn, readAnswer } from "./questions.ts";

/**
 * In 2026-07-28 a plain call asks for input by ending with its questions, and is sent again with the answers. This
 * handle holds the call in between, while nothing runs on the server.
 */
export interface InputRequiredHandle {
  /** Stored with the call, so the value cannot change. */
  kind: "interview";
  input: Record<string, unknown>;
  requestState?: string;
  open: KeyedQuestion[];
  replies: Record<string, ElicitResult>;
}

type InputRequiredStep = TaskStep<InputRequiredHandle, never>;

/** An answer brings the next poll forward, so there is nothing to look for until then. */
const IDLE_MS = 60 * 60_000;

export function awaitInput(
  input: InputRequiredHandle["input"],
  { inputRequests, requestState }: InputRequiredResult,
): InputRequiredStep {
  const open = questionsIn(inputRequests);
  if (!open) return { status: "failed", error: UNSUPPORTED_INPUT_ERROR };
  return askNextQuestion({ kind: "interview", input, requestState, open, replies: {} });
}

export function withAnswer(updated: InputRequiredHandle, answer: Json | undefined): InputRequiredHandle {
  const [asked, ...rest] = updated.open;
  if (!asked || answer === undefined) return updated;
  const read = readAnswer(asked, answer);
  if ("again" in read) return { ...updated, open: [read.again, ...rest] };
  return { ...updated, open: rest, replies: { ...updated.replies, [asked.key]: read.reply } };
}

export function askNextQuestion(handle: InputRequiredHandle): InputRequiredStep {
  const question = handle.open[0]?.question;
  return { status: "pending", handle, question, retryInMs: question && IDLE_MS };
}
