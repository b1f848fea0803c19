import type { StoredEvent } from "../protocol/frames.ts";
import type { CallSnapshot } from "./calls/records.ts";
import type { AppendedMessage } from "./history/messages.ts";
import type { Ref } from "./ref.ts";
import type { ReplyRecord, RunEnding, RunSnapshot } from "./runs/records.ts";
import type { SpanRecord } from "./traces/records.ts";

/**
 * An event as the journal holds it. One that would repeat content points to it, and `eventView` builds what readers
 * get. The others, and all that format 1 stored, are held as they are sent.
 */
export type EventRecord = (StoredEvent | (CompactEvent & Pick<StoredEvent, "seq" | "at" | "runId">)) & {
  /** The content that this event is the first to show. A `Ref` points here. */
  values?: unknown[];
  /** The spans that it ends, if its run is traced. Readers never get these. */
  spans?: SpanRecord[];
  /**
   * For the directory, on a `usage.recorded`: the charge is a sub-agent's, which reports its own, or it replaces that
   * of the event with this seq. Readers never get this.
   */
  origin?: "subAgent" | { replaces: number };
};

type CompactEvent =
  | { type: "run.heard"; round: number; speech: Ref<string> }
  | { type: "round.replied"; round: number; reply: Ref<ReplyRecord> }
  | { type: "call.updated" | "call.settled"; round: number; snapshot: CallSnapshot }
  | { type: "message.appended"; appended: AppendedMessage }
  | { type: "run.ended"; ending: RunEnding; run: RunSnapshot };
