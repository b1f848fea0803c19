import type { StoredEvent } from "../protocol/frames.ts";
import { callView } from "./calls/view.ts";
import type { EventRecord } from "./events.ts";
import { messageView } from "./history/appended.ts";
import { deref } from "./read.ts";
import { replyView, resultView } from "./runs/view.ts";
import type { State } from "./state.ts";

/** An event as readers get it. It is built from the journal's events alone, and so reads the same for ever. */
export function eventView(state: State, record: EventRecord): StoredEvent {
  const { values: _values, spans: _spans, origin: _origin, ...event } = record;
  const { runId, seq, at } = event;
  if ("speech" in event)
    return { type: event.type, runId, round: event.round, text: deref(state, event.speech), seq, at };
  if ("reply" in event) {
    const reply = deref(state, event.reply);
    return {
      type: event.type,
      runId,
      round: event.round,
      ...replyView(reply),
      finishReason: reply.finishReason,
      seq,
      at,
    };
  }
  if ("snapshot" in event) {
    return { type: event.type, runId, round: event.round, call: callView(state, event.snapshot, "changed"), seq, at };
  }
  if ("appended" in event) return { type: event.type, runId, message: messageView(event.appended), seq, at };
  if ("ending" in event) return { type: event.type, runId, result: resultView(state, event), seq, at };
  return event;
}
