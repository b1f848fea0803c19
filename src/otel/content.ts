// What `captureContent` adds to a span. It is read from the events at each export, so an erasure takes it all away.
import type { CallSnapshot } from "../core/calls/records.ts";
import { deref, eventAt } from "../core/read.ts";
import { queuedEventOf } from "../core/runs/read.ts";
import type { ReplyRecord, RunEnding, RunSnapshot } from "../core/runs/records.ts";
import { replyView } from "../core/runs/view.ts";
import type { State } from "../core/state.ts";
import type { SpanRecord } from "../core/traces/records.ts";
import { clip, type Json } from "../protocol/json.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { Attributes } from "./encode.ts";

/** The most characters of one text, argument or result. */
const MAX_CHARS = 16_000;

interface Content {
  attributes: Attributes;
  /** The text of the span's error. */
  error?: string;
}

export function contentOf(state: State, { kind, seq }: SpanRecord): Content | undefined {
  const { erasedSeq, lineage } = state.head;
  if (seq <= erasedSeq || lineage?.private) return undefined;
  if (kind === "request") {
    // A request's span ends in its `usage.recorded`, and the event after that holds its reply, if it was kept.
    const [next] = state.eventsAfter(seq);
    return next && "reply" in next ? { attributes: replyAttributes(deref(state, next.reply)) } : undefined;
  }
  const event = eventAt(state, seq);
  if ("ending" in event) return runContent(state, event.ending, event.run);
  return "snapshot" in event && !event.snapshot.private ? callContent(state, event.snapshot, kind) : undefined;
}

function runContent(state: State, { stopReason, error, cancel, partialMessage }: RunEnding, run: RunSnapshot): Content {
  const isAnswered = stopReason === "completed" || stopReason === "length";
  const answer = isAnswered ? deref(state, run.rounds.at(-1)?.reply) : undefined;
  const partial = partialMessage?.text ? outputMessages(partialMessage.text, stopReason) : undefined;
  return {
    attributes: {
      "gen_ai.input.messages": inputMessages(queuedEventOf(state, run).input),
      ...(answer ? replyAttributes(answer) : partial),
      "belay.cancel.reason": cancel?.reason,
    },
    error: error?.message,
  };
}

function callContent(state: State, call: CallSnapshot, kind: SpanRecord["kind"]): Content {
  if (kind === "undo") return { attributes: {}, error: textOf(deref(state, call.undo?.error)) };
  return {
    attributes: {
      "gen_ai.tool.call.arguments": kind === "call" ? textOf(deref(state, call.input)) : undefined,
      "gen_ai.tool.call.result": textOf(deref(state, call.output?.shown)),
    },
    error: textOf(deref(state, call.error)),
  };
}

/** Files are left out: they can be large, and their links open only with the session's token. */
function inputMessages(input: RunInput): string | undefined {
  const texts = typeof input === "string" ? [input] : input.flatMap((part) => (part.type === "text" ? part.text : []));
  const text = texts.join("\n");
  return text ? JSON.stringify([{ role: "user", parts: textParts(text) }]) : undefined;
}

function replyAttributes(reply: ReplyRecord): Attributes {
  return outputMessages(replyView(reply).text, reply.finishReason);
}

function outputMessages(text: string, finishReason: string): Attributes {
  const message = { role: "assistant", parts: textParts(text), finish_reason: finishReason };
  return { "gen_ai.output.messages": JSON.stringify([message]) };
}

function textParts(text: string): object[] {
  return text ? [{ type: "text", content: textOf(text) }] : [];
}

function textOf(value: Json | undefined): string | undefined {
  return value === undefined ? undefined : clip(typeof value === "string" ? value : JSON.stringify(value), MAX_CHARS);
}
