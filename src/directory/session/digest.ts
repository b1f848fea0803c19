// What search and the inbox take from a session's events.
import { callView } from "../../core/calls/view.ts";
import type { EventRecord } from "../../core/events.ts";
import { allEventsAfter, deref } from "../../core/read.ts";
import { replyView } from "../../core/runs/view.ts";
import type { State } from "../../core/state.ts";
import { flattenCalls } from "../../protocol/calls.ts";
import { clip } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { EventDigest } from "../messages.ts";

/** A report ends at either of these, so that a long backlog holds up neither object. */
const MAX_EVENTS = 1000;
const MAX_CHARS = 1_000_000;
/** The inbox keeps only the start of a call with more JSON than this. */
const MAX_CALL_CHARS = 100_000;

type Waiting = EventDigest["waiting"][number];

export function digestOf(state: State, after: number): EventDigest {
  const texts: EventDigest["texts"] = [];
  const calls = new Map<string, Waiting | undefined>();
  let [through, events, chars] = [state.head.seq, 0, 0];
  for (const event of allEventsAfter(state, Math.max(after, state.head.erasedSeq))) {
    const { seq, runId, at } = event;
    const text = inputTextOf(state, event) || replyTextOf(state, event);
    if (text) texts.push({ seq, text });
    chars += text.length;
    for (const call of callsIn(state, event)) {
      const waiting = waitingEntry(call, runId, at, calls.get(call.id));
      calls.set(call.id, waiting);
      if (waiting) chars += JSON.stringify(waiting).length;
    }
    if (++events < MAX_EVENTS && chars < MAX_CHARS) continue;
    through = seq;
    break;
  }
  const waiting = [...calls.values()].filter((entry) => !!entry);
  return { after, through, texts, waiting, others: [...calls.keys()].filter((id) => !calls.get(id)) };
}

/** What a user typed or said in this event, if anything. */
export function inputTextOf(state: State, event: EventRecord): string {
  // A follow-up's input is a fixed text that nobody wrote.
  if (event.type === "run.queued") return event.trigger?.type === "call" ? "" : textOf(event.input);
  if (event.type === "run.heard") return "speech" in event ? deref(state, event.speech) : event.text;
  return "appended" in event && event.appended.role === "user" ? textOf(event.appended.content) : "";
}

function replyTextOf(state: State, event: EventRecord): string {
  if (event.type === "round.replied") return ("reply" in event ? replyView(deref(state, event.reply)) : event).text;
  if (event.type === "run.ended") return ("ending" in event ? event.ending : event.result).partialMessage?.text ?? "";
  return "appended" in event && event.appended.role === "assistant" ? textOf(event.appended.content) : "";
}

function textOf(content: string | { type: string; text?: string }[]): string {
  if (typeof content === "string") return content;
  return content.flatMap(({ type, text = "" }) => (type === "text" ? text : [])).join("\n");
}

export function callsIn(state: State, event: EventRecord): Call[] {
  if (event.type !== "call.updated" && event.type !== "call.settled") return [];
  return flattenCalls(["snapshot" in event ? callView(state, event.snapshot, "changed") : event.call]);
}

function waitingEntry(call: Call, runId: string, at: string, before: Waiting | undefined): Waiting | undefined {
  const isUnknown = call.settlement?.state === "unknown";
  if (call.status !== "awaiting_approval" && !isUnknown) return undefined;
  const state = isUnknown ? "unknown" : "awaiting_approval";
  return { state, runId, since: before?.state === state ? before.since : at, ...withinLimit(call) };
}

function withinLimit({ children: _all, moreChildren: _more, ...call }: Call): Pick<Waiting, "call" | "abridged"> {
  if (JSON.stringify(call).length <= MAX_CALL_CHARS) return { call };
  const { id, tool, status, approver, settlement, background, private: isPrivate } = call;
  const input = clip(JSON.stringify(call.input), MAX_CALL_CHARS / 2);
  return { call: { id, tool, input, status, approver, settlement, background, private: isPrivate }, abridged: true };
}
